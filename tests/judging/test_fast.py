import itertools

import pytest
import torch

from nligen.judging.fast import FastJudge, Int8Refused
from nligen.judging.int8 import FittedInt8Linear
from nligen.judging.judge import Judge
from nligen.kernels import has_int8_kernel

pytestmark = pytest.mark.skipif(not has_int8_kernel(), reason="needs an x86 CPU")

SENTENCES = [
    "A man is playing a guitar.",
    "A musician is on a stage.",
    "Someone is outside.",
    "A young man is singing.",
    "Nobody is making a sound.",
]
PAIRS = list(itertools.permutations(SENTENCES, 2))


@pytest.fixture(scope="module")
def fast(minilm):
    return FastJudge(minilm)


@pytest.fixture(scope="module")
def exact(minilm):
    return torch.tensor(minilm.score(PAIRS))


def test_int8_moves_the_scores_but_no_verdict(exact, fast, minilm):
    scores = torch.tensor(fast.score(PAIRS, [0.8]))
    assert 1e-3 < (scores - exact).abs().max() < 0.15
    assert torch.equal(scores.argmax(1), exact.argmax(1))
    assert torch.equal(scores >= 0.8, exact >= 0.8)
    torch.testing.assert_close(torch.tensor(minilm.score(PAIRS[:2])), exact[:2], atol=1e-5, rtol=0)


def test_the_twin_is_fitted_alike_from_packed_and_plain_products(monkeypatch):
    def twin_scores(packed):
        monkeypatch.setattr("nligen.judging.layers.packing_helps_many_rows", lambda: packed)
        judge = FastJudge(Judge.load("minilm", torch.device("cpu")))
        assert sum(isinstance(part, FittedInt8Linear) for part in judge._twin.modules()) == 4 * 5  # not the last layer
        return torch.tensor(judge.score(PAIRS))

    torch.testing.assert_close(twin_scores(packed=True), twin_scores(packed=False), atol=0.15, rtol=0)


def test_a_pair_near_a_threshold_is_scored_exactly(exact, fast):
    rough = torch.tensor(fast.score(PAIRS))
    row, label = divmod(int((rough - exact).abs().argmax()), 3)
    between = float(rough[row, label] + exact[row, label]) / 2  # int8 alone would be on the wrong side of it
    [scores] = fast.score([PAIRS[row]], [between])
    assert scores == pytest.approx(exact[row].tolist(), abs=1e-5)


def test_a_close_call_between_two_labels_is_scored_exactly(exact, fast, monkeypatch):
    best, second = exact.log().topk(2).values.T
    gaps = best - second
    monkeypatch.setattr(fast, "margin", float(gaps.median()))
    is_exact = (torch.tensor(fast.score(PAIRS)).log() - exact.log()).abs().amax(1) < 1e-4
    assert is_exact[gaps.argmin()]
    assert not is_exact[gaps.argmax()]


def test_a_pair_that_is_too_long_has_no_score(fast):
    assert [scores is None for scores in fast.score([("word " * 600, "Words."), PAIRS[0]], [0.8])] == [True, False]


def test_outlier_channels_cost_no_accuracy():
    torch.manual_seed(0)
    weight, bias, inputs = torch.randn(32, 128), torch.randn(32), torch.randn(300, 128)
    inputs[:, :3] *= 200
    inputs[:, 50] += 500
    inputs[-1] = inputs[:200].mean(0)  # nothing is left of this row once it is centred
    errors = FittedInt8Linear(weight, bias, inputs[:200])(inputs[200:]) - (inputs[200:] @ weight.T + bias)
    assert errors.abs().max() < 0.1 * 128**0.5  # a tenth of what the ordinary channels add up to


def test_a_machine_without_the_kernel_is_refused(minilm, monkeypatch):
    monkeypatch.setattr("nligen.judging.fast.has_int8_kernel", lambda: False)
    with pytest.raises(Int8Refused, match="x86"):
        FastJudge(minilm)


def test_another_architecture_is_refused(save_judge, monkeypatch):
    monkeypatch.setattr("nligen.judging.classifier._FIRST_TOKEN_HEADS", ())
    with pytest.raises(Int8Refused, match="no int8 form of a roberta"):
        FastJudge(Judge.load(save_judge(), torch.device("cpu")))
