"""What a set of pairs looks like on the surface, and what that gives away."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import fmean

import numpy as np
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS, CountVectorizer

from ..labels import LABELS
from ..text import adds_negation, covers, is_near_copy, quotes, shared_content, words
from .features import word_features, z_scores
from .intervals import percent
from .pairs import Pair, sample_of
from .probes import one_sided_accuracies

_TIED_WORDS_A_LABEL = 8
_MIN_Z = 3.0
_MIN_SENTENCES = 5  # for a z-score to mean anything
_SHAPE_ROWS = 5000  # of each label: enough for a mean, and comparing two sentences is slow
_DIVERSITY_PREMISES = 1000  # the share of distinct word pairs falls as text grows, so sets compare only at one size


@dataclass(frozen=True)
class LabelShape:
    """Mean lengths in words; the rest in percent."""

    rows: int
    premise_words: float
    hypothesis_words: float
    overlap: float  # of the hypothesis's content words, those that the premise has too
    covering: float | None  # premises that have them all
    near_copies: float | None
    quoting: float | None
    premise_negating: float | None
    hypothesis_negating: float | None


@dataclass(frozen=True)
class TiedWord:
    side: str  # premise or hypothesis
    text: str
    z: float
    sentences: int  # how many have it
    share: float  # the percentage of those that have the label
    expected: float  # the percentage of all sentences that have the label


@dataclass(frozen=True)
class Profile:
    sampled: int  # the rows that these figures rest on
    hypothesis_only: float | None
    premise_only: float | None
    chance: float | None
    by_label: dict[str, LabelShape]
    tied_words: dict[str, list[TiedWord]]
    distinct_bigrams: float | None  # percent, in the premises
    added_words: dict[str, float]  # the content words that premises add most often, with the percentage of rows


def profile(pairs: Sequence[Pair]) -> Profile:
    labels = ordered_labels(Counter(pair.label for pair in pairs if pair.label))
    probes = one_sided_accuracies(pairs)
    return Profile(
        sampled=len(pairs),
        hypothesis_only=probes.hypothesis_only,
        premise_only=probes.premise_only,
        chance=probes.chance,
        by_label={label: _shape([pair for pair in pairs if pair.label == label]) for label in labels},
        tied_words=_tied_words(pairs, list(labels)),
        distinct_bigrams=_distinct_bigrams(pairs),
        added_words=_added_words(pairs),
    )


def ordered_labels(counts: Counter[str]) -> dict[str, int]:
    """The three labels in their usual order, then any other; those that no row has are left out."""
    return {label: counts[label] for label in (*LABELS, *sorted(counts)) if counts[label]}


def _shape(of_one_label: Sequence[Pair]) -> LabelShape:
    pairs = sample_of(of_one_label, _SHAPE_ROWS)
    return LabelShape(
        rows=len(pairs),
        premise_words=round(fmean(len(words(pair.premise)) for pair in pairs), 1),
        hypothesis_words=round(fmean(len(words(pair.hypothesis)) for pair in pairs), 1),
        overlap=round(100 * fmean(shared_content(pair.premise, pair.hypothesis) for pair in pairs), 1),
        covering=percent(covers(pair.premise, pair.hypothesis) for pair in pairs),
        near_copies=percent(is_near_copy(pair.premise, pair.hypothesis) for pair in pairs),
        quoting=percent(quotes(pair.premise, pair.hypothesis) for pair in pairs),
        premise_negating=percent(adds_negation(pair.premise, pair.hypothesis) for pair in pairs),
        hypothesis_negating=percent(adds_negation(pair.hypothesis, pair.premise) for pair in pairs),
    )


def _tied_words(pairs: Sequence[Pair], labels: list[str]) -> dict[str, list[TiedWord]]:
    tied: dict[str, list[TiedWord]] = {label: [] for label in labels}
    for side in ("premise", "hypothesis"):
        # A sentence that stands in many rows of a label is one piece of evidence.
        sentences = dict.fromkeys((getattr(pair, side), pair.label) for pair in pairs if pair.label)
        vectorizer = CountVectorizer(analyzer=word_features, min_df=_MIN_SENTENCES)
        try:
            has_feature = vectorizer.fit_transform(text for text, _ in sentences)  # (sentences, features)
        except ValueError:  # no word is common enough
            continue
        has_label = np.array([[label == each for each in labels] for _, label in sentences], dtype=np.int64)
        counts, shares = has_feature.T @ has_label, has_label.mean(axis=0)
        scores, names = z_scores(counts, shares), vectorizer.get_feature_names_out()
        for column, label in enumerate(labels):
            for best in np.argsort(-scores[:, column], kind="stable")[:_TIED_WORDS_A_LABEL]:
                z, total = float(scores[best, column]), int(counts[best].sum())
                if z >= _MIN_Z:
                    share, expected = 100 * int(counts[best, column]) / total, 100 * float(shares[column])
                    tied[label].append(
                        TiedWord(side, names[best], round(z, 1), total, round(share, 1), round(expected, 1))
                    )
    return {label: sorted(found, key=lambda word: -word.z)[:_TIED_WORDS_A_LABEL] for label, found in tied.items()}


def _distinct_bigrams(pairs: Sequence[Pair]) -> float | None:
    premises = sample_of(dict.fromkeys(pair.premise for pair in pairs), _DIVERSITY_PREMISES)
    bigrams = [bigram for premise in premises for bigram in pairwise(words(premise))]
    return round(100 * len(set(bigrams)) / len(bigrams), 1) if bigrams else None


def _added_words(pairs: Sequence[Pair]) -> dict[str, float]:
    added = Counter(
        word
        for pair in pairs
        for word in sorted({*words(pair.premise)} - {*words(pair.hypothesis)} - ENGLISH_STOP_WORDS)
        if len(word) > 1
    )
    return {word: round(100 * count / len(pairs), 1) for word, count in added.most_common(5)}
