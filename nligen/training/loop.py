"""The two-phase training loop: a coin flip picks the phase of each step."""

import logging
import math
import random
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import fmean

import torch

from ..errors import NligenError
from ..models.caae import CAAE
from ..models.precision import mixed_precision, precision_of
from ..progress import OnProgress, Progress
from .batches import Batch, Tokenised, collate, epoch_batches
from .checkpoints import Optimizers, Position, load_checkpoint, save_checkpoint
from .losses import discriminator_loss, generative_losses
from .recipe import Optimizer, Recipe
from .validation import Validation

logger = logging.getLogger(__name__)

_SAMPLES_SHOWN = 3
_LEAST_RATE = 0.01  # of the full one, so that the first and last steps still learn


def rate_factor(progress: float, settings: Optimizer) -> float:
    """The share of the full learning rate at a point of the run: up, level, then down, in straight lines."""
    rising = progress / settings.warmup if settings.warmup else 1.0
    falling = (1 - progress) / settings.cooldown if settings.cooldown else 1.0
    return max(min(rising, falling, 1.0), _LEAST_RATE)


class Trainer:
    def __init__(self, model: CAAE, rows: Sequence[Tokenised], recipe: Recipe, checkpoint: Path) -> None:
        self.model, self.rows, self.recipe, self.checkpoint = model.train(), rows, recipe, checkpoint
        settings = recipe.optimizer
        phases = {"generative": model.generative_parameters(), "discriminative": model.discriminator.parameters()}
        self.optimizers: Optimizers = {
            phase: torch.optim.AdamW(parameters, betas=settings.betas, weight_decay=settings.weight_decay, fused=True)
            for phase, parameters in phases.items()
        }
        self.position = load_checkpoint(checkpoint, model, self.optimizers) if checkpoint.exists() else Position()
        self._recent: dict[str, list[float]] = defaultdict(list)  # losses since the last validation
        self._bf16 = precision_of(model) == "bf16"  # for products only: weights and Adam's moments stay fp32

    def run(
        self,
        started: float,
        max_seconds: float,
        validate: Callable[[], Validation],
        keep: Callable[[], None],
        on_progress: OnProgress,
    ) -> Position:
        """Train to the end. `started` is when this call's clock began; `keep` saves weights that are the best yet."""
        position, recipe = self.position, self.recipe
        origin = started - position.seconds  # the clock runs on from where an earlier call stopped
        total_pairs = recipe.epochs * len(self.rows)
        batches = epoch_batches(self.rows, recipe.batch_size, recipe.seed, position.epoch)
        ticked = saved = time.monotonic()
        while position.progress < 1:
            if position.batch == len(batches):
                position.epoch, position.batch = position.epoch + 1, 0
                batches = epoch_batches(self.rows, recipe.batch_size, recipe.seed, position.epoch)
            self.step(collate(batches[position.batch], self.model.trait_counts.device))

            # The share of the remaining time that this step took is the share of the remaining schedule it uses.
            now = time.monotonic()
            time_left = origin + max_seconds - ticked
            used = (now - ticked) / time_left if now - ticked < time_left else math.inf
            before = position.progress
            position.progress = min(max(before + (1 - before) * used, position.pairs_seen / total_pairs), 1.0)
            position.seconds, ticked = now - origin, now

            due = int(position.progress * recipe.validations) > int(before * recipe.validations)
            if due:
                self._record(validate(), keep)
            if due or now - saved >= recipe.checkpoint_seconds:
                save_checkpoint(self.checkpoint, self.model, self.optimizers, position)
                saved = now
            detail = " ".join(f"{name} {fmean(values[-20:]):.2f}" for name, values in self._recent.items())
            on_progress(Progress("Training", 100 * position.progress, 100, f"{position.pairs_seen:,} pairs {detail}"))
        return position

    def step(self, batch: Batch) -> None:
        """One update. A discriminative one leaves the batch in place, so every pair reaches the generative phase."""
        position, settings = self.position, self.recipe.losses
        chance = random.Random(f"{self.recipe.seed} step {position.step}")
        torch.manual_seed(chance.getrandbits(63))
        precision = mixed_precision(batch.premises.device, self._bf16)
        if settings.adversarial and chance.random() < settings.discriminator_chance:
            with precision:
                loss = discriminator_loss(self.model, batch, settings)
            self._update("discriminative", loss, {"discriminator": loss})
        else:
            with precision:
                losses = generative_losses(self.model, batch, settings)
            total = torch.stack([getattr(settings, name) * loss for name, loss in losses.items()]).sum()
            self._update("generative", total, losses)
            position.batch += 1
            position.pairs_seen += len(batch.premises)
        position.step += 1

    def _update(self, phase: str, total: torch.Tensor, losses: dict[str, torch.Tensor]) -> None:
        optimizer, settings = self.optimizers[phase], self.recipe.optimizer
        (group,) = optimizer.param_groups
        group["lr"] = settings.learning_rate * rate_factor(self.position.progress, settings)
        total.backward()
        norm = torch.nn.utils.clip_grad_norm_(group["params"], settings.max_gradient_norm)
        self._require_finite(total.item() + norm.item())
        optimizer.step()
        optimizer.zero_grad()
        for name, loss in losses.items():
            self._recent[name].append(loss.item())

    def _record(self, validation: Validation, keep: Callable[[], None]) -> None:
        position, loss = self.position, validation.scores["dev_loss"]
        self._require_finite(loss)
        scores = {name: fmean(values) for name, values in self._recent.items()} | validation.scores
        self._recent.clear()
        if loss < position.best_scores.get("dev_loss", math.inf):
            position.best = len(position.history)
            keep()
        position.history.append({"pairs_seen": position.pairs_seen, **scores})
        logger.info("%s pairs: %s", f"{position.pairs_seen:,}", ", ".join(f"{k} {v:.3f}" for k, v in scores.items()))
        for sample in validation.samples[:_SAMPLES_SHOWN]:
            logger.info("  %s: %s <= %s", sample.label, sample.hypothesis, sample.premise)

    def _require_finite(self, value: float) -> None:
        if not math.isfinite(value):
            raise NligenError(
                f"The loss is not finite at step {self.position.step}; the last good checkpoint is kept. "
                "Lower optimizer.learning_rate and train into a new folder."
            )
