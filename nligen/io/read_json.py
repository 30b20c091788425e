"""JSON Lines and JSON. Lines and arrays are streamed; an object around the rows is read whole."""

import itertools
import json
import re
from collections.abc import Callable, Iterator
from typing import Any

from ..errors import InputError
from .cells import UNWRITABLE
from .columns import ReadOptions, names_hypothesis
from .limits import MAX_NESTING, MAX_PIECE_CHARS, check_column_count
from .raw_table import RawRow, RawTable
from .text_file import MARK, TextFile

SUFFIXES = (".json", ".jsonl", ".ndjson")

_DECODER = json.JSONDecoder(strict=False)  # takes a raw tab inside a string
_OPENING = re.compile(r'\s*(\{\s*"[^"\n]*"\s*:|\[\s*(\{\s*"|"(?:[^"\\\n]|\\.)*+"\s*[,\]]))')
_ASIDES = ("```", "//", "#")  # lines around pasted JSON: Markdown fences and comments
_LEADING_ASIDES = re.compile(r"\A(?:\s*(?:```|//|#).*\n)*\s*")
_NOT_SPACE = re.compile(r"\S")
_LINE_END = re.compile(r"[\r\n]")
_MALFORMED = object()
_TOO_DEEP = object()

Values = Iterator[tuple[int, Any]]


def looks_like_json(text: TextFile) -> bool:
    return text.suffix in SUFFIXES or bool(_OPENING.match(next(text.chunks(), "")))


def read_json(text: TextFile, options: ReadOptions) -> RawTable:
    kind, values = _find_layout(text, options)

    def rows() -> Iterator[RawRow]:
        return ((number, _as_row(value)) for number, value in values())

    columns: dict[str, None] = {}
    for number, row in rows():
        if isinstance(row, dict):
            columns.update(dict.fromkeys(row))
            check_column_count(text.name, len(columns))
        elif number > 1000 and not columns:
            break
    if not columns and any(row != "empty" for _, row in itertools.islice(rows(), 1000)):
        raise InputError(
            f"{text.name} holds no readable JSON records. Write objects such as "
            f'{{"hypothesis": "..."}}, nested at most {MAX_NESTING} deep, or name a file of plain sentences .txt.'
        )
    return RawTable(f"{kind}, {text.encoding}", list(columns), rows)


def _find_layout(text: TextFile, options: ReadOptions) -> tuple[str, Callable[[], Values]]:
    start = _LEADING_ASIDES.sub("", next(text.chunks(), ""))
    if start.startswith("[") and not re.match(r"\[.*\][ \t\r]*\n\s*[\[{]", start):
        return "JSON", lambda: enumerate(_Stream(text).array(), 1)
    first = [value for _, value in itertools.islice(_line_values(text), 5)]
    # A line of its own in an indented document can parse too, but never one that opens the document.
    indented = first[:1] == [_MALFORMED] and re.match(r'\{\s*\n|\{.*[\[{,]\s*\n\s+["{]', start)
    if not indented and not (len(first) == 1 and _unwrap(first[0], options) is not None):
        return "JSON Lines", lambda: _line_values(text)

    def documents() -> Iterator[Any]:
        for value in _Stream(text).sequence():
            inner = _unwrap(value, options)
            yield from [value] if inner is None else inner

    return "JSON", lambda: enumerate(documents(), 1)


def _line_values(text: TextFile) -> Values:
    for number, line in text.lines():
        if (line := line.removeprefix(MARK).strip()) and not line.startswith(_ASIDES):
            try:
                yield number, _DECODER.decode(line.removesuffix(","))
            except RecursionError:
                yield number, _TOO_DEEP
            except ValueError:
                yield number, _MALFORMED


