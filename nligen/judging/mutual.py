"""Mutual implication (Nighojkar and Licato, 2021): each sentence of a pair entails the other. Imports no torch."""

from collections.abc import Sequence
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
    reverse: Scores

    @property
    def mutual_score(self) -> float:
        """The lower of the two entailment probabilities."""
        return min(self.forward[0], self.reverse[0])

    @property
    def verdict(self) -> str:
        """One of VERDICTS, by the judge's top labels."""
        if entails(self.forward):
            return MUTUAL if entails(self.reverse) else FORWARD_ONLY
        return BACKWARD_ONLY if entails(self.reverse) else NEITHER


def score_both_ways(judge: Scorer, pairs: Sequence[tuple[str, str]]) -> list[BothWays | None]:
    """Score each (a, b) and its (b, a). None where a pair is too long."""
    directions = zip(judge.score(pairs), judge.score([(second, first) for first, second in pairs]), strict=True)
    return [BothWays(forward, reverse) if forward and reverse else None for forward, reverse in directions]


def unordered_key(first: str, second: str) -> tuple[str, str]:
    """A duplicate key that (a, b) and (b, a) share."""
    low, high = sorted((duplicate_key(first), duplicate_key(second)))
    return low, high
