import numpy as np
import pytest

from nligen.evaluation.intervals import gain_interval, mean_interval, percent, proportion_interval


@pytest.mark.parametrize(
    ("successes", "total", "low", "high"), [(50, 100, 40.4, 59.6), (0, 10, 0, 27.8), (10, 10, 72.2, 100)]
)
def test_a_share_has_wilsons_interval(successes, total, low, high):
    share = proportion_interval(successes, total)
    assert (share.value, share.low, share.high) == pytest.approx((100 * successes / total, low, high), abs=0.05)


def test_a_mean_has_students_interval():
    assert str(mean_interval([1, 2, 3])) == "2.0 (-0.5 to 4.5)"


def test_a_share_of_nothing_is_not_zero():
    assert (percent([]), percent([False]), percent([True, False, False])) == (None, 0, 33.3)


@pytest.mark.parametrize(("seed_spread", "row_spread"), [(0.05, 0.0), (0.0, 0.4)])
def test_the_gain_interval_covers_the_truth_whether_seeds_or_rows_bring_the_noise(seed_spread, row_spread):
    draw = np.random.default_rng(0)

    def marks(accuracy):
        chances = accuracy + draw.normal(0, seed_spread, (3, 1)) + draw.uniform(-row_spread, row_spread, 500)
        return draw.random((3, 500)) < chances

    gains = [gain_interval(marks(0.45), marks(0.55)) for _ in range(200)]
    assert np.mean([gain.low <= 10 <= gain.high for gain in gains]) >= 0.92
    assert np.median([gain.high - gain.low for gain in gains]) < 40


def test_seeds_that_agree_on_a_few_rows_prove_nothing():
    before, after = np.zeros((2, 3, 100), dtype=bool)
    after[:, :2] = True
    gain = gain_interval(before, after)
    assert gain.low < 0 < gain.value
