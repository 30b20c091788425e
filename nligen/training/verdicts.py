"""A judge's verdicts on training pairs, kept in the run folder so that a resumed run does not pay for them twice."""

import logging
from collections.abc import Sequence
from pathlib import Path

import torch

from ..judging.fast import INT8_MARK, FastJudge, Int8Refused
from ..judging.judge import Judge, judge_identity
from ..labels import LABELS
from .journal import append_to_journal, read_journal

logger = logging.getLogger(__name__)


class Verdicts:
    def __init__(self, judge: str, device: torch.device, journal: Path, int8: bool = False) -> None:
        self._name, self._device, self._journal, self._int8 = judge, device, journal, int8
        self._identity = judge_identity(judge) + (INT8_MARK if int8 else "")
        self._judge: Judge | FastJudge | None = None
        self._scores: dict[tuple[str, str], Sequence[float] | None] = {
            (premise, hypothesis): scores
            for identity, premise, hypothesis, scores in read_journal(journal)
            if identity == self._identity
        }

    def confident_labels(self, pairs: Sequence[tuple[str, str]], min_prob: float) -> list[str | None]:
        """For each (premise, hypothesis), the judge's top label if it has at least `min_prob`."""
        if new := list(dict.fromkeys(pair for pair in pairs if pair not in self._scores)):
            judge = self._judge = self._judge or self._load()
            scores = judge.score(new, [min_prob]) if isinstance(judge, FastJudge) else judge.score(new)
            self._scores.update(zip(new, scores, strict=True))
            append_to_journal(self._journal, [[self._identity, *pair, self._scores[pair]] for pair in new])
        found = (self._scores[pair] for pair in pairs)
        return [LABELS[scores.index(max(scores))] if scores and max(scores) >= min_prob else None for scores in found]

    def _load(self) -> Judge | FastJudge:
        judge = Judge.load(self._name, self._device)
        try:
            return FastJudge(judge) if self._int8 else judge
        except Int8Refused as reason:
            logger.warning("The judge runs exactly, not in int8: %s.", reason)
            return judge
