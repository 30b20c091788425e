"""The columns of the rows that nligen writes, and how an input record becomes such a row."""

import hashlib
import json
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from .labels import ENTAILMENT, LABELS

if TYPE_CHECKING:
    from .io.source import Record, Source

Row = dict[str, Any]

GENERATED, ORIGINAL = "generated", "original"
PARAPHRASE, GOLD = "paraphrase", "gold"  # may be asked for, but are never a row's label

_BASE = {
    "id": pa.string(),
    "premise": pa.string(),
    "hypothesis": pa.string(),
    "label": pa.string(),
    "origin": pa.string(),
    "source_row": pa.int64(),
    "source_id": pa.string(),
    "generator": pa.string(),
    "seed": pa.int64(),
    "sample": pa.int64(),
    "finished": pa.bool_(),  # false where decoding was cut off
}
SCORES = tuple(f"p_{label}" for label in LABELS)
REVERSE_SCORES = tuple(f"reverse_{name}" for name in SCORES)
_JUDGED = {"judge": pa.string(), **dict.fromkeys(SCORES, pa.float64())}
_REVERSE = dict.fromkeys(REVERSE_SCORES, pa.float64())
REASON = "reason"

# Columns that exist only in a job's shards.
WANTED = "_wanted"  # a label asked for, once for each premise to write
GIVEN = "_given"  # the input's own pairs for a hypothesis
SLOT = "_slot"  # the label that a new premise was asked to have; null for a given pair
GROUP = "_group"  # a number that the rows of one hypothesis share

_OWN = {**_BASE, **_JUDGED, **_REVERSE, REASON: pa.string()}
_RESERVED = {*_OWN, WANTED, GIVEN, SLOT, GROUP}
_SIGNS_OF_OWN_ROWS = {"origin", "source_row", "generator", "sample"}


def stored_label(asked: str) -> str:
    return ENTAILMENT if asked == PARAPHRASE else asked


def row_id(row: Row) -> str:
    """From the row's content, source and sample; so it also shows whether a row was edited after it was written."""
    facts = [row.get(name) for name in ("premise", "hypothesis", "label", "source_row", "generator", "seed", "sample")]
    return hashlib.blake2b(json.dumps(facts).encode(), digest_size=10).hexdigest()


def forget_scores(row: Row) -> None:
    row.update(dict.fromkeys([*_JUDGED, *_REVERSE]))


class Layout:
    """The one schema of a job's output: nligen's columns, then the user's.

    With `keeps_pairs`, the input's pairs become rows, and rows that nligen wrote keep their provenance. Without it, the
    input's premise and label are two more of the user's columns.
    """

    def __init__(self, source: "Source", *, keeps_pairs: bool, judged: bool, both_ways: bool = False) -> None:
        names = source.extra_schema.names
        self._adopted = [n for n in names if n in _OWN] if keeps_pairs and set(names) >= _SIGNS_OF_OWN_ROWS else []
        self._carried = [] if keeps_pairs else [role for role in ("premise", "label") if role in source.columns]
        taken = _RESERVED | set(names)

        def free_name(name: str) -> str:
            if name in _RESERVED:
                while name in taken:
                    name = f"input_{name}"
                taken.add(name)
            return name

        self._roles = {role: free_name(role) for role in self._carried}
        self._others = {name: free_name(name) for name in names if name not in self._adopted}
        both_ways = both_ways or REVERSE_SCORES[0] in self._adopted
        self.schema = pa.schema(
            [
                *{**_BASE, **(_JUDGED if judged else {}), **(_REVERSE if both_ways else {})}.items(),
                *((name, pa.string()) for name in self._roles.values()),
                *((new, source.extra_schema.field(old).type) for old, new in self._others.items()),
            ]
        )

    def schema_with(self, columns: dict[str, pa.DataType]) -> pa.Schema:
        return pa.schema([*self.schema, *columns.items()])

    def hypothesis_row(self, record: "Record") -> Row:
        """What every premise written for this record inherits."""
        return {
            "hypothesis": record.hypothesis,
            "source_row": record.row,
            "source_id": record.id,
            **{name: getattr(record, role) for role, name in self._roles.items()},
            **{new: record.extra[old] for old, new in self._others.items()},
        }

    def pair_row(self, record: "Record", label: str | None) -> Row:
        row = self.hypothesis_row(record) | {"premise": record.premise, "label": label, "origin": ORIGINAL}
        # In a file that joins nligen's rows with others, the others have no origin.
        if self._adopted and record.extra["origin"] in (GENERATED, ORIGINAL):
            row |= {name: _read_cell(record.extra[name], _OWN[name]) for name in self._adopted if name != REASON}
            if row_id(row | {"label": record.label}) != record.id:  # edited since it was scored
                forget_scores(row)
        return row | {"id": row_id(row)}


def _read_cell(value: Any, kind: pa.DataType) -> Any:
    """One of nligen's own values, which a CSV file or a spreadsheet may have turned into text."""
    if value is None or value == "":
        return None
    if kind == pa.string():
        return str(value)
    if kind == pa.bool_():
        return str(value).lower() not in ("false", "0", "0.0")
    try:
        number = int(str(value).removesuffix(".0")) if kind == pa.int64() else float(value)
    except (TypeError, ValueError):
        return None
    limit = 2**63 - 1 if kind == pa.int64() else 1
    return number if 0 <= number <= limit else None
