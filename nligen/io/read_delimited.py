"""CSV, TSV and plain text. The separator and the quoting are told from the content, as names often mislead."""

import csv
import itertools
import re
import statistics
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from ..errors import InputError
from .columns import ReadOptions, is_known_name, names_hypothesis
from .header import FENCE, SAMPLE_ROWS, GridRow, Sample, grid_table, named_header, take_sample
from .limits import MAX_PIECE_CHARS
from .raw_table import RawRow, RawTable
from .text_file import MARK, TextFile

Lines = Iterable[tuple[int, str]]

_SEPARATORS = {"\t": "tab", ",": "comma", ";": "semicolon", "|": "bar"}
_ONE_COLUMN = "\ud800"  # a separator that no decoded text holds
_SAMPLE_LINE_CHARS = 100_000
_TITLE_LINES = 2
_INVISIBLE = re.compile(r"[\s\x00\x1a\u200b\ufeff]*")  # with padding, DOS's end-of-file mark and zero-width spaces
_MAX_CELLS = 20_000  # more than the columns that a spreadsheet can pad a row to
_MAX_LINES_READ_AGAIN = 2_000_000

# The limit is the whole process's and far too low by default. Ours is enforced on the lines.
csv.field_size_limit(max(csv.field_size_limit(), 2 * MAX_PIECE_CHARS))


@dataclass(frozen=True)
class _Dialect:
    separator: str
    quoted: bool = True
    padded: bool = False  # a space follows each separator
    width: int = 1  # the cells of a whole row


def read_delimited(text: TextFile, options: ReadOptions) -> RawTable:
    filled = ((number, line) for number, line in text.lines() if _holds_text(line) and len(line) < _SAMPLE_LINE_CHARS)
    head = list(itertools.islice(filled, SAMPLE_ROWS))
    is_table = text.suffix in (".csv", ".tsv", ".tab")
    dialect = _find_dialect(head, options, is_table=is_table)
    if dialect is None and not is_table:
        return _read_sentences(text, head, options)
    chosen = dialect or _Dialect(_ONE_COLUMN)
    if chosen.separator == "\t" or (dialect is None and text.suffix != ".csv"):
        chosen = _Dialect(chosen.separator, quoted=_uses_quoting(text, chosen.separator, chosen.width))
    kind = f"{_SEPARATORS[chosen.separator]}-separated" if dialect else "one column"
    return grid_table(text.name, f"{kind}, {text.encoding}", lambda: _grid(text.name, text.lines(), chosen), options)


def _read_sentences(text: TextFile, head: list[tuple[int, str]], options: ReadOptions) -> RawTable:
    name, header_line = "text", 0
    for index, (number, line) in enumerate(head[: _TITLE_LINES + 1]):
        word = line.strip().removesuffix(":")
        is_name = names_hypothesis(word, options) and (word.isalnum() or word == options.column)
        if is_name and _may_be_header(head, index):
            name, header_line = word, number

    def rows() -> Iterator[RawRow]:
        lines = ((number, line.removeprefix(MARK)) for number, line in text.lines() if number > header_line)
        return ((number, {name: line}) for number, line in lines if _holds_text(line))

    where = f", header on line {header_line}" if header_line else ""
    return RawTable(f"one sentence a line, {text.encoding}{where}", [name], rows)


def _holds_text(line: str) -> bool:
    return not (_INVISIBLE.fullmatch(line) or FENCE.fullmatch(line))


def _may_be_header(head: list[tuple[int, str]], index: int) -> bool:
    """In a text file only a short title can stand above a header: a line that ends as a sentence is a hypothesis."""
    return index <= _TITLE_LINES and not any(line.rstrip().endswith(tuple('.!?"”')) for _, line in head[:index])


def _find_dialect(head: list[tuple[int, str]], options: ReadOptions, *, is_table: bool) -> _Dialect | None:
    """None where the lines have no columns."""
    samples: dict[_Dialect, Sample] = {}
    named: list[tuple[tuple[int, int], _Dialect]] = []
    for separator in _SEPARATORS:
        dialect = _Dialect(separator, quoted=separator != "\t")
        sample = take_sample(_grid("", head, dialect))
        samples[dialect] = sample = [(number, [cell.strip('"') for cell in cells]) for number, cells in sample]
        if (index := named_header(sample, options)) is None:
            continue
        number, cells = sample[index]
        known = sum(map(is_known_name, cells))
        padded = len(cells) > 1 and dict(head)[number].count(f"{separator} ") >= len(cells) - 1
        # In a text file "Claim, then evidence" is a sentence. Only an unmistakable header makes it a table.
        all_names = known == len(cells) or not (padded or cells[-1].endswith((".", "!", "?")))
        unmistakable = all_names and _may_be_header(head, index)
        if is_table or separator == "\t" or unmistakable:
            named.append(((known, len(cells)), _Dialect(separator, dialect.quoted, padded, len(cells))))
    if named:
        (_, width), dialect = max(named, key=lambda entry: entry[0])
        if width > 1:
            return dialect
        if is_table:
            return None
    for dialect, sample in samples.items():
        if dialect.separator == "\t":  # a tab at either end of a sentence is stray
            widths = [sum(map(bool, cells)) for _, cells in sample]
        elif is_table or options.column:
            widths = [len(cells) for _, cells in sample]
        else:
            continue
        if _mostly_columns(widths, ragged=dialect.separator == "\t"):
            return replace(dialect, width=statistics.mode(len(cells) for _, cells in sample))
    return None


