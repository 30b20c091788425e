import json
from collections import Counter

import openpyxl
import pyarrow as pa
import pytest

import nligen
from nligen.commands.main import run
from nligen.io.source import open_source
from nligen.io.tables import FORMATS, write_table


def save(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def load(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


@pytest.fixture
def rows():
    """Twenty hypotheses, each with an original neutral row and three generated rows."""
    kinds = [("may", "neutral"), ("does", "entailment"), ("surely does", "entailment"), ("does not", "contradiction")]
    return [
        {
            "id": f"{number}-{verb}",
            "premise": f"Dog {number} {verb} run.",
            "hypothesis": f"Dog {number} runs." if label != "neutral" else f"dog  {number} runs",
            "label": label,
            "origin": "original" if label == "neutral" else "generated",
            "generator": None if label == "neutral" else "model@abc",
            "p_entailment": None if label == "neutral" else 0.5,
        }
        for verb, label in kinds
        for number in range(20)
    ]


@pytest.fixture
def data(tmp_path, rows):
    return save(tmp_path / "data.jsonl", rows)


@pytest.mark.parametrize("suffix", FORMATS)
def test_nli_is_three_columns_in_any_format(tmp_path, data, rows, suffix):
    nligen.export(data, tmp_path / f"out.{suffix}")
    written = [(r.id, r.premise, r.hypothesis, r.label, r.extra) for r in open_source(tmp_path / f"out.{suffix}")]
    assert written == [(None, row["premise"], row["hypothesis"], row["label"], {}) for row in rows]


def test_a_ratio_keeps_every_original_and_a_seeded_sample_of_the_rest(tmp_path, data, caplog):
    def premises(ratio, seed=0):
        nligen.export(data, tmp_path / "out.jsonl", ratio=ratio, seed=seed, overwrite=True)
        return {row["premise"] for row in load(tmp_path / "out.jsonl")}

    assert premises(0) == {f"Dog {number} may run." for number in range(20)}
    assert [len(premises(ratio)) for ratio in (0.5, 2)] == [30, 60]
    assert premises(0) < premises(0.5) < premises(2)
    assert premises(1) == premises(1) != premises(1, seed=1)
    assert len(premises(5)) == 80
    assert "asks for 100 generated rows" in caplog.text


def test_splits_keep_a_hypothesis_together_however_it_is_spelled(tmp_path, data, capsys):
    assert run(["export", str(data), "--as", "nli", "--split", "80,10,10", "-o", f"{tmp_path}/n.jsonl", "--json"]) == 0
    assert list(json.loads(capsys.readouterr().out)["files"].values()) == [64, 8, 8]
    for name in ("train", "validation", "test"):
        path = tmp_path / f"n.{name}.jsonl"
        assert set(Counter(row["hypothesis"].split()[1] for row in load(path)).values()) == {4}
        assert run(["verify", str(path)]) == 0


def test_triplets_have_three_columns_and_their_provenance_beside_them(tmp_path, rows):
    rows += [
        {"id": "alone", "premise": "A cat naps.", "hypothesis": "A cat rests.", "label": "entailment"},
        {"id": "yes", "premise": "It is wet.", "hypothesis": "It rains.", "label": "entailment"},
        {"id": "no", "premise": "It is wet.", "hypothesis": "It rains.", "label": "contradiction"},
    ]
    result = nligen.export(save(tmp_path / "data.jsonl", rows), tmp_path / "t.jsonl", as_="triplets")
    assert [list(triplet.items()) for triplet in load(tmp_path / "t.jsonl")] == [
        [("anchor", f"Dog {n} runs."), ("positive", f"Dog {n} {verb} run."), ("negative", f"Dog {n} does not run.")]
        for n in range(20)
        for verb in ("does", "surely does")
    ]
    traces = load(tmp_path / "t.jsonl.provenance.jsonl")
    assert len(traces) == 40
    assert (traces[3]["positive"]["id"], traces[3]["negative"]["id"]) == ("1-surely does", "1-does not")
    assert traces[3]["positive"]["generator"] == "model@abc"
    assert (result.generated, result.left_out) == (60, 23)
    assert run(["verify", str(tmp_path / "t.jsonl")]) == 0


def test_a_marked_workbook_reads_back_with_its_corrections(tmp_path, rows):
    rows[4]["premise"] = "=2 dogs run."
    nligen.export(save(tmp_path / "data.jsonl", rows[:5]), path := tmp_path / "review.xlsx", as_="review")
    book = openpyxl.load_workbook(path)
    sheet = book["rows"]
    assert sheet["D1"].value == "reviewed_label"
    assert sheet.data_validations.dataValidation[0].formula1 == '"ok,entailment,neutral,contradiction,drop"'
    sheet["D2"], sheet["D3"], sheet["D4"], sheet["A5"] = "OK", "Contradiction", "drop", "A better premise."
    book.save(path)

    source = open_source(path, pairs=True, labels=True)
    assert [(record.id, record.premise, record.label) for record in source] == [
        ("0-may", "Dog 0 may run.", "neutral"),
        ("1-may", "Dog 1 may run.", "contradiction"),
        ("3-may", "A better premise.", "neutral"),
        ("4-may", "=2 dogs run.", "neutral"),
    ]
    assert source.skipped.lines == {"dropped_in_review": [4]}

    sheet["D2"] = "wrong"
    book.save(path)
    with pytest.raises(
        nligen.InputError, match=r"Line 2 .*'reviewed_label' holds 'wrong'.*one of: ok, drop, entailment"
    ):
        nligen.export(path, tmp_path / "out.csv")


def test_a_review_can_be_a_sample(tmp_path, data):
    nligen.export(data, tmp_path / "review.xlsx", as_="review", limit=30)
    labels = Counter(record.label for record in open_source(tmp_path / "review.xlsx"))
    assert (labels.total(), len(labels)) == (30, 3)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--as triplet -o out.csv", "Did you mean 'triplets'"),
        ("--as review -o out.csv", ".xlsx"),
        ("--as triplets --ratio 1 -o out.csv", "--ratio does not apply"),
        ("--ratio nan -o out.csv", "--ratio"),
        ("--split 80,10 -o out.csv", "add up to 100"),
        ("--split 1,1,98 -o out.csv", "too few"),
        ("--as review --limit 0 -o out.xlsx", "--limit"),
        ("-o data.jsonl --overwrite", "input"),
        ("--as review -o marked.xlsx", "--overwrite"),
    ],
)
def test_a_bad_call_names_the_fix_and_changes_nothing(tmp_path, data, monkeypatch, capsys, arguments, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "marked.xlsx").write_text("hours of work")
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    assert run(["export", "data.jsonl", *arguments.split()]) == 2
    assert message in capsys.readouterr().err
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before


