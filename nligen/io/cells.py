"""Cell values: their text form, and one Arrow type for each column of a format that declares none."""

import base64
import datetime
import json
import math
import re
from typing import Any

import pyarrow as pa

from ..rows import REVERSE_SCORES, SCORES

UNWRITABLE = re.compile("[\ud800-\udfff]")  # a byte that could not be decoded, or half of a JSON escape

# nligen's own columns get their types back when they are read from text.
_OWN_TYPES = {
    "finished": "bool",
    **dict.fromkeys(("source_row", "seed", "sample"), "int"),
    **dict.fromkeys((*SCORES, *REVERSE_SCORES), "float"),
}
_SPELLINGS = {
    "bool": re.compile("true|false", re.IGNORECASE),
    "int": re.compile(r"0|-?[1-9][0-9]{0,18}"),  # not 007, which is somebody's code
    "float": re.compile(r"[0-9]+([.,][0-9]+)?([eE]-?[0-9]{1,2}|[eE]-[0-9]{3})?"),
}
_SCALARS = {"str": pa.string(), "bool": pa.bool_(), "int": pa.int64(), "float": pa.float64()}

# A shape is None (only nulls so far), a key of _SCALARS, [shape] for a list, {key: shape} for an object, or _MIXED.
_MIXED = "mixed"


def json_ready(value: Any) -> Any:
    """`value` in the types that strict JSON has."""
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, dict):
        return {key: json_ready(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [json_ready(item) for item in value]
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    return value.isoformat() if isinstance(value, datetime.date | datetime.time) else str(value)


def cell_text(value: Any) -> str:
    """`value` as one cell of a text table; a null is empty."""
    plain = json_ready(value)
    if plain is None:
        return ""
    return plain if isinstance(plain, str) else json.dumps(plain, ensure_ascii=False)


def key_text(value: Any) -> str:
    """An id, label or column name as text. Spreadsheets and pandas turn 7 into 7.0."""
    return str(int(value)) if isinstance(value, float) and value.is_integer() else cell_text(value).strip()


class ColumnType:
    """The narrowest type that holds every value seen. A column of mixed values is text."""

    def __init__(self, name: str) -> None:
        self._own = _OWN_TYPES.get(name)
        self._shape: Any = self._own
        self._seen = False

    def see(self, value: Any) -> None:
        if value is None or (self._shape == "str" and type(value) is str):
            return
        if self._own and isinstance(value, str) and _SPELLINGS[self._own].fullmatch(value):
            value = _convert(value, self._own)
        self._shape = _merge(self._shape if self._seen or self._own == "float" else None, _shape_of(value))
        self._seen = True

    def arrow(self) -> pa.DataType:
        return _arrow_type(self._shape)

    def convert(self, value: Any) -> Any:
        return _convert(value, self._shape)


def _shape_of(value: Any) -> Any:
    if value is None:
        return None
    if isinstance(value, list):
        item: Any = None
        for element in value:
            item = _merge(item, _shape_of(element))
        return _MIXED if item == _MIXED else [item]
    if isinstance(value, dict):
        fields = {key: _shape_of(element) for key, element in value.items()}
        return fields if fields and _MIXED not in fields.values() else _MIXED  # Parquet has no empty object
    kind = type(value).__name__
    return kind if kind in _SCALARS and not (kind == "int" and abs(value) >= 2**63) else _MIXED


def _merge(one: Any, other: Any) -> Any:
    if one is None or other is None or one == other:
        return other if one is None else one
    if (one, other) in (("int", "float"), ("float", "int")):
        return "float"
    if isinstance(one, list) and isinstance(other, list):
        item = _merge(one[0], other[0])
        return _MIXED if item == _MIXED else [item]
    if isinstance(one, dict) and isinstance(other, dict) and one.keys() == other.keys():
        fields = {key: _merge(one[key], other[key]) for key in one}
        return _MIXED if _MIXED in fields.values() else fields
    return _MIXED


def _arrow_type(shape: Any) -> pa.DataType:
    if isinstance(shape, list):
        return pa.list_(_arrow_type(shape[0]))
    if isinstance(shape, dict):
        return pa.struct({key: _arrow_type(field) for key, field in shape.items()})
    return _SCALARS.get(shape, pa.string())


def _convert(value: Any, shape: Any) -> Any:
    if value is None:
        return None
    if isinstance(shape, list):
        return [_convert(item, shape[0]) for item in value]
    if isinstance(shape, dict):
        return {key: _convert(value[key], field) for key, field in shape.items()}
    if shape == "float":
        return float(value.replace(",", ".") if isinstance(value, str) else value)
    if shape == "bool":
        return str(value).lower() == "true"
    if shape == "int":
        return int(value)
    return cell_text(value) if shape == _MIXED else value
