"""From a grid of cells (delimited text or a sheet) to named columns: titles, the header, blank and ragged rows."""

import itertools
import logging
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from ..errors import InputError
from .cells import key_text
from .columns import ReadOptions, is_known_name, names_hypothesis, plain_name
from .label_names import is_label_name
from .limits import check_column_count
from .raw_table import RawRow, RawTable

logger = logging.getLogger(__name__)

# A row's number, with its cells or the reason why it has none. An empty cell is None.
GridRow = tuple[int, Sequence[Any] | str]
Sample = list[tuple[int, list[str]]]

SAMPLE_ROWS = 50
FENCE = re.compile(r"\s*```\w*\s*")
_RULE = re.compile(r"\s*:?-{3,}:?\s*")
_TITLE_ROWS = 4
_NUMBER = re.compile(r"[-+]?[\d.,]+")


def take_sample(grid: Iterable[GridRow]) -> Sample:
    """The first rows that are not blank, as short texts."""
    rows = ((number, cells) for number, cells in grid if not isinstance(cells, str) and not _is_blank(cells))
    rows = ((number, cells) for number, cells in rows if not _is_markdown(cells))
    return [
        (number, [key_text(cell)[:500] if cell is not None else "" for cell in cells])
        for number, cells in itertools.islice(rows, SAMPLE_ROWS)
    ]


def named_header(sample: Sample, options: ReadOptions) -> int | None:
    """The index of the row that names the hypothesis column, if there is one."""
    best, best_score = None, (0, 0)
    for index, (_, cells) in enumerate(sample):
        if not any(names_hypothesis(cell, options) and not _ends_sentence(cell, options) for cell in cells):
            continue
        # Further down, "text" may be a value. A header has only titles and notes above it, and no sentences in it.
        as_wide_above = sum(_filled(above) >= _filled(cells) for _, above in sample[:index])
        if index and (as_wide_above > 3 or any(cell.endswith(".") and _is_sentence(cell) for cell in cells)):
            continue
        score = (sum(map(is_known_name, cells)), _filled(cells))  # the title may be "Claims" too
        if score > best_score and (best is None or _filled(sample[best][1]) == 1):
            best, best_score = index, score
    return best


def grid_table(name: str, description: str, grid: Callable[[], Iterator[GridRow]], options: ReadOptions) -> RawTable:
    sample = take_sample(grid())
    index = named_header(sample, options)
    if index is None:
        _refuse_packed_columns(name, sample, options)
    if index is None and (index := _unnamed_header(sample)) is not None:
        line, guess = sample[index]
        if options.column or _filled(guess) == 1:  # otherwise an error follows, which lists these names
            logger.warning("%s: line %d (%r) is read as the header.", name, line, ", ".join(filter(None, guess))[:80])
    header: list[str]
    if index is None:
        header_line, header = 0, []
        width = max((_width(cells) for _, cells in grid() if not isinstance(cells, str)), default=0)
    else:
        header_line, header = sample[index]
        width = len(header)
    titles = [""] * width if header in _numbered_headers(width) else [*header, *[""] * (width - len(header))]
    # Spreadsheets pad a table with columns that have neither a name nor a value.
    unused = {place for place, title in enumerate(titles) if not title}
    for number, cells in grid():
        if not unused:
            break
        if number > header_line and not isinstance(cells, str):
            unused -= {place for place in unused if place < len(cells) and not _is_blank([cells[place]])}
    names = {place: title for place, title in enumerate(_unique(titles)) if place not in unused}
    check_column_count(name, len(names))
    label_is_last = bool(header) and plain_name(header[-1]) == "goldlabel"

    def rows() -> Iterator[RawRow]:
        for number, cells in grid():
            if number <= header_line:
                continue
            if isinstance(cells, str):
                yield number, cells
            elif len(cells) == 1 and cells[0] == "":  # how a file of one column spells an empty cell
                yield number, "empty"
            elif _is_blank(cells) or _is_markdown(cells):
                continue
            elif header and _repeats(header, cells):
                yield number, "repeated_header"
            elif len(cells) <= width or _is_blank(cells[width:]):
                yield number, {title: cells[place] if place < len(cells) else None for place, title in names.items()}
            elif label_is_last and all(cell in (None, "-") or is_label_name(cell) for cell in cells[width - 1 :]):
                # GLUE's SNLI: some rows list more annotators than the header, and the gold label still comes last.
                yield number, {title: cells[place if place < width - 1 else -1] for place, title in names.items()}
            else:
                yield number, "malformed"  # an unquoted separator has shifted the cells

    where = f"header on line {header_line}" if header else "no header"
    return RawTable(f"{description}, {where}", list(names.values()), rows)