def _unwrap(document: Any, options: ReadOptions) -> list[Any] | None:
    """The rows inside an object: {"data": [...]}, or one of the layouts of pandas. None if it is itself a row."""
    if not isinstance(document, dict) or not document:
        return None
    parts = list(document.values())
    if any(names_hypothesis(key, options) and isinstance(value, str) for key, value in document.items()):
        return None
    if isinstance(document.get("columns"), list) and isinstance(document.get("data"), list):
        names = [str(name) for name in document["columns"]]
        fits = [isinstance(row, list) and len(row) == len(names) for row in document["data"]]
        return [
            dict(zip(names, row, strict=True)) if fit else _MALFORMED
            for row, fit in zip(document["data"], fits, strict=True)
        ]
    by_column = any(names_hypothesis(key, options) for key in document)
    if all(isinstance(part, dict) for part in parts):
        if not by_column:
            return parts
        keys = dict.fromkeys(key for part in parts for key in part)
        return [{name: part.get(key) for name, part in document.items()} for key in keys]
    lists = {key: part for key, part in document.items() if isinstance(part, list) and part}
    of_objects = [part for part in lists.values() if isinstance(part[0], dict)]
    if by_column and not of_objects and len(lists) == len(parts) and len({len(part) for part in parts}) == 1:
        return [dict(zip(document, cells, strict=True)) for cells in zip(*parts, strict=True)]
    candidates = of_objects or list(lists.values())
    return candidates[0] if len(candidates) == 1 else None


def _as_row(value: Any) -> dict[str, Any] | str:
    if value is None:
        return "empty"
    if isinstance(value, str):
        return {"text": value}
    if value is _TOO_DEEP or _deeper_than(value, MAX_NESTING):
        return "too_deep"
    if not isinstance(value, dict):
        return "malformed"
    return "bad_encoding" if UNWRITABLE.search("".join(value)) else value


def _deeper_than(value: Any, levels: int) -> bool:
    if not isinstance(value, dict | list):
        return False
    items = value.values() if isinstance(value, dict) else value
    return levels == 0 or any(type(item) is not str and _deeper_than(item, levels - 1) for item in items)


class _Stream:
    """JSON values one at a time, holding no more text than the value at hand needs."""

    def __init__(self, text: TextFile) -> None:
        self._name = text.name
        self._chunks = text.chunks()
        self._buffer = ""
        self._position = 0
        self._lines_dropped = 0

    def sequence(self) -> Iterator[Any]:
        while self._peek():
            yield self._value()

    def array(self) -> Iterator[Any]:
        self._peek()
        self._position += 1
        while self._peek() != "]":
            yield self._value()
            if self._peek() == ",":
                self._position += 1
            elif self._peek() != "]":
                raise self._invalid("expected a comma or ]", self._position)
        self._position += 1
        if self._peek():
            raise self._invalid("text follows the closing ]", self._position)

    def _peek(self) -> str:
        """The next character that is neither space nor in an aside; empty at the end."""
        while (character := self._skip_to(_NOT_SPACE)) in ("`", "/", "#"):
            self._skip_to(_LINE_END)
        return character

    def _skip_to(self, pattern: re.Pattern[str]) -> str:
        while not (match := pattern.search(self._buffer, self._position)):
            self._position = len(self._buffer)
            if not self._extend():
                return ""
        self._position = match.start()
        return match[0]

    def _value(self) -> Any:
        while True:
            try:
                value, end = _DECODER.raw_decode(self._buffer, self._position)
            except RecursionError as error:
                raise InputError(f"{self._name} is nested more than {MAX_NESTING} deep. Flatten it.") from error
            except json.JSONDecodeError as error:
                # A fault at the end of what has been read may only be where the chunk was cut.
                cut = error.msg.startswith("Unterminated") or error.pos > len(self._buffer) - 20
                if not (cut and self._extend()):
                    raise self._invalid(error.msg.removesuffix(" at").lower(), error.pos) from error
            except ValueError as error:
                raise self._invalid("a number is too long", self._position) from error
            else:
                if end < len(self._buffer) or not self._extend():
                    self._position = end
                    return value

    def _extend(self) -> bool:
        held = len(self._buffer) - self._position
        if held > MAX_PIECE_CHARS:
            raise InputError(
                f"{self._name} holds a JSON value of more than {MAX_PIECE_CHARS:,} characters. "
                "Save the rows as JSON Lines or as a bare array, which may be of any length."
            )
        # Doubling keeps the work of parsing a long value again and again linear.
        more = "".join(itertools.islice(self._chunks, 1 + held // 1_000_000))
        if more:
            self._lines_dropped += self._buffer.count("\n", 0, self._position)
            self._buffer, self._position = self._buffer[self._position :] + more, 0
        return bool(more)

    def _invalid(self, problem: str, position: int) -> InputError:
        line = self._lines_dropped + self._buffer.count("\n", 0, position) + 1
        return InputError(f"{self._name} is not valid JSON on line {line}: {problem}. Correct it, or save it again.")
