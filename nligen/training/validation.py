"""Scoring a model in training on held-out pairs: its loss, and the three precisions of the paper's Figure 4."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import torch

from ..labels import LABELS
from ..models.caae import CAAE
from ..models.config import Sampling
from ..models.generator import Request, Writer
from ..models.layers import PAD
from ..models.tokenizers import Tokenizer
from .batches import Tokenised, collate, epoch_batches, tokenise
from .losses import draw_noise, premise_nll
from .pairs import Example
from .recipe import Recipe

_PAIRS_A_SAMPLE = 8  # writing a premise costs more than scoring one


class Validation(NamedTuple):
    scores: dict[str, float]
    samples: list[Example]


def validate_model(model: CAAE, tokenizer: Tokenizer, dev: Sequence[Example], recipe: Recipe) -> Validation:
    """`dev_loss` is in nats a token, from a draw of the prior: the path that generation takes."""
    model.eval()
    torch.manual_seed(recipe.seed)
    real = _totals(model, tokenise(dev, tokenizer, model.size.max_tokens), recipe)
    writer = Writer(model, tokenizer)
    trained = [one for one in dev if model.trait_counts[LABELS.index(one.label)].any() and writer.fits(one.hypothesis)]
    asked = trained[: max(3, len(dev) // _PAIRS_A_SAMPLE)]
    drafts = writer.generate([Request(one.hypothesis, one.label, 0) for one in asked], Sampling(seed=recipe.seed))
    samples = [one._replace(premise=draft.premise) for one, draft in zip(asked, drafts, strict=True)]
    sampled = _totals(model, tokenise(samples, tokenizer, model.size.max_tokens), recipe)
    model.train()
    scores = {
        "dev_loss": real["nll"] / real["tokens"],
        "valid_precision": real["encoded_right"] / real["pairs"],
        "z_precision": real["prior_right"] / real["pairs"],
        "sample_precision": sampled["encoded_right"] / max(len(samples), 1),
    }
    return Validation(scores, samples)


@torch.no_grad()
def _totals(model: CAAE, rows: Sequence[Tokenised], recipe: Recipe) -> dict[str, float]:
    totals: dict[str, float] = defaultdict(float)
    for group in epoch_batches(rows, recipe.batch_size, recipe.seed, epoch=0):
        premises, hypotheses, condition = collate(group, model.trait_counts.device)
        read = model.backbone.read(hypotheses)
        hypothesis = model.encode(read)
        z_prior = model.prior(hypothesis, condition, draw_noise(model, len(group)))
        z_encoded = model.posterior(model.encode(model.backbone.read(premises)))
        memory = model.backbone.remember(read, hypothesis)
        totals["nll"] += float(premise_nll(model, memory, z_prior, condition, premises).sum())
        totals["tokens"] += int((premises != PAD).sum())
        totals["pairs"] += len(group)
        for name, z in (("encoded_right", z_encoded), ("prior_right", z_prior)):
            totals[name] += int((model.classify(z, hypothesis).argmax(-1) == condition.labels).sum())
    return totals
