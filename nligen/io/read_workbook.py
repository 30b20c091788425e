"""Reading xlsx, a row at a time."""

import contextlib
import datetime
import re
import warnings
import zipfile
from collections.abc import Iterator
from typing import Any

import openpyxl

from ..errors import InputError, NligenError, unknown_choice
from .columns import ReadOptions
from .content import Content
from .header import GridRow, grid_table, named_header, take_sample
from .limits import MAX_HELD_BYTES, check_unpacked_size
from .raw_table import RawTable

# Excel's spelling of characters that XML cannot hold, and of the underscore that would look like one.
_ESCAPE = re.compile(r"_x(00[01][0-9A-F]|005F|FFF[EF])_", re.IGNORECASE)
_LAST_ROW = 1_048_576


def read_workbook(content: Content, sheet_name: str | None, options: ReadOptions) -> RawTable:
    name = content.name
    with _reading(name):
        _check_size(content)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about styles and extensions, which do not matter here
            book = openpyxl.load_workbook(content.open(), read_only=True, data_only=True, keep_links=False)
    sheets = {sheet.title: sheet for sheet in book.worksheets}

    def grid(title: str) -> Iterator[GridRow]:
        sheet: Any = sheets[title]
        sheet.reset_dimensions()  # some programs declare too small a range, and openpyxl would stop there
        with _reading(content.name):
            for number, cells in enumerate(sheet.iter_rows(), 1):
                if number > _LAST_ROW:
                    raise ValueError("more rows than a sheet can have")
                yield number, [_value(cell) for cell in cells]

    if sheet_name is None:
        samples = {title: take_sample(grid(title)) for title in sheets if sheets[title].sheet_state == "visible"}
        named = [title for title, sample in samples.items() if named_header(sample, options) is not None]
        candidates = named or [title for title, sample in samples.items() if sample]
        if not candidates:
            raise InputError(f"{name} has no rows. Put one sentence on each row of a sheet.")
        if len(candidates) > 1:
            raise InputError(
                f"{name} has several sheets that could hold the rows: {', '.join(map(repr, candidates))}. "
                f"Name one, as in {f'{name}:{candidates[0]}'!r}."
            )
        sheet_name = candidates[0]
    elif sheet_name not in sheets:
        raise unknown_choice("sheet", sheet_name, sheets)
    return grid_table(name, f"workbook, sheet {sheet_name!r}", lambda: grid(sheet_name), options)


@contextlib.contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except NligenError:
        raise
    except Exception as error:  # openpyxl passes on whatever zipfile, zlib and the XML parser raise
        raise InputError(
            f"{name} is a zip archive but not a readable xlsx workbook. Unpack it, or save it again as .xlsx or .csv."
        ) from error


def _check_size(content: Content) -> None:
    with zipfile.ZipFile(content.open()) as archive:
        members = archive.infolist()  # zipfile never unpacks a member past the size that it declares
    check_unpacked_size(content.name, sum(m.compress_size for m in members), sum(m.file_size for m in members))
    if sum(m.file_size for m in members if "worksheets/" not in m.filename) > MAX_HELD_BYTES:
        raise InputError(f"{content.name} holds over {MAX_HELD_BYTES:,} bytes of text and pictures. Save it as .csv.")


def _value(cell: Any) -> Any:
    value = cell.value
    if cell.data_type == "e":  # #NAME? and the like, where a formula failed
        return None
    if isinstance(value, str):
        return _ESCAPE.sub(lambda match: chr(int(match[1], 16)), value) or None
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return value.date()
    if type(value) is int and re.fullmatch("00+", cell.number_format or ""):  # 7, shown as 007
        return str(value).zfill(len(cell.number_format))
    return value
