"""The three shapes in which rows leave nligen. Each writer returns how many rows it wrote."""

import json
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

import pyarrow as pa

from ..labels import LABELS
from .atomic import atomic_write
from .columns import REVIEW_COLUMN, REVIEW_DROP, REVIEW_KEEP
from .export_rows import Row
from .tables import batches_of, output_format, write_table

_PAIR = ("premise", "hypothesis", "label")
_TRIPLET = ("anchor", "positive", "negative")  # sentence-transformers goes by their order, and takes no other column

# No scores: they would sway the reviewer, and would be stale once a premise is edited.
_REVIEW_TRACE = ("origin", "source_id", "generator", "reason")
_INSTRUCTIONS = (
    "Each row of the first sheet is a pair. Suppose that the premise is true. What does it do to the hypothesis?",
    "entailment: the hypothesis must be true. contradiction: it must be false. neutral: it could be either.",
    f"In the column {REVIEW_COLUMN}, choose {REVIEW_KEEP} if the label is right, or else the right label, "
    f"or {REVIEW_DROP} to remove the pair.",
    "You may correct a premise where it stands, sort the rows, and write anything under note. Keep the header row.",
    "A row that you leave unmarked keeps its label.",
    "Save the workbook as .xlsx. Any nligen command then reads it with your corrections.",
)


def split_path(path: Path, split: str) -> Path:
    """`nli.csv.gz` as `nli.train.csv.gz`."""
    cut = len(path.name) - len(f".{output_format(path)}")
    return path.with_name(f"{path.name[:cut]}.{split}{path.name[cut:]}") if split else path


def provenance_beside(path: Path) -> Path:
    return path.with_name(f"{path.name}.provenance.jsonl")


def write_pairs(path: Path, rows: Iterable[Row]) -> int:
    return _write_texts(path, _PAIR, rows)


def write_triplets(path: Path, triplets: Iterable[tuple[Row, Row]]) -> int:
    """Line N of the provenance file beside `path` says where the premises of triplet N came from."""
    with atomic_write(provenance_beside(path)) as temporary, temporary.open("wb") as provenance:

        def rows() -> Iterator[Row]:
            for number, (positive, negative) in enumerate(triplets, 1):
                trace = {"triplet": number, "positive": _trace(positive), "negative": _trace(negative)}
                provenance.write(json.dumps(trace).encode() + b"\n")
                yield {
                    "anchor": positive["hypothesis"],
                    "positive": positive["premise"],
                    "negative": negative["premise"],
                }

        return _write_texts(path, _TRIPLET, rows())


def write_review(path: Path, rows: Iterable[Row], other_columns: Collection[str]) -> int:
    from .write_workbook import write_workbook  # openpyxl is slow to import

    names = [*_PAIR, REVIEW_COLUMN, "note", "id", *(name for name in _REVIEW_TRACE if name in other_columns)]
    counted = _Counted(rows)
    with atomic_write(path) as temporary, temporary.open("wb") as stream:
        write_workbook(
            stream,
            names,
            ([(row["id"] or str(row["row"])) if name == "id" else row.get(name) for name in names] for row in counted),
            choices={REVIEW_COLUMN: (REVIEW_KEEP, *LABELS, REVIEW_DROP)},
            instructions=_INSTRUCTIONS,
        )
    return counted.count


def _trace(row: Row) -> Row:
    return {name: value for name, value in row.items() if name not in _PAIR}


def _write_texts(path: Path, names: Iterable[str], rows: Iterable[Row]) -> int:
    schema = pa.schema(dict.fromkeys(names, pa.string()))
    counted = _Counted(rows)
    write_table(path, schema, batches_of(counted, schema))
    return counted.count


class _Counted:
    def __init__(self, rows: Iterable[Row]) -> None:
        self._rows = rows
        self.count = 0

    def __iter__(self) -> Iterator[Row]:
        for row in self._rows:
            self.count += 1
            yield row
