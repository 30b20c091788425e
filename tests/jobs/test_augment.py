import json
import shutil
import socket
from collections import Counter, defaultdict
from pathlib import Path

import datasets
import pytest
from markdown_it import MarkdownIt

import nligen
from nligen.jobs import dataset_output
from nligen.judging.catalog import judge_identity
from nligen.judging.checks import duplicate_key, failed_check
from nligen.labels import LABELS
from nligen.models.folder import locate_model
from nligen.models.generator import Draft, Generator

LENIENT = ("--min-prob", 0, "--allow", "off_topic", "--max-negating", 1, "--max-quoting", 1, "--max-near-copies", 1)


@pytest.fixture
def no_network(monkeypatch):
    """Refuses every connection before it is made, and lists the attempts."""
    judge_identity("minilm")  # downloads it on a fresh machine
    attempts = []

    def refuse(*arguments, **_):
        attempts.append(arguments)
        raise OSError("no network")

    monkeypatch.setattr(datasets.config, "HF_UPDATE_DOWNLOAD_COUNTS", False)
    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    monkeypatch.setattr(socket.socket, "connect", refuse)
    return attempts


@pytest.fixture
def writes(monkeypatch):
    """Makes the generator write `premise_for(request)`, for cases that the real one meets only by chance."""

    def script(premise_for):
        monkeypatch.setattr(
            Generator, "generate", lambda _, requests, *__: [Draft(premise_for(r), True) for r in requests]
        )

    return script


def test_the_judge_takes_the_place_of_a_models_redraws(files, cli):
    shutil.copytree(locate_model("caae-snli").path, "doubting")
    config = json.loads(Path("doubting/config.json").read_text())
    config["decoding"] |= {"redraws": 3, "min_confidence": 0.99}
    Path("doubting/config.json").write_text(json.dumps(config))
    files.hypotheses(4)
    cli("generate", "in.txt", "-o", "plain.jsonl")
    cli("generate", "in.txt", "-o", "redrawn.jsonl", "--model", "./doubting")
    cli("augment", "in.txt", "-o", "set", "--model", "./doubting", "--max-attempts", 1, *LENIENT)
    candidates = sorted(row["premise"] for row in files.read("set/data") + files.read("set/rejected"))
    plain, redrawn = (sorted(row["premise"] for row in files.read(name)) for name in ("plain.jsonl", "redrawn.jsonl"))
    assert candidates == plain != redrawn
    assert json.loads(Path("set/manifest.json").read_text())["settings"]["redraws"] == 0


def test_end_to_end_from_a_text_file_to_a_dataset(files, cli, no_network):
    files.hypotheses(12)
    outcome = cli("augment", "in.txt", "-o", "set", "--recipe", "demo", "--shard-size", 8)
    assert outcome.code == 0, outcome.err
    assert no_network == []
    assert sorted(files.snapshot("set")) == [
        *("README.md", "data", "data/part-00000.parquet", "manifest.json"),
        *("rejected", "rejected/part-00000.parquet", "report.html"),
    ]
    assert cli("verify", "set").code == 0

    (split,) = (loaded := datasets.load_dataset("set", cache_dir="cache")).keys()
    assert split == "train"
    assert loaded[split].features["label"] == datasets.ClassLabel(names=list(LABELS))
    kept, rejected = [row | {"label": LABELS[row["label"]]} for row in loaded[split]], files.read("set/rejected")
    assert len(kept) >= 24
    assert {row["label"] for row in kept} == set(LABELS)
    assert len({(row["hypothesis"], row["label"]) for row in kept}) == len(kept)
    assert len({row["id"] for row in kept + rejected}) == len(kept + rejected)
    for row in kept:
        assert row[f"p_{row['label']}"] >= 0.8
        assert failed_check(row["premise"], row["hypothesis"], row["label"], finished=row["finished"]) is None
    assert kept[0]["premise"] in outcome.out

    counts = json.loads(Path("set/manifest.json").read_text())["counts"]
    assert counts["candidates"] == {
        "total": len(kept + rejected),
        "kept": len(kept),
        **Counter(row["reason"] for row in rejected),
    }
    for label in LABELS:
        assert counts["filled"][label] == sum(row["label"] == label for row in kept) == 12 - counts["short"][label]
    card = Path("set/README.md").read_text()
    assert "probability of at least 0.8." in card
    assert all(fact in card for fact in ("generated and model-labelled", kept[0]["generator"], kept[0]["judge"]))


