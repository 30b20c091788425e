"""Fine-tuning the small classifier whose accuracy `uplift` compares."""

import itertools
import logging
import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from ..devices import batches_by_length
from ..errors import InputError, NligenError
from ..hub import quiet_libraries
from ..labels import ENTAILMENT, LABELS, NOT_ENTAILMENT
from .pairs import Pair

logger = logging.getLogger(__name__)

BATCH_SIZE = 32
MAX_TOKENS = 256  # of a pair; a longer one is cut, alike with and without the added rows
_WARM_UP = 0.1  # of the steps
_PASS_TOKENS = {"cpu": 512, "mps": 4096, "cuda": 8192}  # padded tokens in one forward pass

# The classes that count as right for each label, so that two-label rows can be trained on too.
_RIGHT = {label: [each == label for each in LABELS] for label in LABELS}
_RIGHT[NOT_ENTAILMENT] = [each != ENTAILMENT for each in LABELS]


@dataclass(frozen=True)
class Schedule:
    steps: int
    learning_rate: float


class Student:
    """A pretrained encoder under a new three-way head. Build and train it inside `torch.random.fork_rng`."""

    def __init__(self, folder: Path, device: torch.device) -> None:
        self.device = device
        self.tokenizer, self.model = _load(folder)
        self.model.to(device)
        positions = getattr(self.model.config, "max_position_embeddings", MAX_TOKENS + 2) - 2  # RoBERTa keeps two
        self._max_tokens = min(MAX_TOKENS, positions, self.tokenizer.model_max_length)

    def train(self, pairs: Sequence[Pair], schedule: Schedule, seed: int, on_step: Callable[[int], None]) -> None:
        optimizer = torch.optim.AdamW(self.model.parameters(), schedule.learning_rate, fused=True)
        warm_up = max(_WARM_UP * schedule.steps, 1)
        rates = torch.optim.lr_scheduler.LambdaLR(
            optimizer, lambda step: min((step + 1) / warm_up, 1 - step / schedule.steps)
        )
        order = _shuffled_for_ever(pairs, seed)
        self.model.train()
        if self.device.type == "cpu":
            _gather_word_gradients(self.model.get_input_embeddings())
        for step in range(schedule.steps):
            batch = list(itertools.islice(order, BATCH_SIZE))
            for indices, log_probabilities in self._read(batch):
                right = torch.tensor([_RIGHT[str(batch[index].label)] for index in indices], device=self.device)
                losses = -log_probabilities.masked_fill(~right, -torch.inf).logsumexp(-1)
                (losses.sum() / BATCH_SIZE).backward()
            if not torch.nn.utils.clip_grad_norm_(self.model.parameters(), 1.0).isfinite():
                raise NligenError("The student's training diverged. Give a lower --learning-rate.")
            optimizer.step()
            optimizer.zero_grad(set_to_none=False)
            rates.step()
            on_step(step + 1)

    @torch.no_grad()
    def marks(self, pairs: Sequence[Pair], on_rows: Callable[[int], None]) -> list[bool]:
        """Whether it gets each pair right. On a two-label set it says `entailment` when that is likelier than not."""
        self.model.eval()
        two_labels = any(pair.label == NOT_ENTAILMENT for pair in pairs)
        right: dict[int, bool] = {}
        for indices, log_probabilities in self._read(pairs):
            for index, probabilities in zip(indices, log_probabilities.exp().tolist(), strict=True):
                label = pairs[index].label
                if two_labels:
                    right[index] = (probabilities[LABELS.index(ENTAILMENT)] > 0.5) == (label == ENTAILMENT)
                else:
                    right[index] = LABELS[probabilities.index(max(probabilities))] == label
            on_rows(len(right))
        return [right[index] for index in range(len(pairs))]

    def _read(self, pairs: Sequence[Pair]) -> Iterator[tuple[list[int], Tensor]]:
        """Indices with their log-probabilities (rows, 3), in passes of similar length, which pad little."""
        sides = [pair.premise for pair in pairs], [pair.hypothesis for pair in pairs]
        fields = self.tokenizer(*sides, truncation=True, max_length=self._max_tokens)
        for indices in batches_by_length([len(ids) for ids in fields["input_ids"]], _PASS_TOKENS[self.device.type]):
            padded = self.tokenizer.pad({key: [fields[key][index] for index in indices] for key in fields})
            inputs = {key: torch.tensor(values, device=self.device) for key, values in padded.items()}
            yield indices, self.model(**inputs).logits.log_softmax(-1)


def _load(folder: Path) -> tuple[Any, Any]:
    options: dict[str, Any] = {"local_files_only": True, "trust_remote_code": False}
    with quiet_libraries():
        from transformers import AutoModelForSequenceClassification, AutoTokenizer

        try:
            tokenizer = AutoTokenizer.from_pretrained(folder, split_special_tokens=True, **options)
            model = AutoModelForSequenceClassification.from_pretrained(
                folder, num_labels=len(LABELS), ignore_mismatched_sizes=True, dtype=torch.float32, **options
            )
        except Exception as error:  # damaged or unsuitable files surface as many types
            cause = (str(error).strip().splitlines() or [type(error).__name__])[0]
            raise InputError(f"The student could not be loaded ({cause}). Give --student a BERT-like model.") from error
    if tokenizer.pad_token is None:
        raise InputError("The student's tokenizer has no padding token. Give --student a BERT-like model.")
    if any("entail" in str(name).lower() for name in model.config.id2label.values()):
        logger.warning("The student is already an NLI model, so the added rows have little left to teach it.")
    return tokenizer, model


def _gather_word_gradients(words: torch.nn.Module) -> None:
    """Let each pass add its few rows to one gradient. By default it builds one for the whole vocabulary."""
    if isinstance(words, torch.nn.Embedding):
        words.sparse = True
        words.weight.grad = torch.zeros_like(words.weight)


def _shuffled_for_ever(pairs: Sequence[Pair], seed: int) -> Iterator[Pair]:
    shuffler = random.Random(seed)
    while True:
        yield from shuffler.sample(pairs, len(pairs))
