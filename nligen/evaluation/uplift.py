"""Whether added rows make a better classifier: the guard against leaks, and the verdict."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ..errors import InputError
from .intervals import gain_interval
from .pairs import Pair, fingerprint

Verdict = Literal["helps", "no evidence", "hurts"]


@dataclass(frozen=True)
class Comparison:
    """One test set. Accuracies are in percent, and the gain with its 95% interval in points."""

    name: str
    rows: int
    baseline: float
    augmented: float
    gain: float
    low: float
    high: float
    verdict: Verdict
    baseline_by_seed: list[float]
    augmented_by_seed: list[float]
    recurring_hypotheses: int  # test rows whose hypothesis also stands in training, with another premise


@dataclass(frozen=True)
class Uplift:
    tests: list[Comparison]
    train_rows: int
    added_rows: int
    signature: str


def pair_key(pair: Pair) -> tuple[int, int]:
    return fingerprint(pair.premise), fingerprint(pair.hypothesis)


def refuse_leaks(training: Mapping[str, Sequence[Pair]], tests: Mapping[str, Sequence[Pair]]) -> None:
    """Refuse a test pair that stands in training, whatever its label there. Both arguments go by file name."""
    trained = {pair_key(pair): (name, pair.row) for name, pairs in training.items() for pair in pairs}
    for name, pairs in tests.items():
        if leaks := [(pair.row, *trained[key]) for pair in pairs if (key := pair_key(pair)) in trained]:
            test_row, training_name, training_row = leaks[0]
            raise InputError(
                f"Row {test_row} of the test set {name} is also row {training_row} of {training_name} "
                f"(leaked rows in all: {len(leaks):,}). Remove them from training; `augment --exclude` keeps them out."
            )


def compare(
    name: str, test: Sequence[Pair], hypotheses: set[int], baseline: list[list[bool]], augmented: list[list[bool]]
) -> Comparison:
    """Compare the marks (seeds, test rows) of paired runs. `hypotheses` are the fingerprints of those trained on."""
    before, after = np.array(baseline), np.array(augmented)
    gain = gain_interval(before, after)
    return Comparison(
        name=name,
        rows=len(test),
        baseline=round(100 * float(before.mean()), 1),
        augmented=round(100 * float(after.mean()), 1),
        gain=round(gain.value, 1),
        low=round(gain.low, 1),
        high=round(gain.high, 1),
        verdict="helps" if gain.low > 0 else "hurts" if gain.high < 0 else "no evidence",
        baseline_by_seed=(100 * before.mean(axis=1)).round(1).tolist(),
        augmented_by_seed=(100 * after.mean(axis=1)).round(1).tolist(),
        recurring_hypotheses=sum(fingerprint(pair.hypothesis) in hypotheses for pair in test),
    )
