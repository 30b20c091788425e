import io
import sys

import openpyxl
import pytest

from nligen.io.source import ReadOptions, open_source


@pytest.fixture
def read(tmp_path):
    """Save text or bytes under a name, and open that file."""

    def save_and_open(name, content, *, pairs=False, labels=False, **options):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return open_source(path, ReadOptions(**options), pairs=pairs, labels=labels)

    return save_and_open


@pytest.fixture
def workbook():
    """The bytes of a workbook with the given sheets of rows."""

    def build(**sheets):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for title, rows in sheets.items():
            sheet = book.create_sheet(title)
            for row in rows:
                sheet.append(row)
        stream = io.BytesIO()
        book.save(stream)
        return stream.getvalue()

    return build


@pytest.fixture
def pipe_in(monkeypatch):
    return lambda data: monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