def test_a_labelled_set_keeps_its_rows_and_gains_the_labels_it_lacks(files, cli, no_network, monkeypatch):
    monkeypatch.setattr(dataset_output, "PART_ROWS", 3)
    full = [(f"Premise {label}.", "A bird sings.", label) for label in LABELS]
    swims = [
        ("A man does laps.", "A man is swimming.", "entailment"),
        ("A man is wet.", "a man is swimming", "neutral"),
    ]
    rows = [*full, swims[0], ("A woman waves.", "A woman is riding a bike.", "-"), swims[1]]
    files.jsonl([dict(zip(("premise", "hypothesis", "label"), row, strict=True), genre=["photo"]) for row in rows])
    outcome = cli("augment", "in.jsonl", "-o", "set", "--shard-size", 1, *LENIENT, "--json")
    kept = files.read("set/data")
    originals = [row for row in kept if row["origin"] == "original"]
    assert [(row["premise"], row["hypothesis"], row["label"]) for row in originals] == full + swims
    assert all(row["p_entailment"] is row["generator"] is None for row in originals)
    assert [(row["source_row"], row["label"]) for row in kept if row["origin"] == "generated"] == [
        (4, "contradiction"),
        *((5, label) for label in LABELS),
    ]
    assert outcome.counts["input"] == {"total": 6, "pair": 5, "unlabelled_pair": 1}
    assert outcome.counts["given"] == {"total": 5, "kept": 5}

    # The first file holds no score at all, and still has the others' schema.
    assert len(list(Path("set/data").iterdir())) == 3
    loaded = datasets.load_dataset("set", cache_dir="cache")["train"]
    assert loaded.features["p_neutral"].dtype == "float64"
    assert list(loaded["genre"]) == [["photo"]] * 9

    # A dataset is an input like any other: its rows keep their provenance and count towards --keep.
    assert cli("augment", "set", "-o", "more", "--keep", 2, "--label", "contradiction", *LENIENT).code == 0
    more = files.read("more/data")
    assert [row for row in more if row in kept] == kept
    assert len({row["id"] for row in more}) == len(more) == len(kept) + 3


def test_integer_labels_are_not_guessed(files, cli):
    files.jsonl([("A man does laps.", "A man is swimming.", 0)])
    assert cli("augment", "in.jsonl", "-o", "set").refused("--label-map snli")


def test_a_hopeless_hypothesis_stops_at_the_limit_and_the_run_fails(files, cli, writes):
    writes(lambda request: "Yes!")
    outcome = cli("augment", files.lines(["Yes."]), "-o", "set", "--keep", 5, "--max-attempts", 3, "--json")
    assert outcome.code == 1
    assert "No new premise was kept" in outcome.err
    assert outcome.counts["candidates"] == {"total": 45, "kept": 0, "copy": 45}
    assert outcome.counts["short"] == {"total": 15, **dict.fromkeys(LABELS, 5)}
    assert cli("verify", "set").code == 0


def test_held_out_sentences_are_in_no_file(files, cli):
    files.hypotheses(3)
    assert cli("augment", "in.txt", "-o", "first", *LENIENT).code == 0
    hypotheses = Path("in.txt").read_text().splitlines()
    first_draws = [row for row in files.read("first/data") if row["sample"] == 0]  # every run draws these
    premise = next(row["premise"] for row in first_draws if row["hypothesis"] != hypotheses[0])
    files.jsonl([(hypotheses[0].lower(), premise, "neutral")], "test.jsonl")
    outcome = cli("augment", "in.txt", "-o", "set", *LENIENT, "--exclude", "test.jsonl", "--json")
    assert outcome.counts["input"]["excluded"] == 1
    assert outcome.counts["candidates"]["excluded"] >= 1
    rows = files.read("set/data") + files.read("set/rejected")
    written = {duplicate_key(row[side]) for row in rows for side in ("premise", "hypothesis")}
    assert written.isdisjoint(map(duplicate_key, (premise, hypotheses[0])))


def test_paraphrases_hold_both_ways(files, cli, writes):
    tries = [
        "A man is asleep on the couch!",
        "A tall old man is asleep on a red couch.",
        "A man is sleeping on a sofa.",
    ]
    writes(lambda request: tries[request.sample])
    assert cli("augment", files.lines(["A man is asleep on a couch."]), "-o", "set", "--label", "paraphrase").code == 0
    (kept,) = files.read("set/data")
    assert (kept["premise"], kept["label"]) == (tries[2], "entailment")
    assert min(kept["p_entailment"], kept["reverse_p_entailment"]) >= 0.8
    assert [row["reason"] for row in files.read("set/rejected")] == ["copy", "one_way"]


