import numpy as np
import pytest

from nligen.evaluation.mi_report import compare
from nligen.evaluation.mi_table import asymmetry_interval, summarise, table_cells
from nligen.judging.mutual import VERDICTS


@pytest.mark.parametrize(("forward_only", "backward_only", "total"), [(0.25, 0.1, 200), (0.1, 0.02, 60)])
def test_the_asymmetry_interval_holds_the_truth_about_95_times_in_100(forward_only, backward_only, total):
    shares = [forward_only, backward_only, 1 - forward_only - backward_only]
    samples = np.random.default_rng(0).multinomial(total, shares, 2000)
    intervals = [asymmetry_interval(forward, backward, total) for forward, backward, _ in samples]
    truth = 100 * (forward_only - backward_only)
    assert 0.93 < np.mean([each.low <= truth <= each.high for each in intervals]) < 0.98


def test_the_paired_test_counts_only_lines_where_the_systems_differ():
    lines = [("neither", "mutual")] * 9 + [("mutual", "forward_only")] + [("mutual", "mutual")] * 50
    lines += [("too_long", "mutual")] * 5
    rows = [{"premise": "a", "hypothesis": "a", "verdict": verdict} for line in lines for verdict in line]
    result = summarise(rows, "", systems=["old", "new"])
    assert result.groups["new"].p_value == pytest.approx(2 * (1 + 10) / 2**10)


def test_a_group_with_nothing_judged_has_no_figures():
    result = summarise([{"verdict": "too_long", "kind": None}, {"verdict": "mutual", "kind": 1.0}], "", by="kind")
    assert (result.pairs, result.mutual, result.groups["(empty)"].mutual) == (1, 100, None)
    assert table_cells(result)[1][0][:3] == ["(empty)", "0", "-"]


def test_bins_and_disagreements():
    scores = np.append(np.arange(200.0), np.nan)
    mutual, neither = VERDICTS.index("mutual"), VERDICTS.index("neither")
    verdicts = np.where(scores < 100, neither, mutual).astype(np.int8)
    verdicts[[3, 9, 10]], verdicts[[189, 190, 199]] = mutual, neither
    found = compare(scores, verdicts)
    assert [sum(counts) for counts in found.bins] == [2] * 100
    assert found.bins[1] == [1, 0, 0, 1]
    assert found.mutual_but_low.listed == [(3, 3), (9, 9)]
    assert found.high_but_not_mutual.listed == [(199, 199), (190, 190)]


def test_equal_scores_disagree_with_nothing():
    found = compare(np.full(4, 100.0), np.arange(4, dtype=np.int8))
    assert (found.mutual_but_low.count, found.high_but_not_mutual.count, np.sum(found.bins)) == (0, 0, 4)
