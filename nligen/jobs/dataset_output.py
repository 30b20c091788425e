"""The finish of `augment`: selection across shards, then a dataset folder's Parquet files."""

import itertools
import json
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from ..io.tables import write_table
from ..labels import LABELS
from ..rows import GROUP, REASON, SLOT, Row
from .drafting import CANDIDATES
from .file_output import KEPT, REJECTED, rows_of, schema_of
from .runner import Results
from .tally import Tally

BIASED, INCOMPLETE = "biased", "incomplete"
PART_ROWS = 500_000

# For each kept row, in order, whether to drop it. It may read the rows more than once.
FindBiased = Callable[[Callable[[], Iterable[Row]]], Iterable[bool]]

_DECIDING_COLUMNS = ["premise", "hypothesis", "label", "origin", REASON, SLOT, GROUP]


def select_across_shards(results: Results, find_biased: FindBiased | None, required: Collection[str]) -> Results:
    """The results, with reasons for biased rows and then for hypotheses that lack one of the `required` labels."""
    if find_biased is None and not required:
        return results

    def kept_rows() -> Iterator[Row]:
        return (row for result in results() for row in result.select(_DECIDING_COLUMNS).to_pylist() if not row[REASON])

    biased = bytes(iter(find_biased(kept_rows))) if find_biased else b""

    def selected() -> Iterator[pa.Table]:
        is_biased = iter(biased)
        for result in results():
            rows = result.select(_DECIDING_COLUMNS).to_pylist()
            labels: dict[int, set[str]] = defaultdict(set)  # a hypothesis never spans shards
            for row in rows:
                if not row[REASON] and next(is_biased, False):
                    row[REASON] = BIASED
                if not row[REASON]:
                    labels[row[GROUP]] |= {row["label"], row[SLOT]}
            reasons = [row[REASON] or (None if labels[row[GROUP]].issuperset(required) else INCOMPLETE) for row in rows]
            yield result.set_column(result.column_names.index(REASON), REASON, pa.array(reasons, pa.string()))

    return selected


def count_outcomes(results: Iterable[pa.Table], tally: Tally) -> None:
    """What became of the new premises and of the input's own pairs, and how each label's slots were filled."""
    wanted = tally.counts.setdefault("wanted", {})
    for label in wanted:
        tally.count("filled", label, 0)
    tally.count(CANDIDATES, KEPT, 0)
    for result in results:
        for slot, reason in zip(result[SLOT].to_pylist(), result[REASON].to_pylist(), strict=True):
            tally.count(CANDIDATES if slot else "given", reason or KEPT)
            if slot and not reason:
                tally.count("filled", slot)
    filled = tally.counts.setdefault("filled", {})
    tally.counts["short"] = {label: number - filled[label] for label, number in wanted.items()}


def write_parts(folder: Path, results: Results, schema: pa.Schema, tally: Tally) -> dict[Path, int]:
    """Write `data` and `rejected` under `folder`. Returns each file's number of rows."""
    parts: dict[Path, int] = {}
    for kind, name in ((KEPT, "data"), (REJECTED, "rejected")):
        for number, tables in _in_parts(rows_of(kind, results(), schema, tally)):
            path = folder / name / f"part-{number:05d}.parquet"
            parts[path] = _write_part(path, schema_of(kind, schema), tables)
    return parts


def _in_parts(tables: Iterable[pa.Table]) -> Iterator[tuple[int, Iterator[pa.Table]]]:
    part = rows = 0

    def part_of(table: pa.Table) -> int:
        nonlocal part, rows
        if rows >= PART_ROWS and len(table):
            part, rows = part + 1, 0
        rows += len(table)
        return part

    return itertools.groupby(tables, part_of)


def _write_part(path: Path, schema: pa.Schema, tables: Iterable[pa.Table]) -> int:
    place, rows = schema.get_field_index("label"), 0
    # This is how `datasets` knows the names of the classes.
    features = {"info": {"features": {"label": {"names": LABELS, "_type": "ClassLabel"}}}}
    schema = schema.set(place, pa.field("label", pa.int64())).with_metadata({"huggingface": json.dumps(features)})

    def numbered() -> Iterator[pa.Table]:
        nonlocal rows
        for table in tables:
            rows += len(table)
            yield table.set_column(place, "label", pc.index_in(table["label"], pa.array(LABELS)).cast(pa.int64()))

    write_table(path, schema, numbered())
    return rows
