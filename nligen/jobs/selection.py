"""Filling a shard's slots in rounds, generating and judging no more than they still lack.

A premise that takes a capped shortcut, or is much like one already kept, is second choice. It waits unjudged while its
slot tries for a better one, so the room under a cap goes to the slots that have nothing else. A premise whose words
give its label away waits too, but only as long as its slot has patience.
"""

from collections import Counter
from collections.abc import Callable, Collection, Container, Iterable, Sequence
from dataclasses import dataclass, field

from ..judging.checks import DUPLICATE, duplicate_key, failed_check
from ..labels import LABELS
from ..rows import REASON, Row, stored_label
from ..text import words, words_changed
from .caps import Cap, Quota
from .drafting import Order
from .planning import EXCLUDED
from .tells import Tells

CAPPED, SURPLUS = "capped", "surplus"
_MIN_DIFFERENCE = 0.25  # premises are alike unless this share of their words, and more than one, differ
_MAX_TELL = 1.2  # times chance


class Hypothesis:
    """A hypothesis with the pairs that the input gave for it, and the candidates written so far."""

    def __init__(self, row: Row, given: Sequence[Row] = ()) -> None:
        self.row, self.given = row, given
        self.candidates: list[Row] = []
        self.kept: list[Row] = []
        self.taken: set[str] = set()  # the keys of kept premises, of any label
        self.tried: set[tuple[str, str]] = set()  # (premise key, label asked for)
        self.next_sample: Counter[str] = Counter()
        for pair in given:
            self.keep(pair)
            if pair.get("sample") is not None:  # an earlier run's: the same numbers would give the same premises
                self.next_sample[pair["label"]] = max(self.next_sample[pair["label"]], pair["sample"] + 1)

    def keep(self, row: Row) -> None:
        self.kept.append(row)
        self.taken.add(duplicate_key(row["premise"]))

    def premises(self) -> dict[str, list[str]]:
        """By label: the kept ones, or where there are none yet, the candidates that stand in for them."""
        return {
            label: [row["premise"] for row in self.kept if row["label"] == label]
            or [row["premise"] for row in self.candidates if row["label"] == label]
            for label in LABELS
        }


@dataclass(eq=False)
class Candidate:
    row: Row
    caps: list[Cap]
    judged: bool = False
    tell: float = 0.0


@dataclass(eq=False)
class Slot:
    hypothesis: Hypothesis
    asked: str
    lacking: int
    attempts_left: int
    patience: int = 0  # attempts that may go to replacing premises which give their label away
    waiting: list[Candidate] = field(default_factory=list)  # passed the cheap checks; neither kept nor rejected yet

    @property
    def label(self) -> str:
        return stored_label(self.asked)


