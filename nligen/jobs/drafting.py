"""The generating step, as generate and augment both use it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ..judging.checks import TOO_LONG
from ..labels import LABELS
from ..models.config import Sampling
from ..models.folder import locate_model
from ..rows import GENERATED, GOLD, SLOT, Row, row_id, stored_label
from .settings import Generating, Judging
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
        sampling = folder.sampling(settings.seed, settings.temperature, settings.guidance, settings.style)
        if isinstance(settings, Judging):  # a judge tells far better than guidance which premises to write again
            sampling = sampling.model_copy(update={"redraws": 0})
        return cls(
            ModelRef(str(folder.path.resolve()) if is_path else settings.model, folder.identity, settings.fast),
            sampling,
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
        if not requests:
            return []
        report(0)
        rows = []
        for order, draft in zip(
            orders, worker.generator(self.model).generate(requests, self.sampling, report), strict=True
        ):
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
            rows.append(row | {"id": row_id(row)})
        return rows


def labels_asked(asked: Sequence[str], own: Sequence[str | None]) -> list[str]:
    """`--label`, with `gold` replaced by the labels that the input gives."""
    names = [name for name in asked if name != GOLD]
    return list(dict.fromkeys(names + [label for label in LABELS if GOLD in asked and label in own]))
