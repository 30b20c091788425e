"""The rows that evaluation works on, and bounded ways to remember a long stream of them."""

import hashlib
import random
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

import pyarrow.parquet as pq

from ..io.source import Source
from ..judging.checks import duplicate_key
from ..labels import LABELS
from ..rows import GENERATED, ORIGINAL, REASON, SCORES

Item = TypeVar("Item")


class Pair(NamedTuple):
    premise: str
    hypothesis: str
    label: str | None
    row: int = 0
    origin: str = ORIGINAL  # a row that does not say it was generated is the user's own
    confidence: float | None = None  # the judge's probability of `label`
    reason: str | None = None  # why it was rejected


def read_pairs(source: Source) -> Iterator[Pair]:
    for record in source:
        yield _pair(record.premise, record.hypothesis, record.label, record.row, record.extra)


def read_parquet_pairs(folder: Path) -> Iterator[Pair]:
    """Every row of a dataset's `data` or `rejected` folder, which may be absent. Empty premises come too."""
    wanted = ["premise", "hypothesis", "label", "origin", REASON, *SCORES]
    number = 0
    for path in sorted(folder.glob("*.parquet")):
        with pq.ParquetFile(path) as file:
            for batch in file.iter_batches(4096, columns=[name for name in wanted if name in file.schema_arrow.names]):
                for row in batch.to_pylist():
                    number += 1
                    label = row.get("label")
                    if isinstance(label, int):
                        label = LABELS[label] if 0 <= label < len(LABELS) else None
                    yield _pair(row.get("premise"), row.get("hypothesis"), label, number, row)


def _pair(premise: str | None, hypothesis: str | None, label: str | None, row: int, columns: Mapping[str, Any]) -> Pair:
    origin = GENERATED if columns.get("origin") == GENERATED else ORIGINAL
    confidence = _probability(columns.get(f"p_{label}"))
    return Pair(premise or "", hypothesis or "", label, row, origin, confidence, columns.get(REASON))


def _probability(cell: Any) -> float | None:
    try:
        value = float(cell)  # a CSV holds it as text
    except (TypeError, ValueError):
        return None
    return value if 0 <= value <= 1 else None


def fingerprint(text: str) -> int:
    """64 bits that are equal for sentences that count as duplicates."""
    return int.from_bytes(hashlib.blake2b(duplicate_key(text).encode("utf-8", "replace"), digest_size=8).digest())


class Sample(Generic[Item]):
    """A uniform sample of at most `size` items from a stream, the same in every run."""

    def __init__(self, size: int) -> None:
        self.seen = 0
        self._size = size
        self._kept: list[tuple[int, Item]] = []
        self._random = random.Random(0)

    def add(self, item: Item) -> None:
        self.seen += 1
        if self.seen <= self._size:
            self._kept.append((self.seen, item))
        elif (place := self._random.randrange(self.seen)) < self._size:
            self._kept[place] = (self.seen, item)

    def items(self) -> list[Item]:
        """In the stream's order."""
        return [item for _, item in sorted(self._kept, key=lambda kept: kept[0])]


def sample_of(items: Iterable[Item], size: int) -> list[Item]:
    sample: Sample[Item] = Sample(size)
    for item in items:
        sample.add(item)
    return sample.items()
