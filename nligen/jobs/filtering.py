"""The job behind `nligen filter`."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from ..judging.checks import DUPLICATE, duplicate_key, failed_check
from ..judging.mutual import unordered_key
from ..labels import ENTAILMENT
from ..rows import REASON, Layout, Row
from .drafting import CANDIDATES
from .file_output import KEPT
from .planning import INPUT, Index, Inputs, cut_shards, open_index
from .runner import Job
from .settings import FilterSettings
from .tally import Tally
from .verdicts import Referee
from .worker import Worker

OTHER_LABEL = "other_label"  # under --mutual, a pair that does not claim to be an entailment


def filter_job(source: str | Path, settings: FilterSettings) -> Job:
    inputs = Inputs(source, settings, pairs=True, labels=not settings.mutual)
    referee = Referee.of(settings)
    layout = Layout(inputs.source, keeps_pairs=True, judged=True, both_ways=settings.mutual)

    # The cheap checks run in the plan because duplicates span shards, and only a row that passes counts as the first.
    def checked_pairs(scratch: Path, tally: Tally) -> Iterator[Row]:
        with open_index(scratch) as index:
            for record in inputs.records(tally):
                tally.count(INPUT, "used")
                row = layout.pair_row(record, record.label or ENTAILMENT)  # unlabelled only under --mutual
                yield row | {REASON: _check(row, record.row, index, settings)}

    shard_schema = layout.schema_with({REASON: pa.string()})
    return Job(
        spec=inputs.spec("filter", {"judge": referee.judge.identity}, {}),
        sources=inputs.paths,
        plan=lambda scratch, tally: cut_shards(checked_pairs(scratch, tally), shard_schema, settings.shard_size),
        work=FilterShard(referee),
        schema=layout.schema,
        stage="Judging",
    )


def _check(row: Row, number: int, index: Index, settings: FilterSettings) -> str | None:
    premise, hypothesis, label = row["premise"], row["hypothesis"], row["label"]
    if settings.mutual and label != ENTAILMENT:
        return OTHER_LABEL
    reason = failed_check(premise, hypothesis, label, finished=row.get("finished") is not False, allow=settings.allow)
    if reason or DUPLICATE in settings.allow:
        return reason
    key = unordered_key(premise, hypothesis) if settings.mutual else (duplicate_key(premise), duplicate_key(hypothesis))
    return None if index.first_row(number, *key, label) == number else DUPLICATE


@dataclass(frozen=True)
class FilterShard:
    referee: Referee

    def __call__(self, shard: pa.Table, worker: Worker, tally: Tally) -> pa.Table:
        rows = shard.to_pylist()
        passed = [row for row in rows if row[REASON] is None]
        self.referee.rule_on(worker, passed, lambda done: worker.report(done / len(passed), ""))
        for row in rows:
            tally.count(CANDIDATES, row[REASON] or KEPT)
        return pa.Table.from_pylist(rows, shard.schema)
