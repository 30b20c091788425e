"""The judging step, as filter and augment both use it."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from ..judging.catalog import JUDGES, judge_identity
from ..judging.checks import TOO_LONG
from ..labels import ENTAILMENT, LABELS, NOT_ENTAILMENT
from ..rows import PARAPHRASE, REASON, REVERSE_SCORES, SCORES, SLOT, Row, forget_scores
from .settings import Judging
from .worker import ModelRef, Worker

WRONG_LABEL, LOW_PROB, HIGH_PROB, ONE_WAY = "wrong_label", "low_prob", "high_prob", "one_way"

# Scores are compared as they are stored, so that filtering a scored file again gives the same verdicts.
_DECIMALS = 6


def refer_to_judge(name: str, fast: bool = False) -> ModelRef:
    """Find a judge without loading it."""
    folder = Path(name).expanduser()
    identity = judge_identity(name)
    # The identity of a hub model names its revision, so every worker loads the same one.
    return ModelRef(str(folder.resolve()) if name not in JUDGES and folder.is_dir() else identity, identity, fast)


@dataclass(frozen=True)
class Referee:
    judge: ModelRef
    settings: Judging

    @classmethod
    def of(cls, settings: Judging) -> "Referee":
        return cls(refer_to_judge(settings.judge, settings.fast), settings)

    def load(self, worker: Worker) -> None:
        worker.judge(self.judge, self.settings.judge_labels)

    def rule_on(self, worker: Worker, rows: Sequence[Row], report: Callable[[int], None]) -> None:
        """Give each row its scores, and a reason if it is rejected. This judge's earlier exact scores are reused."""
        for row in rows:
            row[REASON] = None
            if row.get("judge") != self.judge.identity:
                forget_scores(row)
        self._score(worker, rows, SCORES, report)
        for row in rows:
            row[REASON] = row[REASON] or self._too_unlikely(row)
        both_ways = [row for row in rows if not row[REASON] and self._needs_both_ways(row)]
        self._score(worker, both_ways, REVERSE_SCORES, lambda _: report(len(rows)))
        for row in rows:
            if not row[REASON]:
                chance = _chances(row)[row["label"]]
                if self._needs_both_ways(row):
                    chance = min(chance, row[REVERSE_SCORES[0]])
                if chance < self.settings.min_prob:
                    row[REASON] = ONE_WAY
                elif chance > self.settings.max_prob:
                    row[REASON] = HIGH_PROB

    def _needs_both_ways(self, row: Row) -> bool:
        return row.get(SLOT) == PARAPHRASE or (self.settings.mutual and row["label"] == ENTAILMENT)

    def _too_unlikely(self, row: Row) -> str | None:
        chances = _chances(row)
        if chances[row["label"]] >= self.settings.min_prob:
            return None
        return LOW_PROB if chances[row["label"]] == max(chances.values()) else WRONG_LABEL

    def _thresholds(self, rows: Sequence[Row]) -> set[float]:
        """The probabilities at which a verdict on one of these rows turns."""
        limits = {self.settings.min_prob, self.settings.max_prob}
        if any(row["label"] == NOT_ENTAILMENT for row in rows):  # whose probability is what entailment leaves
            return limits | {1 - limit for limit in limits} | {0.5}
        return limits

    def _score(
        self, worker: Worker, rows: Sequence[Row], columns: Sequence[str], report: Callable[[int], None]
    ) -> None:
        unscored = [row for row in rows if any(row.get(column) is None for column in columns)]
        if not unscored:
            return  # with no model loaded
        from ..judging.fast import FastJudge  # imports torch

        judge = worker.judge(self.judge, self.settings.judge_labels)
        score = partial(judge.score, thresholds=self._thresholds(rows)) if isinstance(judge, FastJudge) else judge.score
        first, second = ("premise", "hypothesis") if columns == SCORES else ("hypothesis", "premise")
        pairs = [(row[first], row[second]) for row in unscored]
        done = len(rows) - len(unscored)
        for chunk in _chunks_by_length([len(a) + len(b) for a, b in pairs], worker.chunk_size):
            report(done)
            for index, scores in zip(chunk, score([pairs[index] for index in chunk]), strict=True):
                row = unscored[index]
                if scores is None:
                    row[REASON] = TOO_LONG
                else:
                    row["judge"] = judge.identity
                    row.update(zip(columns, (round(value, _DECIMALS) for value in scores), strict=True))
            done += len(chunk)


def _chances(row: Row) -> dict[str, float]:
    """The probability of each label in the row's own scheme, of three labels or of two."""
    entailment, neutral, contradiction = scores = [row[column] for column in SCORES]
    if row["label"] == NOT_ENTAILMENT:
        return {ENTAILMENT: entailment, NOT_ENTAILMENT: min(neutral + contradiction, 1.0)}
    return dict(zip(LABELS, scores, strict=True))


def _chunks_by_length(lengths: Sequence[int], limit: int) -> Iterator[list[int]]:
    """Indices in equal chunks of at most `limit`, with similar lengths together so that batches need little padding."""
    order = sorted(range(len(lengths)), key=lengths.__getitem__)
    chunks = math.ceil(len(order) / limit)
    for chunk in range(chunks):
        yield order[chunk * len(order) // chunks : (chunk + 1) * len(order) // chunks]