def test_complete_drops_hypotheses_that_debiasing_or_the_generator_left_short(files, cli, writes):
    def premise_for(request):
        number = int(request.hypothesis.split()[1])
        if number == 1 and request.label == "neutral":
            return request.hypothesis
        giveaway = "sadly" if request.label == "contradiction" and number % 2 else "today"
        return f"Bus {number} stopped {giveaway} at gate {number}{LABELS.index(request.label)}."

    writes(premise_for)
    files.jsonl(
        [("Bus 1 went.", "Bus 1 left.", "entailment"), *({"hypothesis": f"Bus {n} left."} for n in range(2, 41))]
    )
    outcome = cli("augment", "in.jsonl", "-o", "set", *LENIENT, "--debias", "--complete", "--shard-size", 16, "--json")
    kept, rejected = files.read("set/data"), files.read("set/rejected")
    labels = defaultdict(list)
    for row in kept:
        labels[row["hypothesis"]].append(row["label"])
    assert set(map(tuple, labels.values())) == {LABELS}
    biased = [row for row in rejected if row["reason"] == "biased"]
    assert biased
    assert all("sadly" in row["premise"] for row in biased)
    assert len(labels) == 40 - 1 - len(biased)
    assert outcome.counts["given"] == {"total": 1, "incomplete": 1}
    assert outcome.counts["filled"]["total"] == outcome.counts["written"]["kept"] == len(kept)


def test_users_text_stays_text_in_the_card_and_the_terminal(files, cli, writes):
    hypothesis = "<script>x()</script> [bold]a[/bold] {x} \x1b[2J | ![i](a.png) *b* `c` &amp; _d_ runs."
    writes(lambda request: f"{request.hypothesis} It is {request.label} and so on.")
    outcome = cli("augment", files.lines([hypothesis], "<b>in.txt"), "-o", "set", *LENIENT)
    assert files.read("set/data")[0]["hypothesis"] == hypothesis
    assert "\x1b" not in outcome.out + outcome.err
    assert hypothesis.replace("\x1b", "\\x1b") in outcome.out
    blocks = MarkdownIt("commonmark").enable("table").parse(Path("set/README.md").read_text())
    shown = [[(part.type, part.content) for part in block.children] for block in blocks if block.children]
    assert [("text", hypothesis.replace("\x1b", " "))] in shown
    assert [("text", "NLI premises for <b>in.txt")] in shown


def test_a_dry_run_estimates_and_writes_nothing(files, cli):
    files.hypotheses(40)
    before = files.snapshot()
    command = ("augment", "in.txt", "-o", "set", "--dry-run", "--label", "neutral", "--shard-size", 7, *LENIENT)
    estimate = json.loads(cli(*command, "--json").out)
    assert (estimate["hypotheses"], estimate["tried"], estimate["counts"]["wanted"]["total"]) == (40, 8, 40)
    assert estimate["premises"] == 5 * len(estimate["samples"]) > 0
    shown = cli(*command).out
    assert estimate["read_as"] in shown
    assert estimate["samples"][0]["premise"] in shown
    assert files.snapshot() == before


def test_flags_win_over_a_recipe_and_progress_moves_within_a_shard(files):
    files.hypotheses(2)
    files.lines(
        ["extends: demo", "model: caae-snli", "judge: minilm", "label: neutral", "keep: 3", "seed: 4"], "r.yaml"
    )
    heard = []
    summary = nligen.augment("in.txt", "set", recipe="r.yaml", keep=2, on_progress=heard.append)
    assert summary.counts["wanted"] == {"total": 4, "neutral": 4}
    assert json.loads(Path("set/manifest.json").read_text())["settings"]["seed"] == 4
    assert {progress.detail.split(" ")[0] for progress in heard} >= {"writing", "judging"}
    shares = [progress.done for progress in heard if progress.total]
    assert shares == sorted(shares)
    assert shares[-1] == 2


def test_a_judge_that_is_not_cached_is_named_in_one_line(files, cli, no_network, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    outcome = cli("augment", files.hypotheses(1), "-o", "set", "--judge", "nobody/no-such-judge")
    assert outcome.code != 0
    (line,) = outcome.err.splitlines()
    assert "nobody/no-such-judge" in line
    assert not Path("set").exists()
