"""Surface features that should not give a label away, and how strongly each is tied to one."""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from ..text import adds_negation, words


def word_features(text: str) -> set[str]:
    """The words of a sentence, and its pairs of neighbouring words."""
    found = words(text)
    return {*found, *map(" ".join, pairwise(found))}


def pair_features(premise: str, hypothesis: str) -> set[str]:
    """Each side's words, and coarse steps of length and overlap."""
    premise_words, hypothesis_words = words(premise), words(hypothesis)
    length = max(len(hypothesis_words), 1)
    known = set(premise_words)
    return {
        *(f"premise: {feature}" for feature in word_features(premise)),
        *(f"hypothesis: {feature}" for feature in word_features(hypothesis)),
        f"hypothesis length: {length // 5}",
        f"length ratio: {min(2 * len(premise_words) // length, 6)}",
        f"overlap: {5 * sum(word in known for word in hypothesis_words) // length}",
        f"adds negation: {adds_negation(premise, hypothesis)}",
        "any row",  # tied to a label when that label is over its share
    }


def z_scores(counts: NDArray[np.int64], shares: NDArray[np.float64]) -> NDArray[np.float64]:
    """By how many standard errors each feature's rows hold more of each label than its share of all rows.

    `counts` and the result are (features, labels). A label that no row or every row has scores 0.
    """
    expected = counts.sum(axis=1, keepdims=True) * shares
    error = np.sqrt(expected * (1 - shares))
    scores: NDArray[np.float64] = np.divide(counts - expected, error, out=np.zeros(counts.shape), where=error > 0)
    return scores
