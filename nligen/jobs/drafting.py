"""The generating step, as generate and augment both use it."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ..judging.checks import TOO_LONG
from ..labels import LABELS
from ..models.config import Sampling
from ..models.folder import locate_model
from ..rows import GENERATED, GOLD, SLOT, Row, row_id, stored_label
from .settings import Generating
from .tally import Tally
from .worker import ModelRef, Worker

HYPOTHESES, CANDIDATES = "hypotheses", "candidates"  # stages of the counts


class Order(NamedTuple):
    """One premise to write."""

    hypothesis_row: Row
    label: str  # as asked for, so it may be "paraphrase"
    sample: int


@dataclass(frozen=True)
class Drafter:
    model: ModelRef
    sampling: Sampling
    licence: str

    @classmethod
    def of(cls, settings: Generating) -> "Drafter":
        """Find the model and check the sampling settings, without loading it."""
        folder = locate_model(settings.model)
        is_path = Path(settings.model).resolve() == folder.path.resolve()
        return cls(
            ModelRef(str(folder.path.resolve()) if is_path else settings.model, folder.identity, settings.fast),
            folder.sampling(settings.seed, settings.temperature, settings.guidance, settings.style),
            folder.licence,
        )

    def can_write_for(self, worker: Worker, row: Row, tally: Tally) -> bool:
        """Whether the row's hypothesis fits the model. It is counted either way."""
        fits = worker.generator(self.model).fits(row["hypothesis"])
        tally.count(HYPOTHESES, "worked" if fits else TOO_LONG)
        if not fits:
            tally.list_rows(TOO_LONG, [row["source_row"]])
        return fits

    def write(self, worker: Worker, orders: Sequence[Order], report: Callable[[int], None]) -> list[Row]:
        """A generated row for each order. `report` hears how many are written so far."""
        from ..models.generator import Request  # imports torch

        requests = [Request(order.hypothesis_row["hypothesis"], order.label, order.sample) for order in orders]
        rows: dict[int, Row] = {}
        for chunk in chunks_by_length([len(request.hypothesis) for request in requests], worker.chunk_size):
            report(len(rows))
            drafts = worker.generator(self.model).generate([requests[index] for index in chunk], self.sampling)
            for index, draft in zip(chunk, drafts, strict=True):
                order = orders[index]
                row = order.hypothesis_row | {
                    "premise": draft.premise.strip(),
                    "label": stored_label(order.label),
                    "origin": GENERATED,
                    "generator": self.model.identity,
                    "seed": self.sampling.seed,
                    "sample": order.sample,
                    "finished": draft.finished,
                    SLOT: order.label,
                }
                rows[index] = row | {"id": row_id(row)}
        return [rows[index] for index in range(len(orders))]


def labels_asked(asked: Sequence[str], own: Sequence[str | None]) -> list[str]:
    """`--label`, with `gold` replaced by the labels that the input gives."""
    names = [name for name in asked if name != GOLD]
    return list(dict.fromkeys(names + [label for label in LABELS if GOLD in asked and label in own]))


def chunks_by_length(lengths: Sequence[int], limit: int) -> Iterator[list[int]]:
    """Indices in equal chunks of at most `limit`, with similar lengths together so that batches need little padding."""
    order = sorted(range(len(lengths)), key=lengths.__getitem__)
    chunks = math.ceil(len(order) / limit)
    for chunk in range(chunks):
        yield order[chunk * len(order) // chunks : (chunk + 1) * len(order) // chunks]
