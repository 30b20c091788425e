"""Figures with their 95% intervals. Shares are in percent."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import stats


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.value:.1f} ({self.low:.1f} to {self.high:.1f})"


def percent(flags: Iterable[bool]) -> float | None:
    """The share of true flags, to one decimal; None where there are no flags."""
    counted = list(flags)
    return round(100 * sum(map(bool, counted)) / len(counted), 1) if counted else None


def proportion_interval(successes: int, total: int) -> Estimate:
    """A share with Wilson's interval, which stays sensible near 0 and 100 and for small totals."""
    interval = stats.binomtest(successes, total).proportion_ci(method="wilson")
    return Estimate(100 * successes / total, 100 * float(interval.low), 100 * float(interval.high))


def mean_interval(values: Sequence[float]) -> Estimate:
    """A mean with Student's interval, in the values' own unit. It needs two values or more."""
    mean = float(np.mean(values))
    margin = float(stats.sem(values) * stats.t.ppf(0.975, len(values) - 1))
    return Estimate(mean, mean - margin, mean + margin)


def gain_interval(before: NDArray[np.bool_], after: NDArray[np.bool_]) -> Estimate:
    """The gain in accuracy between paired runs, given which test rows each got right: (seeds, rows), both >= 2.

    Other seeds and other test rows would each move the gain, so the interval adds the two variances, with
    Satterthwaite's degrees of freedom. Noise that belongs to one seed on one row is in both: the interval errs wide.
    """
    gains = 100 * (after.astype(float) - before.astype(float))
    parts = [(float(stats.sem(means)) ** 2, len(means) - 1) for means in (gains.mean(axis=1), gains.mean(axis=0))]
    gain, variance = float(gains.mean()), sum(part for part, _ in parts)
    if variance == 0:
        return Estimate(gain, gain, gain)
    freedom = variance**2 / sum(part**2 / degrees for part, degrees in parts)
    margin = math.sqrt(variance) * float(stats.t.ppf(0.975, freedom))
    return Estimate(gain, max(gain - margin, -100.0), min(gain + margin, 100.0))
