"""Tokenised pairs, in batches of similar length. The order follows from the seed and the epoch alone."""

import random
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from ..labels import LABELS
from ..models.caae import Condition
from ..models.layers import pad
from ..models.tokenizers import Tokenizer
from ..models.traits import Traits
from .pairs import Example

_BATCHES_SORTED_TOGETHER = 100


class Tokenised(NamedTuple):
    premise: list[int]
    hypothesis: list[int]
    label: int
    traits: Traits


class Batch(NamedTuple):
    premises: Tensor  # (B, T)
    hypotheses: Tensor  # (B, S)
    condition: Condition

    def rows(self, which: Tensor) -> "Batch":
        return Batch(self.premises[which], self.hypotheses[which], self.condition.rows(which))


def tokenise(examples: Iterable[Example], tokenizer: Tokenizer, max_tokens: int) -> list[Tokenised]:
    """Leaves out the pairs that are too long, or whose premise the model could not write."""
    rows = (
        Tokenised(
            tokenizer.encode(premise, hypothesis), tokenizer.encode(hypothesis, hypothesis), LABELS.index(label), traits
        )
        for premise, hypothesis, label, traits in examples
    )
    return [
        row
        for row in rows
        if max(len(row.premise), len(row.hypothesis)) <= max_tokens and tokenizer.unknown not in row.premise
    ]


def epoch_batches(rows: Sequence[Tokenised], size: int, seed: int, epoch: int) -> list[list[Tokenised]]:
    shuffler = random.Random(f"{seed} {epoch}")
    shuffled = shuffler.sample(list(rows), len(rows))
    batches = []
    window = size * _BATCHES_SORTED_TOGETHER
    for start in range(0, len(shuffled), window):
        alike = sorted(shuffled[start : start + window], key=lambda row: (len(row.premise) // 3, len(row.hypothesis)))
        batches += [alike[first : first + size] for first in range(0, len(alike), size)]
    for batch in batches:
        shuffler.shuffle(batch)  # the losses split a batch by position
    shuffler.shuffle(batches)
    return batches


def collate(rows: Sequence[Tokenised], device: torch.device) -> Batch:
    premises, hypotheses, labels, traits = zip(*rows, strict=True)
    condition = Condition(torch.tensor(labels, device=device), torch.tensor(traits, device=device))
    return Batch(pad(premises, device), pad(hypotheses, device), condition)
