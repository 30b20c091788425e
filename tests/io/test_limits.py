import gzip
import io
import json
import tracemalloc
import zipfile

import pyarrow as pa
import pytest

from nligen import InputError
from nligen.io import limits
from nligen.io.source import open_source
from nligen.io.tables import write_table


@pytest.mark.parametrize("name", ["a.csv", "a.tsv", "a.jsonl", "a.json", "a.parquet"])
@pytest.mark.parametrize("column", ["hypothesis", "note"])
def test_a_2_mb_cell_is_set_aside_and_the_other_99_rows_run(tmp_path, name, column):
    rows = [{"hypothesis": f"Row {number}.", "note": "x"} for number in range(100)]
    rows[3][column] = ('A "long", long cell. ' * 50 + "\n") * 2000
    table = pa.Table.from_pylist(rows)
    write_table(tmp_path / name, table.schema, [table])
    source = open_source(tmp_path / name)
    assert [record.hypothesis for record in source] == [f"Row {number}." for number in range(100) if number != 3]
    assert source.skipped.counts == {"too_long": 1}


def test_a_sentence_may_be_as_long_as_the_limit(read):
    source = read("a.txt", f"{'a' * limits.MAX_SENTENCE_CHARS}\n{'b' * (limits.MAX_SENTENCE_CHARS + 1)}\n")
    assert (len(source), source.skipped.lines) == (1, {"too_long": [2]})


@pytest.mark.parametrize("depth", [limits.MAX_NESTING, 100_000])
def test_a_row_that_is_nested_too_deep_is_set_aside(read, depth):
    source = read("a.jsonl", f'{{"text": "One."}}\n{{"text": "Two.", "x": {"[" * depth}{"]" * depth}}}\n')
    assert (len(source), source.skipped.lines) == (1, {"too_deep": [2]})


def test_an_array_that_is_nested_too_deep_is_refused(read):
    with pytest.raises(InputError, match="nested"):
        read("a.json", "[" * 100_000)


@pytest.mark.parametrize(("name", "start"), [("a.txt", ""), ("a.json", '[{"text": "')])
def test_a_piece_with_no_end_is_refused(read, name, start):
    with pytest.raises(InputError, match="32,000,000 characters"):
        read(name, start + "a" * 2 * limits.MAX_PIECE_CHARS)


def test_a_quote_that_never_closes_is_not_followed_for_ever(read):
    with pytest.raises(InputError, match="quote on line 2"):
        read("a.csv", 'id,text\n1,"Open.\n' + f"2,{'a' * 10_000}\n" * 3300)


@pytest.mark.parametrize(
    ("name", "text"),
    [("a.csv", "text," + "c," * 2001 + "\nOne."), ("a.json", json.dumps([{f"k{n}": 1} for n in range(2001)]))],
    ids=["csv", "json"],
)
def test_too_many_columns_are_refused(read, name, text):
    with pytest.raises(InputError, match="2,000 columns"):
        read(name, text)


def test_a_gzip_bomb_is_refused(read):
    with pytest.raises(InputError, match="250 times"):
        read("a.txt.gz", gzip.compress(b"\n" * 10_000_000) * 100)


def test_a_workbook_bomb_is_refused(read):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", b" " * 70_000_000)
    with pytest.raises(InputError, match="250 times"):
        read("a.xlsx", stream.getvalue())


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl.gz", "a.json"])
def test_memory_does_not_grow_with_the_file(tmp_path, name):
    table = pa.table({"text": [f"{number} " * 2000 for number in range(1000, 3000)]})  # 20 MB
    write_table(tmp_path / name, table.schema, table.to_batches(100))
    tracemalloc.start()
    try:
        assert sum(1 for _ in open_source(tmp_path / name)) == 2000
        assert tracemalloc.get_traced_memory()[1] < 12_000_000
    finally:
        tracemalloc.stop()
