import runpy
from pathlib import Path

import pytest
import torch

BENCHMARKS = Path(__file__).parents[2] / "benchmarks"
TINY = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}
ON_A_GPU = pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU"))


@pytest.mark.parametrize("device", ["cpu", ON_A_GPU])
def test_the_peers_are_given_the_same_judge_with_no_download(device, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(BENCHMARKS)
    benchmark = runpy.run_path(str(BENCHMARKS / "judging.py"))
    judge = benchmark["random_judge"](tmp_path, torch.device(device), TINY | {"initializer_range": 0.3})
    pairs = benchmark["made_up_pairs"](40)
    lengths = judge.encoder.run(pairs, lambda inputs: inputs["attention_mask"].sum(1).tolist())
    assert 25 < sum(lengths) / len(lengths) < 33
    result = benchmark["compare"](judge, benchmark["peers"](tmp_path, judge, [4, 16]), pairs, "wall")
    assert {"exact/pipeline", "exact/cross_encoder"} <= result["ratios"].keys()
    for peer in ("pipeline", "cross_encoder_4"):
        assert result["agreement_with_exact"][peer]["largest_difference"] < (0.1 if judge.bf16 else 1e-4)
