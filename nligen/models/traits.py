"""The discrete part of the latent: how a premise relates to its hypothesis, apart from the label.

Training reads the traits off each pair. Generation draws them, as often as they came with that label in training.
So the draw decides where and how much to edit, and label guidance cannot buy its label with a "not" or a quote.
"""

import math
from bisect import bisect_right
from typing import NamedTuple

from .. import text
from .config import Style

_LENGTH_RATIOS = (0.75, 0.95, 1.06, 1.4, 2.0)
_WORDS_CHANGED = (2, 4, 7, 11)
_SHARES_KEPT = (1 / 3, 0.6, 0.99)
_EDIT_PLACES = (0.01, 0.34, 0.67)
RICH_RATIO = 1.4
FIRST_RICH_LENGTH = _LENGTH_RATIOS.index(RICH_RATIO) + 1


class Traits(NamedTuple):
    """Bin numbers."""

    length: int  # premise words per hypothesis word
    changed: int  # words added, dropped or replaced
    kept: int  # share of the hypothesis's content words
    place: int  # how far into the hypothesis the first edit comes
    negates: int
    quotes: int

    @property
    def style(self) -> Style:
        return "rich" if self.length >= FIRST_RICH_LENGTH else "close"

    def keeps(self, length_ratio: float, shared_content: float) -> bool:
        """Whether every premise with these traits has at least this length and this much of the hypothesis."""
        return (0, *_LENGTH_RATIOS)[self.length] >= length_ratio and (0, *_SHARES_KEPT)[self.kept] >= shared_content

    @property
    def suits_paraphrase(self) -> bool:
        """About as long as the hypothesis, and more than a one-word edit."""
        return 0 < self.length < FIRST_RICH_LENGTH and self.changed > 0 and not self.quotes


BIN_COUNTS = (*(len(edges) + 1 for edges in (_LENGTH_RATIOS, _WORDS_CHANGED, _SHARES_KEPT, _EDIT_PLACES)), 2, 2)


def longest_length(hypothesis_words: int, max_words: int | None) -> int:
    """The last `length` bin whose premises can stay within `max_words`, or else within the hypothesis's own length."""
    ratio = math.inf if max_words is None else max(max_words / max(hypothesis_words, 1), 1)
    return bisect_right(_LENGTH_RATIOS, ratio)


def traits_of(premise: str, hypothesis: str) -> Traits:
    size = max(len(text.words(hypothesis)), 1)
    edits = text.word_edits(premise, hypothesis)
    return Traits(
        length=bisect_right(_LENGTH_RATIOS, len(text.words(premise)) / size),
        changed=bisect_right(_WORDS_CHANGED, sum(count for _, count in edits)),
        kept=bisect_right(_SHARES_KEPT, text.shared_content(premise, hypothesis)),
        place=bisect_right(_EDIT_PLACES, edits[0][0] / size if edits else 1),
        negates=int(text.adds_negation(premise, hypothesis)),
        quotes=int(text.quotes(premise, hypothesis)),
    )
