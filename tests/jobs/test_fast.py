import json
from pathlib import Path

import pytest

import nligen
from nligen.judging import fast
from nligen.kernels import has_int8_kernel
from nligen.rows import SCORES

pytestmark = pytest.mark.skipif(not has_int8_kernel(), reason="needs an x86 CPU")


@pytest.fixture(autouse=True)
def _short_trial(monkeypatch):
    """The whole trial is run in tests/judging."""
    monkeypatch.setattr(fast, "FITTING", fast.FITTING[:3])
    monkeypatch.setattr(fast, "TRYING", fast.TRYING[:4])


def recorded(manifest):
    """Whether --fast was asked for, and what ran."""
    content = json.loads(Path(manifest).read_text())
    return content["settings"]["fast"], content["precision"]


def test_a_resumed_fast_job_has_an_unbroken_ones_bytes_and_goes_on_only_with_the_flag(files, cli):
    files.jsonl(files.pairs)
    command = ("filter", "in.jsonl", "--shard-size", 3)
    assert cli(*command, "--fast", "-o", "whole/out.jsonl").code == 0
    assert recorded("whole/out.jsonl.manifest.json") == (True, ["judge: int8"])

    def stop_after_a_shard(progress):
        if progress.done >= 3:
            raise KeyboardInterrupt

    options = {"judge": "minilm", "shard_size": 3, "device": "cpu", "threads": 1, "on_progress": stop_after_a_shard}
    with pytest.raises(KeyboardInterrupt):
        nligen.filter("in.jsonl", "broken/out.jsonl", fast=True, **options)
    assert cli(*command, "-o", "broken/out.jsonl").refused("--fast was True")
    assert "1 of 2 shards are done" in cli(*command, "--fast", "-o", "broken/out.jsonl").err
    assert files.snapshot("broken") == files.snapshot("whole")


def test_a_later_job_does_not_take_int8_scores_for_exact_ones(files, cli):
    files.jsonl(files.pairs)
    for source, output, *flags in [("in", "fast", "--fast"), ("fast", "again"), ("in", "exact")]:
        assert cli("filter", f"{source}.jsonl", "-o", f"{output}.jsonl", "--min-prob", 0, *flags).code == 0
    rough, again, exact = (files.read(f"{name}.jsonl") for name in ("fast", "again", "exact"))
    assert {row["judge"] for row in rough} == {f"{exact[0]['judge']}+int8"}
    rough, again, exact = ([row[name] for row in rows for name in SCORES] for rows in (rough, again, exact))
    assert rough != exact == again


@pytest.mark.parametrize("label", ["entailment", "not_entailment"])
def test_a_row_at_the_threshold_is_judged_by_its_exact_score(files, cli, label):
    files.jsonl([("A musician is on a stage.", "A man is on a stage.", label)])
    assert cli("filter", "in.jsonl", "-o", "exact.jsonl", "--min-prob", 0).code == 0
    [exact] = files.read("exact.jsonl")
    chance = exact["p_entailment"] if label == "entailment" else exact["p_neutral"] + exact["p_contradiction"]
    assert cli("filter", "in.jsonl", "-o", "fast.jsonl", "--min-prob", chance, "--fast").code == 0
    assert files.read("fast.jsonl") == [exact | {"judge": f"{exact['judge']}+int8"}]


def test_a_judge_that_fails_its_check_runs_exactly_and_says_so(files, cli, monkeypatch):
    monkeypatch.setattr("nligen.judging.int8._WEIGHT_STEPS", 1)
    files.jsonl(files.pairs)
    assert cli("filter", "in.jsonl", "-o", "exact.jsonl").code == 0
    outcome = cli("filter", "in.jsonl", "-o", "fast.jsonl", "--fast")
    assert "without --fast: int8 moved its log-odds" in outcome.err
    assert recorded("fast.jsonl.manifest.json") == (True, ["judge: fp32"])
    assert files.read("fast.jsonl") == files.read("exact.jsonl")


def test_a_recipe_and_the_other_commands_take_it(files, cli):
    files.hypotheses(1)
    files.lines(["fast: true", "max_attempts: 1", "min_prob: 0", "allow: off_topic"], "quick.yaml")
    assert cli("augment", "in.txt", "-o", "set", "--recipe", "quick.yaml").code == 0
    assert recorded("set/manifest.json") == (True, ["generator: fp32", "judge: int8"])  # an LSTM has no int8 form

    assert cli("generate", "in.txt", "-o", "premises.jsonl", "--fast").code == 0
    assert recorded("premises.jsonl.manifest.json") == (True, ["generator: fp32"])

    files.jsonl(files.pairs[:2])
    outcome = cli("mi", "in.jsonl", "-o", "mi.jsonl", "--judge", "minilm", "--device", "cpu", "--fast", "--json")
    assert "fast:yes" in json.loads(outcome.out)["signature"]
    assert recorded("mi.jsonl.manifest.json") == (True, ["judge: int8"])
    assert [row["verdict"] for row in files.read("mi.jsonl")] == ["forward_only"] * 2