def _mostly_columns(widths: list[int], *, ragged: bool) -> bool:
    counts = Counter(width for width in widths if width > 1)
    return (counts.total() if ragged else max(counts.values(), default=0)) > 0.6 * len(widths)


def _uses_quoting(text: TextFile, separator: str, width: int) -> bool:
    """Whether a program quoted the cells of this TSV, or its quotes belong to the sentences, as in most corpora."""
    if not any('"' in chunk for chunk in text.chunks()):
        return False
    cell = re.compile(f'"(?:[^"]|"")*+"|[^{separator}]*')
    escapes = broken = records = with_quoted = 0
    quoted_comma = bare_comma = bare_quote = False
    try:
        for _, lines, cells in _records(text.name, text.lines(), _Dialect(separator)):
            if cells is None:
                broken += 1
                continue
            whole_rows = width > 1 and all(line.count(separator) == width - 1 for line in lines)
            if whole_rows and (len(lines) > 1 or len(cells) != width):
                broken += 1  # cells or rows lie between an opening quote and, say, an inch mark
                continue
            spelled = cell.findall("".join(lines).rstrip("\r\n"))
            quoted = [part[1:-1] for part in spelled if part.startswith('"')]
            bare = [part for part in spelled if not part.startswith('"')]
            escapes += any(mark in part for part in quoted for mark in ('"', separator, "\n", "\r"))
            records += any(spelled)
            with_quoted += bool(quoted)
            quoted_comma |= any("," in part for part in quoted)
            bare_comma |= any("," in part for part in bare)
            bare_quote |= any('"' in part for part in bare)
    except InputError:  # a quote that never closes
        return False
    if escapes or broken:
        return escapes > broken
    # Only whole cells in quotes are left. R quotes all text, and Excel all cells with a comma.
    return not bare_quote and (with_quoted == records or (quoted_comma and not bare_comma))


def _grid(name: str, lines: Lines, dialect: _Dialect) -> Iterator[GridRow]:
    for number, spelled, cells in _records(name, lines, dialect):
        if cells is None:
            yield number, [spelled[0]] if dialect.separator == _ONE_COLUMN else "malformed"
        else:
            yield number, [""] if spelled[0].strip() == '""' else [cell or None for cell in cells]


def _records(name: str, lines: Lines, dialect: _Dialect) -> Iterator[tuple[int, list[str], list[str] | None]]:
    """Each record's first line number, its lines, and its cells (None where its quotes do not pair).

    A stray quote costs one line: the lines that it swallowed are read again as records of their own.
    """
    fresh = iter(lines)
    returned: deque[tuple[int, str]] = deque()
    read_again = 0

    def take() -> tuple[int, str] | None:
        return returned.popleft() if returned else next(fresh, None)

    def feed(taken: list[tuple[int, str]]) -> Iterator[str]:
        yield taken[0][1]
        size = 0
        while following := take():
            taken.append(following)
            size += len(following[1]) + 100  # what holding a line costs, however short
            if size > MAX_PIECE_CHARS or read_again > _MAX_LINES_READ_AGAIN:
                raise InputError(
                    f"The quote on line {taken[0][0]} of {name} is not closed within {MAX_PIECE_CHARS:,} characters. "
                    'Close it, or write a quote inside a cell as "".'
                )
            yield following[1]

    while first := take():
        number, line = first[0], first[1].removeprefix(MARK)
        if not dialect.quoted or '"' not in line:
            cells = line.rstrip("\r\n").split(dialect.separator, _MAX_CELLS)
            yield number, [line], [cell.lstrip(" ") for cell in cells] if dialect.padded else cells
            continue
        taken = [(number, line)]
        try:
            parser = csv.reader(feed(taken), delimiter=dialect.separator, skipinitialspace=dialect.padded, strict=True)
            cells = next(parser)
        except csv.Error:
            returned.extendleft(reversed(taken[1:]))
            read_again += len(taken) - 1
            yield number, [line], None
        else:
            yield number, [spelled for _, spelled in taken], cells
