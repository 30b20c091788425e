"""Writing tables. The format follows the file's name, and the bytes depend on the rows alone."""

import contextlib
import csv
import gzip
import io
import itertools
import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, BinaryIO, cast

import pyarrow as pa
import pyarrow.parquet as pq

from ..errors import InputError
from .atomic import atomic_write
from .cells import cell_text, json_ready

Batches = Iterable[pa.RecordBatch | pa.Table]

_TEXT_FORMATS = ("jsonl", "json", "csv", "tsv")
FORMATS = (*_TEXT_FORMATS, "parquet", "xlsx", *(f"{name}.gz" for name in _TEXT_FORMATS))
_ROW_GROUP_ROWS = 10_000


def output_format(path: str | Path) -> str | None:
    """The entry of FORMATS that the name ends in."""
    return next((name for name in FORMATS if Path(path).name.lower().endswith(f".{name}")), None)


def check_output_name(path: str | Path) -> None:
    """Refuse a name that `write_table` could not write, before any work is done."""
    if output_format(path) is None:
        raise InputError(
            f"Cannot tell a format from the name {path}. "
            "End it in .jsonl, .json, .csv or .tsv (each also with .gz), .parquet or .xlsx."
        )
    if Path(path).is_dir():
        raise InputError(f"{path} is a folder. Give -o the name of a file.")


def write_table(path: str | Path, schema: pa.Schema, batches: Batches) -> None:
    """Write the batches as one file, which appears only when it is whole."""
    check_output_name(path)
    kind, _, packed = str(output_format(path)).partition(".")
    with atomic_write(path) as temporary, contextlib.ExitStack() as stack:
        stream: BinaryIO = stack.enter_context(temporary.open("wb"))
        if packed:  # with no name and no time in the header
            stream = cast(BinaryIO, stack.enter_context(gzip.GzipFile("", "wb", 6, stream, mtime=0)))
        _WRITERS[kind](stream, schema, (batch.select(schema.names) for batch in batches))


def write_jsonl(stream: BinaryIO, batch: pa.RecordBatch | pa.Table) -> None:
    stream.write(b"".join(_json_line(row) + b"\n" for row in batch.to_pylist()))


def batches_of(rows: Iterable[Mapping[str, Any]], schema: pa.Schema, size: int = 1000) -> Iterator[pa.RecordBatch]:
    """Rows as batches for `write_table`. A key that a row lacks is null."""
    remaining = iter(rows)
    while chunk := list(itertools.islice(remaining, size)):
        yield pa.RecordBatch.from_pylist(chunk, schema=schema)


def _rows(batches: Batches) -> Iterator[dict[str, Any]]:
    return (row for batch in batches for row in batch.to_pylist())


def _json_line(row: dict[str, Any]) -> bytes:
    text = json.dumps(json_ready(row), ensure_ascii=False)
    # JSON allows these raw, but tools that call splitlines() would cut the record at them.
    return text.replace("\u2028", "\\u2028").replace("\u2029", "\\u2029").replace("\x85", "\\u0085").encode()


def _write_jsonl(stream: BinaryIO, schema: pa.Schema, batches: Batches) -> None:
    for batch in batches:
        write_jsonl(stream, batch)


def _write_json(stream: BinaryIO, schema: pa.Schema, batches: Batches) -> None:
    stream.write(b"[")
    for index, row in enumerate(_rows(batches)):
        stream.write((b",\n" if index else b"\n") + _json_line(row))
    stream.write(b"\n]\n")


def _delimited_writer(delimiter: str) -> Callable[[BinaryIO, pa.Schema, Batches], None]:
    def write(stream: BinaryIO, schema: pa.Schema, batches: Batches) -> None:
        line = io.StringIO()
        # With CRLF as its line end, csv quotes cells that hold either character; the file itself gets LF.
        writer = csv.writer(line, delimiter=delimiter, lineterminator="\r\n")
        for cells in itertools.chain([schema.names], (row.values() for row in _rows(batches))):
            writer.writerow(map(cell_text, cells))
            stream.write(line.getvalue()[:-2].encode() + b"\n")
            line.seek(0)
            line.truncate()

    return write


def _write_parquet(stream: BinaryIO, schema: pa.Schema, batches: Batches) -> None:
    # Row groups of a fixed size, so that the bytes do not depend on how the rows were batched.
    pending = schema.empty_table()
    with pq.ParquetWriter(stream, schema, compression="zstd") as writer:
        for batch in batches:
            pending = pa.concat_tables([pending, pa.table(batch).cast(schema)])
            while len(pending) >= _ROW_GROUP_ROWS:
                writer.write_table(pending.slice(0, _ROW_GROUP_ROWS).combine_chunks())
                pending = pending.slice(_ROW_GROUP_ROWS)
        if len(pending):
            writer.write_table(pending.combine_chunks())


def _write_xlsx(stream: BinaryIO, schema: pa.Schema, batches: Batches) -> None:
    from .write_workbook import write_workbook  # openpyxl is slow to import

    write_workbook(stream, schema.names, (row.values() for row in _rows(batches)))


_WRITERS = {
    "jsonl": _write_jsonl,
    "json": _write_json,
    "csv": _delimited_writer(","),
    "tsv": _delimited_writer("\t"),
    "parquet": _write_parquet,
    "xlsx": _write_xlsx,
}
