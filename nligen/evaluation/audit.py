"""Auditing a stream of pairs in one pass: counts over every row, and a profile of a sample."""

from array import array
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ..labels import CONTRADICTION, ENTAILMENT, LABELS, NEUTRAL, NOT_ENTAILMENT
from ..progress import OnProgress, Progress, ignore_progress
from ..rows import GENERATED, ORIGINAL
from .findings import Audit, Overlap, warnings_about
from .pairs import Pair, Sample, fingerprint
from .profile import ordered_labels, profile

_PROFILED_CHARACTERS = 2000  # of a sentence: comparing two takes time that grows with the square of their length
_EXAMPLE_ROWS = 6
_ROWS_BETWEEN_PROGRESS = 5000
_MIXER = np.uint64(0x9E3779B97F4A7C15)  # odd, so that multiplying by it loses nothing

# The classes that each label allows, as bits. Labels of one pair conflict when they leave no class.
_BIT = {label: 1 << index for index, label in enumerate(LABELS)}
_ALLOWED = {**_BIT, NOT_ENTAILMENT: _BIT[NEUTRAL] | _BIT[CONTRADICTION]}
_ANY_CLASS = _BIT[ENTAILMENT] | _ALLOWED[NOT_ENTAILMENT]


@dataclass(frozen=True)
class _Prints:
    """Four numbers for every row, in place of its text."""

    premises: NDArray[np.uint64]
    hypotheses: NDArray[np.uint64]
    allowed: NDArray[np.uint64]
    rows: NDArray[np.uint64]

    @classmethod
    def of(cls, pairs: Iterable[Pair]) -> "_Prints":
        numbers = array("Q")
        for pair in pairs:
            allowed = _ALLOWED.get(pair.label or "", _ANY_CLASS)
            numbers.extend((fingerprint(pair.premise), fingerprint(pair.hypothesis), allowed, pair.row))
        return cls(*np.frombuffer(numbers, dtype=np.uint64).reshape(-1, 4).T)

    @property
    def pairs(self) -> NDArray[np.uint64]:
        return self.premises * _MIXER + self.hypotheses


def audit_pairs(
    pairs: Iterable[Pair],
    limit: int,
    held_out: Mapping[str, Iterable[Pair]] | None = None,
    on_progress: OnProgress = ignore_progress,
) -> Audit:
    """Audit `pairs`, profiling at most `limit` of them. `held_out` names sets that they should not overlap."""
    sample: Sample[Pair] = Sample(limit)
    labels: Counter[str] = Counter()
    origins: Counter[str] = Counter()

    def tally(pair: Pair) -> Pair:
        origins[pair.origin] += 1
        if pair.label:
            labels[pair.label] += 1
        cut = _PROFILED_CHARACTERS
        sample.add(pair._replace(premise=pair.premise[:cut], hypothesis=pair.hypothesis[:cut]))
        if sample.seen % _ROWS_BETWEEN_PROGRESS == 0:
            on_progress(Progress("Reading", sample.seen))
        return pair

    prints = _Prints.of(map(tally, pairs))
    overlaps = {name: _overlap(prints, _Prints.of(others)) for name, others in (held_out or {}).items()}
    duplicates, conflicts, conflict_rows = _repeats(prints)

    sampled = sample.items()
    parts = {"all": sampled}
    if len(origins) > 1:
        parts |= {origin: [pair for pair in sampled if pair.origin == origin] for origin in (ORIGINAL, GENERATED)}
    profiles = {}
    for done, (name, part) in enumerate(parts.items()):
        on_progress(Progress("Looking for shortcuts", done, len(parts)))
        profiles[name] = profile(part)

    audit = Audit(
        **vars(profiles.pop("all")),
        rows=sample.seen,
        labels=ordered_labels(labels),
        origins={origin: origins[origin] for origin in (ORIGINAL, GENERATED) if origins[origin]},
        distinct_premises=len(np.unique(prints.premises)),
        distinct_hypotheses=len(np.unique(prints.hypotheses)),
        duplicates=duplicates,
        conflicts=conflicts,
        conflict_rows=conflict_rows,
        excluded=overlaps,
        by_origin=profiles,
    )
    return replace(audit, warnings=warnings_about(audit))


def _repeats(prints: _Prints) -> tuple[int, int, list[int]]:
    """How many rows repeat an earlier pair, how many pairs have labels that conflict, and some rows of those."""
    distinct, pair_of_row = np.unique(prints.pairs, return_inverse=True)
    allowed = np.full(len(distinct), _ANY_CLASS, dtype=np.uint64)
    np.bitwise_and.at(allowed, pair_of_row, prints.allowed)
    conflicting = allowed == 0
    examples = prints.rows[conflicting[pair_of_row]][:_EXAMPLE_ROWS]
    return len(pair_of_row) - len(distinct), int(conflicting.sum()), examples.tolist()


def _overlap(own: _Prints, other: _Prints) -> Overlap:
    sentences = np.setdiff1d(np.union1d(other.premises, other.hypotheses), [np.uint64(fingerprint(""))])
    return Overlap(
        pairs=int(np.isin(own.pairs, other.pairs).sum()),
        premises=int(np.isin(own.premises, sentences).sum()),
        hypotheses=int(np.isin(own.hypotheses, sentences).sum()),
    )
