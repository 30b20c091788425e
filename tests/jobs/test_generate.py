import json
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
import torch

from nligen.judging.checks import duplicate_key, is_copy
from nligen.labels import LABELS
from nligen.models import generator, t5
from nligen.models.caae import CAAE
from nligen.models.config import Architecture, Decoding, ModelConfig
from nligen.models.folder import locate_model
from nligen.models.weights import backbone_tokenizer, save_model


def test_every_row_says_where_it_came_from(files, cli):
    rows = [
        {"id": "007", "claim": "A man is riding a bike.", "topic": "sport", "seed": "mine", "input_seed": 1},
        {"id": "008", "claim": "The tank holds 10² litres\u2028in 東京.", "topic": None, "seed": "", "input_seed": 2},
    ]
    assert cli("generate", files.jsonl(rows), "-n", 2, "--seed", 3, "-o", "out.jsonl").code == 0
    written = files.read("out.jsonl")
    assert [(row["source_row"], row["label"], row["sample"]) for row in written] == [
        (number, label, sample) for number in (1, 2) for label in LABELS for sample in (0, 1)
    ]
    assert len({row["id"] for row in written}) == 12
    for row in written:
        given = rows[row["source_row"] - 1]
        assert (row["hypothesis"], row["source_id"], row["topic"]) == (given["claim"], given["id"], given["topic"])
        assert (row["seed"], row["input_input_seed"], row["input_seed"]) == (3, given["seed"], given["input_seed"])
        assert (row["origin"], row["generator"]) == ("generated", locate_model("caae-snli").identity)


def test_the_seed_alone_decides_the_rows(files, cli):
    files.hypotheses(5)
    command = ("generate", "in.txt", "--temperature", 1)
    assert cli(*command, "-o", "out.jsonl").code == 0
    assert cli(*command).out == Path("out.jsonl").read_text(encoding="utf-8")
    assert cli(*command, "--shard-size", 2, "-o", "cut.jsonl").code == 0
    assert cli(*command, "--seed", 1, "-o", "other.jsonl").code == 0
    first, cut, other = ([row["premise"] for row in files.read(f"{name}.jsonl")] for name in ("out", "cut", "other"))
    assert first == cut
    assert first != other


def test_repeats_are_worked_once_and_every_input_row_is_counted(files, cli):
    sentences = ["Refunds take 14 days.", "refunds  take 14 days", "Refunds do not take 14 days.", None]
    sentences += ["Refunds take 1.4 days.", "word " * 400_000, "A long dog runs and " * 80, "A cat is asleep."]
    files.jsonl([{"hypothesis": sentence} for sentence in sentences])
    files.lines(["a cat is asleep"], "held.txt")
    outcome = cli("generate", "in.jsonl", "--label", "neutral", "--exclude", "held.txt", "-o", "out.jsonl", "--json")
    assert [row["source_row"] for row in files.read("out.jsonl")] == [1, 3, 5]
    assert outcome.counts["input"] == {"total": 8, "used": 4, "repeated": 1, "empty": 1, "too_long": 1, "excluded": 1}
    assert outcome.counts["hypotheses"] == {"total": 4, "worked": 3, "too_long": 1}
    assert json.loads(outcome.out)["set_aside"] == {"empty": [4], "too_long": [6, 7], "excluded": [8]}


def test_gold_takes_each_rows_own_label(files, cli):
    hypothesis = "A man is swimming."
    rows = [("One.", hypothesis, "neutral"), ("Two.", hypothesis, "contradiction"), ("Three.", hypothesis, "neutral")]
    files.jsonl([*rows, ("Four.", "A dog barks.", "-")])
    outcome = cli("generate", "in.jsonl", "--label", "gold", "-o", "out.jsonl", "--json")
    written = [(row["label"], row["input_label"], row["input_premise"]) for row in files.read("out.jsonl")]
    assert written == [("neutral", "neutral", "One."), ("contradiction", "contradiction", "Two.")]
    assert outcome.counts["input"] == {"total": 4, "used": 2, "repeated": 1, "unlabelled": 1}


def test_a_held_out_sentence_is_never_written_as_a_premise(files, cli):
    files.hypotheses(3)
    command = ("generate", "in.txt", "--temperature", 1, "--label", "contradiction")
    assert cli(*command, "-o", "first.jsonl").code == 0
    held = {row["premise"] for row in files.read("first.jsonl")} - set(Path("in.txt").read_text().splitlines())
    outcome = cli(*command, "--exclude", files.lines(sorted(held), "held.txt"), "-o", "out.jsonl", "--json")
    assert outcome.counts["candidates"]["excluded"] >= len(held) > 0
    assert not {duplicate_key(row["premise"]) for row in files.read("out.jsonl")} & set(map(duplicate_key, held))


def test_paraphrases_are_entailments_that_are_not_copies(files, cli, monkeypatch):
    write = generator.Generator.generate

    def copying_at_first(self, requests, *rest):
        drafts = zip(requests, write(self, requests, *rest), strict=True)
        return [draft._replace(premise=r.hypothesis.upper()) if r.sample < 2 else draft for r, draft in drafts]

    monkeypatch.setattr(generator.Generator, "generate", copying_at_first)
    files.hypotheses(4)
    assert cli("generate", "in.txt", "--label", "paraphrase", "--label", "entailment", "-o", "out.jsonl").code == 0
    rows = files.read("out.jsonl")
    assert len({row["id"] for row in rows}) == 8
    assert Counter((row["label"], is_copy(row["premise"], row["hypothesis"])) for row in rows) == {
        ("entailment", True): 4,
        ("entailment", False): 4,
    }


