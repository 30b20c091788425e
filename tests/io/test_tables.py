"""What is written reads back the same, in every format."""

import csv
import errno
import io
import random
import time

import openpyxl
import pyarrow as pa
import pytest

from nligen import InputError, NligenError
from nligen.io.atomic import atomic_write
from nligen.io.source import open_source
from nligen.io.tables import FORMATS, batches_of, check_output_name, write_jsonl, write_table
from nligen.labels import LABELS

TEXTS = ("id", "premise", "hypothesis", "label", "origin", "judge", "note")
SCHEMA = pa.schema(
    {**dict.fromkeys(TEXTS, pa.string()), "finished": pa.bool_(), "seed": pa.int64(), "p_neutral": pa.float64()}
)
PIECES = [
    *"\"',;|\t\n\r\\=+-@#[]{} \x00\x1b\x0c\x85\xa0\u2028\ufeff\uffff",
    *['""', "\r\n", ", ", "null", "nan", "N/A", "1e3", "007", "TRUE", "#NAME?", "_x0041_", "_x001B_", "_x005F_"],
    *["<script>", "&amp;", "text", "hypothesis", "A dog runs.", "10² ½ 5 µg", "東京", "😀", "é"],
]


def random_rows(seed):
    chance = random.Random(seed)

    def text():
        return "".join(chance.choices(PIECES, k=chance.randint(1, 6)))

    return [
        {
            "id": f"{number:03}",
            "premise": text().strip() or "Blank.",
            "hypothesis": text().strip() or "Blank.",
            "label": chance.choice([*LABELS, None]),
            "origin": "generated" if number else "original",
            "judge": "name@1e3" if number else None,
            "note": chance.choice([text(), None]),
            "finished": chance.choice([True, False]) if number else None,
            "seed": chance.choice([0, 7, 2**63 - 1]) if number else None,
            "p_neutral": chance.choice([chance.random(), chance.random() * 1e-9, 1.0, 0.0]) if number else None,
        }
        for number in range(chance.randint(1, 12))
    ]


@pytest.mark.parametrize("suffix", FORMATS)
def test_rows_read_back_with_their_types(tmp_path, suffix):
    path = tmp_path / f"rows.{suffix}"
    for seed in range(50 if suffix in ("csv", "tsv") else 10):
        rows = random_rows(seed)
        write_table(path, SCHEMA, batches_of(rows, SCHEMA, 5))
        source = open_source(path, pairs=True)
        assert [
            {"id": r.id, "premise": r.premise, "hypothesis": r.hypothesis, "label": r.label, **r.extra} for r in source
        ] == rows, seed
        assert source.extra_schema.types == SCHEMA.types[4:], seed


@pytest.mark.parametrize("suffix", FORMATS)
def test_bytes_depend_on_neither_name_nor_clock_nor_batching(tmp_path, monkeypatch, suffix):
    rows = random_rows(0) * (1600 if suffix == "parquet" else 2)
    write_table(tmp_path / f"a.{suffix}", SCHEMA, batches_of(rows, SCHEMA, 3000))
    monkeypatch.setattr(time, "time", lambda: 2_000_000_000.0)
    write_table(tmp_path / f"b.{suffix}", SCHEMA, batches_of(rows, SCHEMA, len(rows) // 9))
    assert (tmp_path / f"a.{suffix}").read_bytes() == (tmp_path / f"b.{suffix}").read_bytes()


def test_a_formula_is_text_in_a_workbook_and_unchanged_elsewhere(tmp_path):
    texts = ["=2 doses are needed.", "-5 C is the limit.", "#NAME?"]
    table = pa.table({"hypothesis": texts})
    for name in ("a.xlsx", "a.csv"):
        write_table(tmp_path / name, table.schema, [table])
    cells = openpyxl.load_workbook(tmp_path / "a.xlsx").active["A"][1:]
    assert [(cell.value, cell.data_type) for cell in cells] == [(text, "s") for text in texts]
    assert [row[0] for row in csv.reader((tmp_path / "a.csv").read_text().splitlines())][1:] == texts


def test_json_lines_are_strict_and_one_line_for_any_tool():
    stream = io.BytesIO()
    write_jsonl(stream, pa.table({"text": ["Up.\u2028Down é."], "score": [float("nan")]}))
    assert stream.getvalue().decode().splitlines() == ['{"text": "Up.\\u2028Down é.", "score": null}']


def test_a_workbook_never_cuts_a_cell(tmp_path):
    table = pa.table({"note": ["a" * 40_000]})
    with pytest.raises(InputError, match="Row 2 of the column 'note'"):
        write_table(tmp_path / "a.xlsx", table.schema, [table])
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["a", "a.txt", "a.parquet.gz"])
def test_an_unknown_suffix_lists_the_formats(name):
    with pytest.raises(InputError, match=r"\.jsonl"):
        check_output_name(name)


@pytest.mark.parametrize(
    ("fault", "raised", "message"),
    [
        (OSError(errno.ENOSPC, "No space"), NligenError, "disk is full"),
        (KeyboardInterrupt("stop"), KeyboardInterrupt, "stop"),
    ],
)
def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path, fault, raised, message):
    path = tmp_path / "a.csv"
    path.write_text("old")

    def batches():
        yield from batches_of(random_rows(0), SCHEMA)
        raise fault

    with pytest.raises(raised, match=message):
        write_table(path, SCHEMA, batches())
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("a.csv", "old")]


def test_what_a_killed_writer_left_is_cleared_away(tmp_path):
    (tmp_path / ".a[1].csv.0123abcd.partial").touch()
    with atomic_write(tmp_path / "a[1].csv") as temporary:
        temporary.write_text("new")
        assert not (tmp_path / "a[1].csv").exists()
    assert [file.name for file in tmp_path.iterdir()] == ["a[1].csv"]
