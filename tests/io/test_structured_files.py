"""JSON, workbooks, Parquet, dataset folders and `hf:` names."""

import datetime
import gzip
import json

import datasets
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from nligen import InputError
from nligen.io.source import ReadOptions, open_source

ROWS = [{"id": 1, "claim": "One."}, {"id": 2, "claim": "Two."}]
LINES = "".join(json.dumps(row) + "\n" for row in ROWS)


def sentences(source):
    return [record.hypothesis for record in source]


@pytest.mark.parametrize("name", ["a.json", "a.jsonl"])
@pytest.mark.parametrize(
    "text",
    [
        LINES,
        f"// a comment\n\n{LINES}",
        json.dumps(ROWS),
        f"```json\n{json.dumps(ROWS, indent=2)}\n```\n",
        "\n".join(json.dumps(row, indent=2) for row in ROWS),
        json.dumps({"version": 1, "tags": ["x"], "data": ROWS}, indent=1),
        json.dumps({"claims": ["One.", "Two."], "version": 1}),
        json.dumps(["One.", "Two."], indent=1),
        json.dumps({"id": [1, 2], "claim": ["One.", "Two."]}),
        json.dumps({"id": {"0": 1, "1": 2}, "claim": {"0": "One.", "1": "Two."}}),
        json.dumps({"0": ROWS[0], "1": ROWS[1]}),
        json.dumps({"columns": ["id", "claim"], "data": [[1, "One."], [2, "Two."]]}),
    ],
)
def test_json_layouts(read, name, text):
    assert sentences(read(name, text)) == ["One.", "Two."]


def test_an_array_longer_than_a_chunk_is_streamed_whole(read):
    texts = [f"{number} é \\ " + "word " * 200 + "end" for number in range(2500)]
    assert sentences(read("a.json", json.dumps([{"text": text} for text in texts]))) == texts


def test_bad_json_lines_are_set_aside_with_their_numbers(read):
    lines = ['{"text": "cut', '{"text": null}', "", '{"text": "null"}', "7", '{"text": ["a"]}', '{"text": "\\ud83d"}']
    source = read("a.jsonl", "\n".join(lines))
    assert [(record.row, record.hypothesis) for record in source] == [(4, "null")]
    assert source.skipped.lines == {"malformed": [1, 5], "empty": [2], "not_text": [6], "bad_encoding": [7]}


def test_an_unfinished_array_names_the_line(read):
    with pytest.raises(InputError, match="not valid JSON on line 3"):
        read("a.json", '[\n{"text": "One."},\n{"text": "Tw')


def test_other_columns_get_one_type_that_holds_all_their_values(read, tmp_path):
    rows = [
        {"text": "One.", "n": 1, "mixed": 1, "tags": [], "meta": {"a": 1}, "free": {}, "sample": "007"},
        {"text": "Two.", "n": 2.5, "mixed": "x", "tags": ["t"], "meta": {"a": None}, "free": {"k": 1}, "late": True},
    ]
    source = read("a.json", json.dumps(rows))
    pq.write_table(pa.Table.from_pylist([record.extra for record in source], source.extra_schema), tmp_path / "b")
    assert pq.read_table(tmp_path / "b").to_pydict() == {
        "n": [1.0, 2.5],
        "mixed": ["1", "x"],
        "tags": [[], ["t"]],
        "meta": [{"a": 1}, {"a": None}],
        "free": ["{}", '{"k": 1}'],
        "sample": ["007", None],
        "late": [None, True],
    }


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_workbook_with_a_title_a_cover_sheet_and_typed_cells(read, workbook, pack):
    rows = [["Claims"], [], [None, "ID", " Claim ", "Label", "Due"], [None, 7.0, "One.", 2, datetime.date(2024, 2, 1)]]
    rows += [[], [None, "007", 1000, 0], [None, 9, "#NAME?", 1]]
    source = read("a.xlsx", pack(workbook(Cover=[["Read this first."]], Data=rows)), label_map="snli")
    assert [(record.row, record.id, record.hypothesis, record.label, record.extra) for record in source] == [
        (4, "7", "One.", "contradiction", {"Due": "2024-02-01"}),
        (6, "007", "1000", "entailment", {"Due": None}),
    ]
    assert source.skipped.lines == {"empty": [7]}


def test_one_of_several_sheets_is_named_after_a_colon(read, workbook, tmp_path):
    with pytest.raises(InputError, match=r"'A', 'B'.*a\.xlsx:A"):
        read("a.xlsx", workbook(A=[["text"], ["One."]], B=[["text"], ["Two."]]))
    assert sentences(open_source(f"{tmp_path}/a.xlsx:B")) == ["Two."]
    with pytest.raises(InputError, match="Unknown sheet 'C'"):
        open_source(f"{tmp_path}/a.xlsx:C")


