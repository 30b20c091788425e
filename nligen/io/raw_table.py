"""What the reader of each format hands to `source`, and the tally of rows that were set aside."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa

# A row's number, with its cells by column name or the reason why it has none.
RawRow = tuple[int, dict[str, Any] | str]

_LINES_KEPT = 100
_LINES_SHOWN = 5


@dataclass(frozen=True)
class RawTable:
    description: str
    columns: list[str]
    rows: Callable[[], Iterator[RawRow]]  # each call starts again
    schema: pa.Schema | None = None  # where the format declares its types
    class_names: dict[str, list[str]] = field(default_factory=dict)  # what the integers of a column stand for


@dataclass
class Skipped:
    """Rows that were set aside, by reason, with the numbers of the first hundred of each."""

    counts: dict[str, int] = field(default_factory=dict)
    lines: dict[str, list[int]] = field(default_factory=dict)

    @property
    def total(self) -> int:
        return sum(self.counts.values())

    def add(self, reason: str, line: int) -> None:
        self.counts[reason] = self.counts.get(reason, 0) + 1
        if self.counts[reason] <= _LINES_KEPT:
            self.lines.setdefault(reason, []).append(line)

    def describe(self) -> str:
        """Such as `2 empty (lines 4, 9); 1 too_long (line 7)`."""
        parts = []
        for reason, count in self.counts.items():
            shown = ", ".join(map(str, self.lines[reason][:_LINES_SHOWN])) + (", ..." if count > _LINES_SHOWN else "")
            parts.append(f"{count:,} {reason} ({'line' if count == 1 else 'lines'} {shown})")
        return "; ".join(parts)