@pytest.mark.parametrize(
    ("options", "message"), [({"ratio": 1}, "no original rows"), ({"as_": "triplets"}, "no triplets")]
)
def test_rows_that_cannot_give_the_export_are_refused(tmp_path, rows, options, message):
    with pytest.raises(nligen.InputError, match=message):
        nligen.export(save(tmp_path / "data.jsonl", rows[20:40]), tmp_path / "out.csv", **options)


def test_sentence_transformers_trains_on_the_triplets(tmp_path, data):
    import datasets
    import sentence_transformers as st
    import tokenizers
    import torch
    from sentence_transformers.sentence_transformer.losses import MultipleNegativesRankingLoss
    from sentence_transformers.sentence_transformer.modules import StaticEmbedding

    nligen.export(data, tmp_path / "t.jsonl", as_="triplets")
    triplets = datasets.Dataset.from_json(str(tmp_path / "t.jsonl"), cache_dir=str(tmp_path / "cache"))
    words = ["?", "Dog", "runs", "run", "does", "surely", "not", ".", *map(str, range(20))]
    tokenizer = tokenizers.Tokenizer(tokenizers.models.WordLevel({word: n for n, word in enumerate(words)}, "?"))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    torch.manual_seed(0)
    model = st.SentenceTransformer(modules=[StaticEmbedding(tokenizer, embedding_dim=16)], device="cpu")

    def margin():
        anchor, positive, negative = (model.encode(list(triplets[name])) for name in triplets.column_names)
        return (model.similarity_pairwise(anchor, positive) - model.similarity_pairwise(anchor, negative)).mean()

    before = margin()
    arguments = st.SentenceTransformerTrainingArguments(
        str(tmp_path / "run"), max_steps=20, learning_rate=0.1, save_strategy="no", report_to="none", use_cpu=True
    )
    st.SentenceTransformerTrainer(model, arguments, triplets, loss=MultipleNegativesRankingLoss(model)).train()
    assert margin() > max(before, 0) + 0.05


@pytest.mark.parametrize("suffix", ["jsonl", "csv"])
def test_drafts_and_rejected_rows_are_exported_with_a_warning(tmp_path, data, rows, caplog, suffix):
    nligen.export(data, tmp_path / "judged.jsonl")
    assert caplog.text == ""
    rows = [row | {"reason": None} for row in rows]
    for row in rows[20:25]:
        row["p_entailment"] = None
    for row in rows[23:30]:
        row["reason"] = "copy"
    table = pa.Table.from_pylist(rows)
    write_table(mixed := tmp_path / f"mixed.{suffix}", table.schema, [table])
    nligen.export(mixed, tmp_path / "review.xlsx", as_="review")
    nligen.export(tmp_path / "review.xlsx", tmp_path / "reviewed.jsonl")
    assert caplog.text == ""
    assert nligen.export(mixed, tmp_path / "out.jsonl").generated == 60
    assert "no judge has checked: 3." in caplog.text
    assert "that they failed: 7." in caplog.text


def test_an_earlier_export_leaves_nothing_that_could_pass_for_part_of_this_one(tmp_path, data, caplog):
    nligen.export(data, tmp_path / "out.jsonl", as_="triplets", split="60,20,20")
    nligen.export(data, tmp_path / "out.jsonl", split="90,10", overwrite=True)
    assert [file.name for file in tmp_path.glob("*provenance*")] == ["out.validation.jsonl.provenance.jsonl"]
    assert "out.validation.jsonl is not from this export" in caplog.text
