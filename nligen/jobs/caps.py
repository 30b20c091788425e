"""Limits on the cheap ways to earn a label, which a judge accepts and a model trained on the rows would learn."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ..labels import CONTRADICTION, ENTAILMENT
from ..text import adds_negation, covers, is_near_copy, quotes
from .settings import AugmentSettings


class Cap(NamedTuple):
    label: str
    applies: Callable[[str, str], bool]  # to (premise, hypothesis)
    share: float  # such rows stay under this share of the label's new rows


def caps_of(settings: AugmentSettings) -> list[Cap]:
    caps = [
        Cap(CONTRADICTION, adds_negation, settings.max_negating),
        Cap(ENTAILMENT, quotes, settings.max_quoting),
        Cap(ENTAILMENT, is_near_copy, settings.max_near_copies),
        Cap(ENTAILMENT, covers, 1 if settings.max_covering is None else settings.max_covering),
    ]
    return [cap for cap in caps if cap.share < 1]


@dataclass
class Quota:
    """The rows kept so far in one shard. Each shard stays under every cap, and so the whole set does."""

    # Lets one row through each cap, so that a handful of hypotheses, where a share means nothing, still get premises.
    first_is_free: bool
    kept: Counter[str] = field(default_factory=Counter)
    used: Counter[Cap] = field(default_factory=Counter)

    def has_room(self, caps: Sequence[Cap], rows: int = 1) -> bool:
        """Whether `rows` more rows that count against each of `caps` would stay under them."""
        return all(
            self.used[cap] + rows < cap.share * (self.kept[cap.label] + rows) - 1e-9  # 0.1 * 30 is just above 3
            for cap in caps
        )

    def admits(self, caps: Sequence[Cap]) -> bool:
        return all(
            self.has_room([cap]) or (self.first_is_free and cap.share > 0 and not self.used[cap]) for cap in caps
        )

    def add(self, label: str, caps: Sequence[Cap]) -> None:
        self.kept[label] += 1
        self.used.update(caps)

    def copy(self) -> "Quota":
        return Quota(self.first_is_free, self.kept.copy(), self.used.copy())