@dataclass
class Selection:
    slots: Sequence[Slot]
    write: Callable[[Sequence[Order]], list[Row]]
    judge: Callable[[Sequence[Row]], None]  # gives rejected rows their reason
    caps: Sequence[Cap]
    quota: Quota
    allow: Collection[str] = ()
    held_out: Container[str] = ()

    def fill(self) -> None:
        """Afterwards every candidate of every hypothesis is either kept or has a reason."""
        while self._draw():
            self._find_tells()
            self._settle(last_resort=False)
            for slot in self.slots:
                if any(candidate.tell > _MAX_TELL for candidate in slot.waiting):
                    slot.patience -= slot.lacking
        self._settle(last_resort=True)
        for slot in self.slots:
            for candidate in slot.waiting:
                candidate.row[REASON] = CAPPED if candidate.caps else SURPLUS

    def _draw(self) -> bool:
        drawing = [slot for slot in self.slots for _ in range(min(slot.lacking, slot.attempts_left))]
        orders = []
        for slot in drawing:
            orders.append(Order(slot.hypothesis.row, slot.asked, slot.hypothesis.next_sample[slot.label]))
            slot.hypothesis.next_sample[slot.label] += 1
            slot.attempts_left -= 1
        for slot, row in zip(drawing, self.write(orders) if orders else [], strict=True):
            slot.hypothesis.candidates.append(row)
            row[REASON] = self._check(slot, row)
            if row[REASON] == EXCLUDED:
                row["premise"] = ""  # held-out text stays out of the rejected rows too
            elif row[REASON] is None:
                pair = row["premise"], row["hypothesis"]
                slot.waiting.append(
                    Candidate(row, [c for c in self.caps if c.label == slot.label and c.applies(*pair)])
                )
        return bool(orders)

    def _find_tells(self) -> None:
        hypotheses = dict.fromkeys(slot.hypothesis for slot in self.slots)
        tells = Tells({hypothesis.row["hypothesis"]: hypothesis.premises() for hypothesis in hypotheses})
        for slot in self.slots:
            for candidate in slot.waiting if slot.lacking else ():
                candidate.tell = tells.of(candidate.row["premise"], candidate.row["hypothesis"], slot.label)

    def _check(self, slot: Slot, row: Row) -> str | None:
        if row["premise"] in self.held_out:
            return EXCLUDED
        reason = failed_check(row["premise"], row["hypothesis"], slot.label, finished=row["finished"], allow=self.allow)
        if reason or DUPLICATE in self.allow:
            return reason
        attempt = duplicate_key(row["premise"]), slot.asked
        if attempt in slot.hypothesis.tried or self._is_taken(slot, row):
            return DUPLICATE
        slot.hypothesis.tried.add(attempt)
        return None

    def _is_taken(self, slot: Slot, row: Row) -> bool:
        return DUPLICATE not in self.allow and duplicate_key(row["premise"]) in slot.hypothesis.taken

    def _settle(self, last_resort: bool) -> None:
        """Judge the candidates that would be kept if they passed, until there are none."""
        while picks := self._pick(last_resort):
            self.judge([candidate.row for _, candidate in picks if not candidate.judged])
            for slot, candidate in picks:
                row, candidate.judged = candidate.row, True
                if not row[REASON] and self._is_taken(slot, row):  # by another label, since it was drawn
                    row[REASON] = DUPLICATE
                if not row[REASON]:
                    if not self.quota.admits(candidate.caps):
                        continue  # its room depended on a pick that failed; the first pick never does
                    self.quota.add(slot.label, candidate.caps)
                    slot.hypothesis.keep(row)
                    slot.lacking -= 1
                slot.waiting.remove(candidate)

    def _pick(self, last_resort: bool) -> list[tuple[Slot, Candidate]]:
        lacking = Counter[str]()
        for slot in self.slots:
            lacking[slot.label] += slot.lacking
        quota = self.quota.copy()  # as it would be if every pick passed

        def is_open(candidate: Candidate, label: str) -> bool:
            # Once a cap has room for all that is still lacking, holding back can save nothing for another slot.
            return quota.admits(candidate.caps) if last_resort else self.quota.has_room(candidate.caps, lacking[label])

        picks = []
        for slot in self.slots:
            options = [one for one in slot.waiting if last_resort or slot.patience <= 0 or one.tell <= _MAX_TELL]
            siblings = [row["premise"] for row in slot.hypothesis.kept if row["label"] == slot.label]
            for _ in range(min(slot.lacking, len(options))):
                gaps = {c: _difference(c.row["premise"], siblings) for c in options if is_open(c, slot.label)}
                usable = [candidate for candidate, gap in gaps.items() if last_resort or gap >= _MIN_DIFFERENCE]
                if not usable:
                    break
                best = min(usable, key=lambda candidate: (len(candidate.caps), -gaps[candidate], candidate.tell))
                options.remove(best)
                siblings.append(best.row["premise"])
                quota.add(slot.label, best.caps)
                picks.append((slot, best))
        return picks


def _difference(premise: str, others: Iterable[str]) -> float:
    """The share of its words by which the premise differs from the nearest of `others`. One word counts as none."""
    changed = min((words_changed(premise, other) for other in others), default=None)
    if changed is None:
        return 1.0
    return changed / max(len(words(premise)), 1) if changed > 1 else 0.0