@pytest.fixture
def dataset():
    text = datasets.Value("string")
    label = datasets.ClassLabel(names=["contradiction", "entailment", "neutral"])  # not the order of SNLI
    return datasets.Dataset.from_dict(
        {"premise": ["A.", "B.", "C."], "hypothesis": ["One.", "Two.", "Three."], "label": [0, 1, -1]},
        datasets.Features({"premise": text, "hypothesis": text, "label": label}),
    )


def test_integers_take_their_names_from_the_metadata(dataset, tmp_path, monkeypatch):
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")
    dataset.to_parquet(tmp_path / "a.parquet")
    dataset.save_to_disk(tmp_path / "saved", num_shards=2)
    datasets.DatasetDict(train=dataset.select([0]), test=dataset).save_to_disk(tmp_path / "splits")
    dataset.select([0]).to_parquet(tmp_path / "hub/data/train-00000-of-00001.parquet")
    dataset.to_parquet(tmp_path / "hub/data/test-00000-of-00001.parquet")
    dataset.select([0, 1]).to_parquet(tmp_path / "own/data/part-00000.parquet")
    dataset.select([2]).to_parquet(tmp_path / "own/data/part-00001.parquet")
    dataset.select([1]).to_parquet(tmp_path / "own/rejected/part-00000.parquet")
    names = [f"{tmp_path}/{name}" for name in ("a.parquet", "saved", "splits:test", "hub:test", "own")]
    for name in [*names, f"hf:{tmp_path}/hub:test"]:
        records = [(record.row, record.hypothesis, record.label) for record in open_source(name, pairs=True)]
        assert records == [(1, "One.", "contradiction"), (2, "Two.", "entailment"), (3, "Three.", None)], name

    assert sentences(open_source(f"{tmp_path}/own:rejected")) == ["Two."]
    assert next(iter(open_source(names[0], ReadOptions(label_map="snli")))).label == "entailment"
    assert open_source(f"hf:{tmp_path}/hub:test").sha256 != open_source(f"hf:{tmp_path}/hub:train").sha256
    for name in (f"{tmp_path}/splits", f"{tmp_path}/hub", f"hf:{tmp_path}/hub"):
        with pytest.raises(InputError, match="has the splits"):
            open_source(name)
    with pytest.raises(InputError, match=r"Cannot load .*dev"):
        open_source(f"hf:{tmp_path}/hub:dev")


def test_a_folders_hash_follows_its_data(dataset, tmp_path):
    dataset.to_parquet(tmp_path / "data/part-00000.parquet")
    before = open_source(tmp_path).sha256
    (tmp_path / "README.md").write_text("A card.")
    assert open_source(tmp_path).sha256 == before
    dataset.select([0]).to_parquet(tmp_path / "data/part-00000.parquet")
    assert open_source(tmp_path).sha256 != before


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.txt", b"", "no rows"),
        ("a.csv", b"id,text\n", "no rows"),
        ("a.json", b"[]", "no rows"),
        ("a.csv", b"id,text\n1,\n", r"no usable rows: 1 empty \(line 2\)"),
        ("a.jsonl", b"Not JSON.\n", "no readable JSON"),
        ("a.csv.gz", gzip.compress(b"text\nOne.\n")[:-9], "damaged or unfinished gzip"),
        ("a.parquet", b"PAR1\x15cut short", "damaged or unfinished"),
        ("a.parquet", b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        ("a.xlsx", b"PK\x03\x04cut short", "not a readable xlsx"),
        ("a.xls", b"\xd0\xcf\x11\xe0\xa1\xb1", r"Save it as \.xlsx"),
        ("a.csv", b"<!DOCTYPE html>\n<html><p>Sign in.</p></html>", "web page"),
        ("a.xls", b'<?xml version="1.0"?>\n<Workbook/>', "XML"),
        ("a.feather", b"ARROW1\x00\x00\xff", "Save it as Parquet"),
        ("a.pkl", b"\x80\x04\x95\x1f", "pickle"),
        ("a.bin", b"\x01\x00\x00\x00\x00\x00" * 100, "not text"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unusable_file_gets_one_line_with_the_cause(read, name, content, message):
    with pytest.raises(InputError, match=message) as caught:
        read(name, content)
    assert "\n" not in str(caught.value)


def test_a_wrong_path_suggests_the_right_one(tmp_path):
    (tmp_path / "claims.csv").touch()
    with pytest.raises(InputError, match=r"Did you mean .*claims\.csv"):
        open_source(tmp_path / "claim.csv")
    with pytest.raises(InputError, match="not a dataset folder"):
        open_source(tmp_path)
