"""Counts that add across the plan, the shards and the finish."""

from pydantic import BaseModel

from ..io.manifest import TOTAL, Counts

_LISTED_ROWS = 20


class Tally(BaseModel):
    counts: Counts = {}
    set_aside: dict[str, list[int]] = {}
    devices: list[str] = []
    precision: list[str] = []

    def count(self, stage: str, outcome: str, number: int = 1) -> None:
        outcomes = self.counts.setdefault(stage, {})
        outcomes[outcome] = outcomes.get(outcome, 0) + number

    def list_rows(self, reason: str, rows: list[int]) -> None:
        """Remember the first few input rows that were set aside for `reason`, so that the user can find them."""
        self.set_aside[reason] = sorted({*self.set_aside.get(reason, []), *rows})[:_LISTED_ROWS]

    def add(self, other: "Tally") -> None:
        for stage, outcomes in other.counts.items():
            for outcome, number in outcomes.items():
                self.count(stage, outcome, number)
        for reason, rows in other.set_aside.items():
            self.list_rows(reason, rows)
        self.devices = sorted({*self.devices, *other.devices})
        self.precision = sorted({*self.precision, *other.precision})

    def with_totals(self) -> Counts:
        return {stage: {TOTAL: sum(outcomes.values()), **outcomes} for stage, outcomes in self.counts.items()}
