"""Writing xlsx: text stays text, numbers keep every digit, and no clock reaches the bytes."""

import datetime
import re
import shutil
import tempfile
import zipfile
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, BinaryIO

from openpyxl import Workbook
from openpyxl.cell import WriteOnlyCell
from openpyxl.styles import Alignment, Font
from openpyxl.utils import get_column_letter
from openpyxl.worksheet.datavalidation import DataValidation
from openpyxl.writer.excel import ExcelWriter

from ..errors import InputError
from .cells import cell_text, json_ready

MAX_ROWS = 1_048_575  # Excel's limits
MAX_CELL_CHARS = 32_767
_EXACT_INTEGERS = 10**15

# Excel spells what XML cannot hold as _x001B_, so an underscore that opens such a spelling is spelled too.
_NEEDS_ESCAPE = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4})")
_WIDE_COLUMNS = ("premise", "hypothesis", "anchor", "positive", "negative")
_WRAPPED = Alignment(wrap_text=True, vertical="top")


def write_workbook(
    stream: BinaryIO,
    names: Sequence[str],
    rows: Iterable[Iterable[Any]],
    *,
    choices: Mapping[str, Sequence[str]] | None = None,
    instructions: Sequence[str] = (),
) -> None:
    """One sheet of rows. `choices` gives columns a drop-down list; `instructions` fill a second sheet."""
    book = Workbook(write_only=True)
    sheet = book.create_sheet("rows")
    sheet.freeze_panes = "A2"
    for index, name in enumerate(names, 1):
        letter = get_column_letter(index)
        sheet.column_dimensions[letter].width = 60 if name in _WIDE_COLUMNS else 18
        if choices and name in choices:
            rule = DataValidation(type="list", formula1=f'"{",".join(choices[name])}"', allow_blank=True)
            rule.showErrorMessage = True
            rule.add(f"{letter}2:{letter}{MAX_ROWS + 1}")
            sheet.data_validations.append(rule)
    header = [_cell(sheet, name, name, 1) for name in names]
    for cell in header:
        cell.font = Font(bold=True)
    try:
        sheet.append(header)
        for number, row in enumerate(rows, 2):
            if number > MAX_ROWS + 1:
                raise InputError(f"A workbook holds at most {MAX_ROWS:,} rows. Write .parquet or .csv instead.")
            sheet.append([_cell(sheet, value, name, number) for name, value in zip(names, row, strict=True)])
    finally:
        sheet.close()
    if instructions:
        notes = book.create_sheet("instructions")
        notes.column_dimensions["A"].width = 130
        for line in instructions:
            notes.append([line])
    _save(book, stream)


def _cell(sheet: Any, value: Any, column: str, row: int) -> Any:
    plain = json_ready(value)
    if plain is None or isinstance(plain, bool):
        return plain
    if isinstance(plain, float) or (isinstance(plain, int) and abs(plain) < _EXACT_INTEGERS):
        cell = WriteOnlyCell(sheet, repr(plain))  # openpyxl would round a float to 16 digits
        cell.data_type = "n"
        return cell
    text = _NEEDS_ESCAPE.sub(lambda match: f"_x{ord(match[0]):04X}_", cell_text(plain))
    if len(text) > MAX_CELL_CHARS:
        raise InputError(
            f"Row {row} of the column {column!r} is longer than the {MAX_CELL_CHARS:,} characters that a workbook's "
            "cell holds. Write .parquet or .csv instead."
        )
    cell = WriteOnlyCell(sheet, text)
    cell.data_type = "s"  # never a formula or an error code
    if text.startswith(("=", "+", "-", "@")):
        cell.quotePrefix = True  # nor does it become one when somebody edits it
    if column in _WIDE_COLUMNS:
        cell.alignment = _WRAPPED
    return cell


def _save(book: Workbook, stream: BinaryIO) -> None:
    book.properties.creator = "nligen"
    book.properties.created = book.properties.modified = datetime.datetime(2000, 1, 1)
    with tempfile.TemporaryFile() as draft:
        ExcelWriter(book, zipfile.ZipFile(draft, "w")).save()
        # openpyxl stamps each member with the time of day, so they are packed again without it.
        with zipfile.ZipFile(draft) as stamped, zipfile.ZipFile(stream, "w") as archive:
            for member in stamped.infolist():
                entry = zipfile.ZipInfo(member.filename)
                entry.compress_type, entry.file_size, entry.create_system = zipfile.ZIP_DEFLATED, member.file_size, 0
                with stamped.open(member) as source, archive.open(entry, "w") as target:
                    shutil.copyfileobj(source, target)
