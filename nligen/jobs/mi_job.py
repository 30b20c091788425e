"""Scoring pairs in both directions, as a resumable job."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pyarrow as pa

from ..judging.checks import TOO_LONG
from ..judging.mutual import NEITHER, BothWays, score_both_ways
from ..rows import REVERSE_SCORES, SCORES
from .mi_input import AlignedFiles, PairTable
from .mi_similarity import METRICS, Metric, Similarity
from .planning import INPUT, cut_shards
from .tally import Tally
from .worker import ModelRef, Worker

_JUDGED_FIELDS = [
    pa.field("verdict", pa.string()),
    pa.field("mutual_score", pa.float64()),
    pa.field("judge", pa.string()),
    *(pa.field(name, pa.float64()) for name in (*SCORES, *REVERSE_SCORES)),
]
SCORE_COLUMNS = (*(each.name for each in _JUDGED_FIELDS), *METRICS)


def plan_shards(pairs: PairTable | AlignedFiles, shard_size: int, scratch: Path, tally: Tally) -> Iterator[pa.Table]:
    for reason, count in pairs.skipped.counts.items():
        tally.count(INPUT, reason, count * max(len(pairs.systems), 1))
        tally.list_rows(reason, pairs.skipped.lines[reason])
    for shard in cut_shards(pairs, pairs.schema, shard_size):
        tally.count(INPUT, "used", len(shard))
        yield shard


@dataclass
class ScorePairs:
    """The shard function."""

    judge: ModelRef
    judge_labels: str | None
    similarity: Similarity | None
    _metrics: dict[str, Metric] = field(default_factory=dict, init=False)  # loaded for the first shard

    @property
    def fields(self) -> list[pa.Field]:
        """The columns that it adds."""
        metrics = ("bleu", *self.similarity.identities) if self.similarity else ()
        return [*_JUDGED_FIELDS, *(pa.field(name, pa.float64()) for name in metrics)]

    def __call__(self, rows: pa.Table, worker: Worker, tally: Tally) -> pa.Table:
        judge = worker.judge(self.judge, self.judge_labels)
        if self.similarity and not self._metrics:
            self._metrics = self.similarity.load(worker.device)
        pairs = list(zip(rows["premise"].to_pylist(), rows["hypothesis"].to_pylist(), strict=True))
        # A system that wrote nothing has failed on that line, whatever a judge would make of an empty string.
        added: list[dict[str, Any]] = [{"verdict": NEITHER} for _ in pairs]
        filled = sorted((row for row, pair in enumerate(pairs) if pair[1]), key=lambda row: sum(map(len, pairs[row])))
        for start in range(0, len(filled), worker.chunk_size):
            chunk = filled[start : start + worker.chunk_size]
            for row, scores in zip(chunk, score_both_ways(judge, [pairs[row] for row in chunk]), strict=True):
                added[row] = _cells(scores, judge.identity)
            judged = [row for row in chunk if added[row]["verdict"] != TOO_LONG]
            for name, metric in self._metrics.items():
                for row, value in zip(judged, metric([pairs[row] for row in judged]), strict=True):
                    added[row][name] = value
            worker.report((start + len(chunk)) / len(filled), "")

        for number, cells in zip(rows["source_row"].to_pylist(), added, strict=True):
            tally.count("verdicts", cells["verdict"])
            if cells["verdict"] == TOO_LONG:
                tally.list_rows(TOO_LONG, [number])
        for each in self.fields:
            rows = rows.append_column(each, pa.array([cells.get(each.name) for cells in added], each.type))
        return rows


def _cells(scores: BothWays | None, judge: str) -> dict[str, Any]:
    if scores is None:
        return {"verdict": TOO_LONG}
    return {
        "verdict": scores.verdict,
        "mutual_score": scores.mutual_score,
        "judge": judge,
        **dict(zip((*SCORES, *REVERSE_SCORES), (*scores.forward, *scores.reverse), strict=True)),
    }
