"""Bag-of-words classifiers that see one side of each pair. What they get right, they get by a shortcut."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import GroupKFold

from ..judging.checks import duplicate_key
from ..labels import LABELS
from ..text import words
from .pairs import Pair

FOLDS = 5
_MIN_ROWS = 90
_MIN_ROWS_A_LABEL = 20

Fold = tuple[NDArray[np.intp], NDArray[np.intp]]  # the indices to train on, and those to test on


@dataclass(frozen=True)
class OneSided:
    """Balanced accuracies in percent; None where the rows are too few."""

    hypothesis_only: float | None = None
    premise_only: float | None = None
    chance: float | None = None


def one_sided_accuracies(pairs: Sequence[Pair]) -> OneSided:
    common = {label for label, count in Counter(pair.label for pair in pairs).items() if count >= _MIN_ROWS_A_LABEL}
    pairs = [pair for pair in pairs if pair.label in common and pair.label is not None]
    labels = [str(pair.label) for pair in pairs]
    if len(pairs) < _MIN_ROWS or len(set(labels)) < 2:
        return OneSided()
    folds = folds_sharing_no_sentence(pairs)
    vectorizer = CountVectorizer(analyzer=_cues, min_df=2)
    # On SNLI this is as accurate as a logistic regression, in a tenth of the time.
    probe = RidgeClassifier(alpha=4, tol=0.01, class_weight="balanced")
    return OneSided(
        hypothesis_only=_accuracy(vectorizer, probe, [pair.hypothesis for pair in pairs], labels, folds),
        premise_only=_accuracy(vectorizer, probe, [pair.premise for pair in pairs], labels, folds),
        chance=round(100 / len(set(labels)), 1),
    )


def reference_premise_only(pairs: Sequence[Pair]) -> float | None:
    """The probe of `evaluate`. Unlike the audit's it must never be improved, or models could not be compared."""
    labels = [str(pair.label) for pair in pairs]
    if len(pairs) < _MIN_ROWS or len(set(labels)) < len(LABELS):
        return None
    vectorizer, probe = CountVectorizer(ngram_range=(1, 2), min_df=2), LogisticRegression(C=3, max_iter=500)
    folds = _grouped_folds([pair.hypothesis for pair in pairs])
    return _accuracy(vectorizer, probe, [pair.premise for pair in pairs], labels, folds)


def _grouped_folds(groups: Sequence[str] | Sequence[int]) -> list[Fold]:
    """Folds that keep each group whole; none if the groups are too few."""
    return list(GroupKFold(FOLDS).split(groups, groups=groups)) if len(set(groups)) >= FOLDS else []


def folds_sharing_no_sentence(pairs: Sequence[Pair]) -> list[Fold]:
    """Folds in which no premise or hypothesis of a test row stands in a training row.

    Stock sentences chain most of a corpus into one group, so grouping by both sides cannot work. The side that
    repeats more is grouped, and each fold then gives up the training rows that share a sentence with its test rows.
    """
    numbers: dict[str, int] = {}
    sentences = np.array(  # (rows, 2)
        [[numbers.setdefault(duplicate_key(text), len(numbers)) for text in (p.premise, p.hypothesis)] for p in pairs]
    )
    groups = min(sentences.T.tolist(), key=lambda side: len(set(side)))
    return [
        (train[~np.isin(sentences[train], sentences[test]).any(axis=1)], test) for train, test in _grouped_folds(groups)
    ]


def _accuracy(
    vectorizer: CountVectorizer, probe: Any, texts: Sequence[str], labels: Sequence[str], folds: Iterable[Fold]
) -> float | None:
    """The balanced accuracy, averaged over folds, of `probe` on TF-IDF weights of the features in two texts or more."""
    try:
        counts = vectorizer.fit_transform(texts)
    except ValueError:  # no feature is common enough
        return None
    truth = np.array(labels)
    accuracies = []
    for train, test in folds:
        # Counting once is quicker than once a fold; the vocabulary and weights still come from training rows alone.
        vocabulary = np.flatnonzero(counts[train].getnnz(axis=0) >= 2)
        if len(vocabulary) == 0 or len(set(truth[train])) < 2:
            continue
        known = counts[:, vocabulary]
        features = TfidfTransformer().fit(known[train]).transform(known)
        right = probe.fit(features[train], truth[train]).predict(features[test]) == truth[test]
        accuracies.append(np.mean([right[truth[test] == label].mean() for label in np.unique(truth[test])]))
    return round(100 * float(np.mean(accuracies)), 1) if accuracies else None


def _cues(text: str) -> list[str]:
    """Words, word pairs, the first and the last word, and a coarse length."""
    found = words(text)
    return [*found, *map(" ".join, pairwise(["^", *found, "$"])), f"#{min(len(found) // 2, 15)}"]
