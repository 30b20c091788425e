import json
from pathlib import Path

import pytest

from nligen.judging.catalog import judge_identity
from nligen.judging.judge import Judge

FILTER = ("filter", "in.jsonl", "-o", "kept.jsonl", "--rejects", "rejects.jsonl", "--json")


@pytest.fixture
def scored_pairs(monkeypatch):
    """Every pair that reaches the real judge after it is loaded."""
    pairs, load = [], Judge.load

    def watched_load(*arguments):
        judge = load(*arguments)
        score = judge.score
        judge.score = lambda batch: pairs.extend(batch) or score(batch)
        return judge

    monkeypatch.setattr(Judge, "load", watched_load)
    return pairs


def test_cheap_checks_come_first_and_every_row_gets_its_reason(files, cli, scored_pairs):
    bad = {
        "copy": ("the dog is asleep", "A dog is asleep.", "entailment"),
        "off_topic": ("A man is surfing.", "The basic plan includes 5 GB.", "contradiction"),
        "repetition": ("A dog dog dog dog is asleep.", "A dog is asleep.", "entailment"),
        "empty": ("...", "A dog is asleep.", "neutral"),
        "duplicate": ("a spaniel  is asleep", "A dog is asleep.", "entailment"),  # in another shard than its first
        "wrong_label": ("The shop is open.", "The shop is closed.", "entailment"),
        "too_long": (" ".join(f"x{n}" for n in range(500)), "There are numbers.", "entailment"),
    }
    files.jsonl([*files.pairs, *bad.values(), ("A cat sits.", "A cat rests.", "-1")])
    outcome = cli(*FILTER, "--shard-size", 4, "--min-prob", 0.5)
    kept = files.read("kept.jsonl")
    assert [(row["premise"], row["hypothesis"], row["label"]) for row in kept] == files.pairs
    assert {row["reason"]: row["premise"] for row in files.read("rejects.jsonl")} == {r: p[0] for r, p in bad.items()}
    assert len(scored_pairs) == len(files.pairs) + 2
    for row in kept:
        assert (row["origin"], row["judge"]) == ("original", judge_identity("minilm"))
        assert row["p_entailment"] + row["p_neutral"] + row["p_contradiction"] == pytest.approx(1, abs=1e-5)
    assert outcome.counts == {
        "input": {"total": 14, "used": 13, "unlabelled": 1},
        "candidates": {"total": 13, "kept": 6, **dict.fromkeys(bad, 1)},
        "written": {"total": 13, "kept": 6, "rejected": 7},
    }
    assert cli("verify", "kept.jsonl").code == 0

    allowed = cli(*FILTER, "--overwrite", "--min-prob", 0.5, "--allow", "duplicate", "--allow", "copy")
    assert allowed.counts["candidates"]["kept"] == 8
    assert len({row["id"] for row in files.read("kept.jsonl")}) == 8


@pytest.mark.parametrize("suffix", ["jsonl", "csv"])
def test_a_new_threshold_loads_no_model(files, cli, monkeypatch, suffix):
    files.jsonl(files.pairs)
    scored = [json.loads(line) for line in cli("filter", "in.jsonl", "--min-prob", 0).out.splitlines()]
    assert cli("filter", "in.jsonl", "--min-prob", 0, "-o", f"scored.{suffix}").code == 0
    monkeypatch.delattr(Judge, "load")
    chances = sorted(row[f"p_{row['label']}"] for row in scored)
    command = ("filter", f"scored.{suffix}", "--min-prob", chances[1], "--max-prob", chances[-2])
    outcome = cli(*command, "--rejects", "rejects.jsonl")
    kept = [json.loads(line) for line in outcome.out.splitlines()]
    assert kept == [row for row in scored if row[f"p_{row['label']}"] in chances[1:-1]]
    assert sorted(row["reason"] for row in files.read("rejects.jsonl")) == ["high_prob", "low_prob"]


def test_an_edited_row_and_another_judges_row_are_scored_again(files, cli, scored_pairs):
    files.jsonl(files.pairs)
    assert cli("filter", "in.jsonl", "--min-prob", 0, "-o", "scored.jsonl").code == 0
    rows = files.read("scored.jsonl")
    rows[0]["premise"] = "A spaniel is wide awake."
    rows[1]["judge"] = "another@1"
    files.jsonl(rows)
    scored_pairs.clear()
    assert cli(*FILTER, "--min-prob", 0.5).code == 0
    assert sorted(scored_pairs) == sorted((row["premise"], row["hypothesis"]) for row in rows[:2])
    assert [row["premise"] for row in files.read("rejects.jsonl")] == ["A spaniel is wide awake."]


def test_a_file_of_hypotheses_is_refused_for_its_missing_premises(files, cli):
    assert cli("filter", files.hypotheses(2)).refused("no premises", "nligen generate")
    assert cli("filter", files.jsonl([{"id": 1, "claim": "A dog runs."}])).refused("--premise-column")


def test_mutual_cleans_unlabelled_pairs(files, cli, scored_pairs):
    paraphrase = ("A man is sleeping on a sofa.", "A man is asleep on a couch.")
    one_way, neither = ("A spaniel is asleep.", "An animal is asleep."), ("The shop is open.", "The shop is closed.")
    files.jsonl([{"sentence1": a, "sentence2": b} for a, b in (paraphrase, one_way, neither, paraphrase[::-1])])
    assert cli(*FILTER).refused("label")
    assert cli(*FILTER, "--mutual").code == 0
    (kept,), rejects = files.read("kept.jsonl"), files.read("rejects.jsonl")
    assert (kept["premise"], kept["label"]) == (paraphrase[0], "entailment")
    assert min(kept["p_entailment"], kept["reverse_p_entailment"]) >= 0.8
    assert [row["reason"] for row in rejects] == ["one_way", "wrong_label", "duplicate"]
    assert sorted(scored_pairs) == sorted([paraphrase, paraphrase[::-1], one_way, one_way[::-1], neither])


def test_mutual_keeps_no_other_label_and_a_run_that_keeps_nothing_fails(files, cli):
    files.jsonl([pair for pair in files.pairs if pair[2] != "entailment"])
    outcome = cli(*FILTER, "--mutual")
    assert outcome.code == 1
    assert outcome.counts["candidates"] == {"total": 3, "other_label": 3}


def test_not_entailment_stays_itself_and_means_either_other_label(files, cli):
    files.jsonl([(premise, hypothesis, "not_entailment") for premise, hypothesis, _ in files.pairs])
    assert cli(*FILTER).code == 0
    assert [(row["source_row"], row["label"]) for row in files.read("kept.jsonl")] == [
        (number, "not_entailment") for number in (3, 4, 5)
    ]


def test_held_out_pairs_reach_neither_file(files, cli):
    files.jsonl(files.pairs)
    files.jsonl([("A dog is asleep.", "The shop is open.", 0)], "test.jsonl")  # each on the other side
    assert cli(*FILTER, "--exclude", "test.jsonl").counts["input"] == {"total": 6, "used": 4, "excluded": 2}
    written = Path("kept.jsonl").read_text() + Path("rejects.jsonl").read_text()
    assert "asleep" not in written
    assert "shop" not in written