def test_a_batch_that_runs_out_of_memory_is_halved(files, cli, monkeypatch):
    files.hypotheses(4)
    roomy = cli("generate", "in.txt").out
    decoder, sizes = generator.Decoder, []

    def cramped(model, hypotheses, draws, *rest):
        sizes.append(len(draws[0]))
        if sizes[-1] > 3:
            raise torch.OutOfMemoryError("out of memory")
        return decoder(model, hypotheses, draws, *rest)

    monkeypatch.setattr(generator, "Decoder", cramped)
    assert cli("generate", "in.txt").out == roomy
    assert sizes[:3] == [12, 6, 3]


@pytest.mark.parametrize("suffix", ["jsonl", "csv", "parquet", "xlsx"])
def test_filter_keeps_provenance_and_rejects_what_was_unfinished(files, cli, monkeypatch, suffix):
    write = generator.Generator.generate

    def cutting_neutrals_short(self, requests, *rest):
        drafts = zip(requests, write(self, requests, *rest), strict=True)
        return [draft._replace(finished=request.label != "neutral") for request, draft in drafts]

    monkeypatch.setattr(generator.Generator, "generate", cutting_neutrals_short)
    files.jsonl([{"id": "007", "hypothesis": "A man is riding a bike.", "topic": "sport"}])
    generated = [json.loads(line) for line in cli("generate", "in.jsonl", "--seed", 7).out.splitlines()]
    assert cli("generate", "in.jsonl", "--seed", 7, "-o", f"drafts.{suffix}").code == 0
    lenient = [flag for check in ("copy", "off_topic", "repetition") for flag in ("--allow", check)]
    command = ("filter", f"drafts.{suffix}", "--min-prob", 0, *lenient)
    assert cli(*command, "-o", "kept.jsonl", "--rejects", "rejects.jsonl").code == 0
    (rejected,), kept = files.read("rejects.jsonl"), files.read("kept.jsonl")
    assert (rejected["label"], rejected["reason"]) == ("neutral", "unfinished")
    for before, after in zip(generated, [kept[0], rejected, kept[1]], strict=True):
        assert before.items() <= after.items()


def test_the_small_model_reads_standard_input_and_needs_no_transformers():
    program = (
        "import sys; from nligen.commands.main import run;"
        "code = run(['generate', '-', '--model', 'caae-snli']);"
        "sys.exit(code or 'transformers' in sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", program], input=b"A dog runs.\n", capture_output=True, check=False)
    assert done.returncode == 0, done.stderr
    assert [json.loads(line)["label"] for line in done.stdout.splitlines()] == list(LABELS)


def test_a_held_out_file_is_read_with_the_inputs_column_flags(files, cli):
    files.jsonl([{"ctx": "A cat sits.", "hypothesis": text} for text in ("A dog runs.", "A boy swims.")])
    files.jsonl([{"ctx": "A dog runs.", "hypothesis": "An animal moves."}], "held.jsonl")
    options = ("--premise-column", "ctx", "--exclude", "held.jsonl", "--model", "caae-snli")
    assert cli("generate", "in.jsonl", *options, "-o", "out.jsonl").code == 0
    assert {row["hypothesis"] for row in files.read("out.jsonl")} == {"A boy swims."}


@pytest.mark.parametrize("column", ["premise", "1"])
def test_both_sides_of_a_held_out_file_count_whatever_column_the_input_uses(files, cli, column):
    files.jsonl([(text, "Something happens.") for text in ("A dog runs.", "A cat sits.", "A boy swims.")])
    files.jsonl([("A dog runs.", "A cat sits.")], "held.jsonl")
    assert cli("generate", "in.jsonl", "--column", column, "--exclude", "held.jsonl", "-o", "out.jsonl").code == 0
    assert {row["hypothesis"] for row in files.read("out.jsonl")} == {"A boy swims."}


def test_a_shard_reuses_no_encoding_of_an_earlier_one(files, cli, tiny_t5, monkeypatch):
    """A resumed job would not have them, and would round differently."""
    size = Architecture(backbone=str(tiny_t5), width=16, adapter_rank=4)
    Path("model").mkdir()
    config = ModelConfig(name="tiny", licence="MIT", architecture=size, decoding=Decoding())
    save_model(Path("model"), config, CAAE(size), backbone_tokenizer(size))
    encoded, run_encoder = [], t5._run_encoder
    monkeypatch.setattr(t5, "_run_encoder", lambda model, ids: encoded.append(ids.tolist()) or run_encoder(model, ids))
    files.lines(["the cat is 東.", "the cat is 西."])  # the model reads one stand-in for both
    assert cli("generate", "in.txt", "--model", "model", "--shard-size", 1, "-o", "out.jsonl").code == 0
    first, second = encoded
    assert first == second
