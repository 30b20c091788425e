"""The page about a dataset. It holds counts and fixed-size samples, so its size does not grow with the dataset."""

import random
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import pyarrow.parquet as pq

from ..labels import LABELS
from ..rows import GENERATED
from .audit import audit_pairs
from .findings import Audit
from .pages import write_page
from .pairs import Pair, Sample, read_parquet_pairs

REPORT_NAME = "report.html"
SHOWN_ROWS = 150  # of the kept rows, and again of the rejected
_PROFILED_ROWS = 10_000  # fewer than `audit` takes, since every `augment` waits for this
_CONFIDENCE_BINS = 20
_STAGES = ("Candidates", "Reached the judge", "Judge agreed", "Kept")


class Digest:
    """What the page shows of a stream of rows. Each kind of row has its own sample, so that rare kinds show too."""

    def __init__(self, kind_of: Callable[[Pair], str] = lambda pair: pair.origin) -> None:
        self.confidence: dict[str, list[int]] = defaultdict(lambda: [0] * _CONFIDENCE_BINS)  # by label
        self._kind_of = kind_of
        self._samples: dict[str, Sample[Pair]] = defaultdict(lambda: Sample(SHOWN_ROWS))

    def add(self, pair: Pair) -> None:
        self._samples[self._kind_of(pair)].add(pair)
        if pair.confidence is not None and pair.label in LABELS:
            self.confidence[pair.label][min(int(pair.confidence * _CONFIDENCE_BINS), _CONFIDENCE_BINS - 1)] += 1

    def watch(self, pairs: Iterable[Pair]) -> Iterator[Pair]:
        """Pass the rows on, adding each."""
        for pair in pairs:
            self.add(pair)
            yield pair

    def counts(self) -> dict[str, int]:
        """By kind, the commonest first."""
        return {kind: sample.seen for kind, sample in sorted(self._samples.items(), key=lambda item: -item[1].seen)}

    def shown(self) -> list[Pair]:
        shown: list[Pair] = []
        rarest_first = list(self.counts())[::-1]  # so that the room which a rare kind leaves goes to the others
        for done, kind in enumerate(rarest_first):
            rows, room = self._samples[kind].items(), (SHOWN_ROWS - len(shown)) // (len(rarest_first) - done)
            shown += random.Random(0).sample(rows, min(room, len(rows)))
        return sorted(shown, key=lambda pair: (pair.origin != GENERATED, pair.row))


def write_dataset_report(folder: Path, *, name: str | None = None) -> list[str]:
    """Audit a dataset folder, write its `report.html`, and return the audit's warnings."""
    kept = Digest()
    audit = audit_pairs(kept.watch(read_parquet_pairs(folder / "data")), _PROFILED_ROWS)
    write_report(folder / REPORT_NAME, name or folder.resolve().name, audit, kept, folder)
    return audit.warnings


def write_report(path: Path, name: str, audit: Audit, kept: Digest, folder: Path | None) -> None:
    """Write the page. Where the rows came from a dataset `folder`, it also shows the rows rejected there."""
    rejected = Digest(lambda pair: pair.reason or "unknown")
    got_as_far: Counter[str] = Counter()
    for pair in read_parquet_pairs(folder / "rejected") if folder else ():
        rejected.add(pair)
        got_as_far.update(_stages_passed(pair))
    generated = audit.origins.get(GENERATED, 0)
    write_page(
        path,
        "dataset.html",
        title=name,
        about=_makers(folder) if folder else {},
        funnel={stage: generated + got_as_far[stage] for stage in _STAGES} if got_as_far else {},
        audit=audit,
        kept=kept,
        rejected=rejected,
        labels=LABELS,
    )


def _stages_passed(rejected: Pair) -> tuple[str, ...]:
    if rejected.origin != GENERATED:
        return ()
    if rejected.confidence is None:
        return _STAGES[:1]
    return _STAGES[:3] if rejected.confidence > 0.5 else _STAGES[:2]


def _makers(folder: Path) -> dict[str, str]:
    """The generator and the judge, from the first generated row."""
    for path in sorted((folder / "data").glob("*.parquet")):
        with pq.ParquetFile(path) as file:
            columns = [name for name in ("generator", "judge") if name in file.schema_arrow.names]
            for batch in file.iter_batches(columns=columns) if columns else ():
                for row in batch.drop_null().slice(0, 1).to_pylist():
                    return {name.capitalize(): str(value) for name, value in row.items()}
    return {}