def _refuse_packed_columns(name: str, sample: Sample, options: ReadOptions) -> None:
    """A spreadsheet that opened a CSV with the wrong separator holds each whole line in one cell."""
    for number, cells in sample[:_TITLE_ROWS]:
        for separator in ",;\t":
            names = [part.strip('"') for part in "".join(cells).split(separator)]
            packed = _filled(cells) == 1 and len(names) > 1 and not any(part.startswith(" ") for part in names)
            if packed and named_header([(number, names)], options) is not None:
                raise InputError(
                    f"Line {number} of {name} has the names of several columns in one cell. Give the file that was "
                    f"opened to make it, or split the cells at {separator!r} (Text to Columns) and save it again."
                )


def _repeats(header: Sequence[str], cells: Sequence[Any]) -> bool:
    """Whether a row is the header again, in any letter case."""
    return len(cells) == len(header) and all(
        str(cell or "").strip().casefold() == title.casefold() for cell, title in zip(cells, header, strict=True)
    )


def _is_markdown(cells: Sequence[Any]) -> bool:
    """A code fence, or the rule under a header, around a table that was pasted from a chat or a README."""
    filled = [cell for cell in cells if cell is not None]
    if len(cells) == 1:
        return bool(FENCE.fullmatch(str(cells[0])))
    return len(filled) > 1 and all(isinstance(cell, str) and _RULE.fullmatch(cell) for cell in filled)


def _unnamed_header(sample: Sample) -> int | None:
    """The index of a header whose names are unusual: the first row of full width, unless it looks like data."""
    if not sample:
        return None
    if sample[0][1] in _numbered_headers(len(sample[0][1])):
        return 0
    usual = Counter(_filled(cells) for _, cells in sample).most_common(1)[0][0]
    index = next(index for index, (_, cells) in enumerate(sample) if _filled(cells) >= min(usual, 2))
    cells = [cell for cell in sample[index][1] if cell]
    if any(_is_sentence(cell) or _NUMBER.fullmatch(cell) or (len(cell) > 1 and is_label_name(cell)) for cell in cells):
        return None
    if len(cells) > 1:
        return index
    below = [any(map(_is_sentence, row)) for _, row in sample[index + 1 :]]
    return index if len(cells[0].split()) <= 2 and sum(below) > len(below) / 2 else None


def _numbered_headers(width: int) -> tuple[list[str], list[str]]:
    """What pandas writes for columns that have no names, without its index and with it."""
    numbers = [str(number) for number in range(width)]
    return numbers, ["", *numbers[:-1]]


def _ends_sentence(cell: str, options: ReadOptions) -> bool:
    return cell.endswith((".", "!", "?")) and cell != options.column


def _is_sentence(cell: str) -> bool:
    word_count = len(cell.split())
    return word_count > 4 or (cell.endswith((".", "!")) and cell.lower() != "no.") or (word_count > 2 and "?" in cell)


def _is_blank(cells: Sequence[Any]) -> bool:
    return all(cell is None or (isinstance(cell, str) and not cell.strip()) for cell in cells)


def _filled(cells: Sequence[str]) -> int:
    return sum(map(bool, cells))


def _width(cells: Sequence[Any]) -> int:
    return next((place for place in range(len(cells), 0, -1) if cells[place - 1] is not None), 0)


def _unique(titles: Sequence[str]) -> list[str]:
    names: dict[str, None] = {}
    for place, title in enumerate(titles, 1):
        # A byte that is not UTF-8 could not be written out again as part of a name.
        base = title.encode(errors="backslashreplace").decode() or f"column_{place}"
        options = itertools.chain([base], (f"{base} ({copy})" for copy in itertools.count(2)))
        names[next(option for option in options if option not in names)] = None
    return list(names)
