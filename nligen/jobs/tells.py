"""How far a premise's words give its label away, without the hypothesis: naive Bayes on the rest of its shard.

Caps know three shortcuts by name. This finds whichever ones a generator has, such as "sleeping" for a contradiction.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from ..labels import LABELS
from ..text import words

_SMOOTHING = 4.0  # occurrences added to each side of a word's ratio, so that a rare word says little

WordCounts = dict[tuple[str, str], float]  # by (word, label)


class Tells:
    def __init__(self, premises: Mapping[str, Mapping[str, Sequence[str]]]) -> None:
        """`premises[hypothesis][label]` count as one together, so that a slot with many tries weighs no more."""
        self._own = {hypothesis: _count_words(by_label) for hypothesis, by_label in premises.items()}
        self._counts: WordCounts = defaultdict(float)
        totals: dict[str, float] = defaultdict(float)
        for counts in self._own.values():
            for (word, label), count in counts.items():
                self._counts[word, label] += count
                totals[label] += count
        self._shares = {label: totals[label] / sum(totals.values()) for label in LABELS if label in totals}

    def of(self, premise: str, hypothesis: str, label: str) -> float:
        """The probability of `label` given the premise's words, as a multiple of chance."""
        if label not in self._shares:
            return 1.0
        own, evidence = self._own.get(hypothesis, {}), dict.fromkeys(self._shares, 0.0)
        for word in words(premise):
            seen = {one: self._counts.get((word, one), 0) - own.get((word, one), 0) for one in self._shares}
            in_all = sum(seen.values())
            for one, share in self._shares.items():
                evidence[one] += math.log((seen[one] + _SMOOTHING) / (in_all * share + _SMOOTHING))
        odds = {one: math.exp(value - max(evidence.values())) for one, value in evidence.items()}
        return len(odds) * odds[label] / sum(odds.values())


def _count_words(premises: Mapping[str, Sequence[str]]) -> WordCounts:
    return {
        (word, label): count / len(texts)
        for label, texts in premises.items()
        for word, count in Counter(word for text in texts for word in words(text)).items()
    }
