"""Mutual implication (Nighojkar and Licato, 2021): each sentence of a pair entails the other. Imports no torch."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

from .checks import duplicate_key

Scores = tuple[float, float, float]  # probabilities in the order of LABELS

MUTUAL, FORWARD_ONLY, BACKWARD_ONLY, NEITHER = VERDICTS = ("mutual", "forward_only", "backward_only", "neither")


class Scorer(Protocol):
    def score(self, pairs: Sequence[tuple[str, str]]) -> list[Scores | None]: ...


def entails(scores: Scores) -> bool:
    """Whether entailment is the judge's top label."""
    return scores[0] >= max(scores)


class BothWays(NamedTuple):
    forward: Scores
    reverse: Scores | None  # None where the forward direction failed, so the reverse was not scored

    @property
    def mutual_score(self) -> float | None:
        """The lower of the two entailment probabilities."""
        return None if self.reverse is None else min(self.forward[0], self.reverse[0])

    @property
    def verdict(self) -> str | None:
        """One of VERDICTS, by the judge's top labels."""
        if self.reverse is None:
            return None
        if entails(self.forward):
            return MUTUAL if entails(self.reverse) else FORWARD_ONLY
        return BACKWARD_ONLY if entails(self.reverse) else NEITHER


def score_both_ways(
    judge: Scorer, pairs: Sequence[tuple[str, str]], *, reverse_if: Callable[[Scores], bool] | None = None
) -> list[BothWays | None]:
    """Score (a, b), then (b, a) for every pair, or only where `reverse_if(forward scores)`. None: too long."""
    forward = judge.score(pairs)
    wanted = [index for index, scores in enumerate(forward) if scores and (reverse_if is None or reverse_if(scores))]
    reverse = dict(zip(wanted, judge.score([(pairs[index][1], pairs[index][0]) for index in wanted]), strict=True))
    return [
        None
        if scores is None or (index in reverse and reverse[index] is None)
        else BothWays(scores, reverse.get(index))
        for index, scores in enumerate(forward)
    ]


def unordered_key(first: str, second: str) -> tuple[str, str]:
    """A duplicate key that (a, b) and (b, a) share."""
    low, high = sorted((duplicate_key(first), duplicate_key(second)))
    return low, high
