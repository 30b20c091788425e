"""From what the user typed as SRC to the reader of its format."""

import difflib
import re
from pathlib import Path

from ..errors import InputError
from .columns import ReadOptions
from .content import Content
from .raw_table import RawTable
from .read_arrow import read_folder, read_hub, read_parquet
from .read_delimited import read_delimited
from .read_json import looks_like_json, read_json
from .text_file import TextFile

_UNREADABLE = {
    b"\xd0\xcf\x11\xe0": "an old or password-protected Office file. Save it as .xlsx or .csv, with no password",
    b"%PDF-": "a PDF. Save its sentences as text, one a line",
    b"{\\rtf": "rich text. Save it as plain text, one sentence a line",
    b"\x28\xb5\x2f\xfd": "packed with zstd. Unpack it, or pack it with gzip",
    b"\xfd7zXZ\x00": "packed with xz. Unpack it, or pack it with gzip",
    b"BZh91AY": "packed with bzip2. Unpack it, or pack it with gzip",
    b"\xff\xff\xff\xff": "an Arrow file. Give the dataset folder that holds it",
    b"ARROW1\x00": "a Feather file. Save it as Parquet",
    b"SQLite format 3\x00": "a database. Export its rows as CSV",
    **dict.fromkeys((b"\x80\x04\x95", b"\x80\x05\x95"), "a pickle, which could run code. Save it as Parquet or CSV"),
    b"version https://git-lfs": "a Git LFS pointer, not the data. Run `git lfs pull`",
}
_MARKUP = re.compile(r"\s*<(\?xml\s[^>]*|!doctype\s[^>]*|html\b[^>]*)>\s*<", re.IGNORECASE)


def locate(src: str | Path) -> tuple[Path | None, str | None]:
    """The file or folder that SRC names (None for `-` and `hf:`), and the sheet or split after its colon."""
    text = str(src)
    if text == "-" or text.startswith("hf:"):
        return None, None
    path = Path(text).expanduser()
    if text and path.exists():
        return path, None
    before, _, part = text.rpartition(":")
    if before and part and Path(before).expanduser().exists():
        return Path(before).expanduser(), part
    if "://" in text:
        raise InputError(f"{text} is an address. Download the file first, or name a hub data set as hf:NAME:SPLIT.")
    beside = [entry.name for entry in path.parent.iterdir()] if path.parent.is_dir() else []
    nearest = difflib.get_close_matches(path.name, beside, n=1, cutoff=0.8)
    fix = f"Did you mean {path.parent / nearest[0]}?" if nearest else "Check the path; a hub data set is hf:NAME:SPLIT."
    raise InputError(f"There is no file or folder {text!r}. {fix}")


def open_table(name: str, path: Path | None, part: str | None, options: ReadOptions) -> tuple[RawTable, str]:
    """The input's rows and its SHA-256. A file's first bytes count for more than its name."""
    if name.startswith("hf:"):
        return read_hub(name)
    if path and path.is_dir():
        return read_folder(path, part, name)
    content = Content(path, name)
    return _read_file(content, part, options), content.sha256


def _read_file(content: Content, sheet: str | None, options: ReadOptions) -> RawTable:
    head = content.head(512)
    if head.startswith(b"PK\x03\x04"):
        from .read_workbook import read_workbook  # openpyxl is slow to import

        return read_workbook(content, sheet, options)
    if sheet is not None:
        raise InputError(f"Only workbooks and dataset folders have parts. Leave out :{sheet} from {content.name}.")
    for signature, what in _UNREADABLE.items():
        if head.startswith(signature):
            raise InputError(f"{content.name} is {what}.")
    if head.startswith(b"PAR1\x15") or content.suffix == ".parquet":
        return read_parquet(content)
    if head[257:263] in (b"ustar\x00", b"ustar "):
        raise InputError(f"{content.name} is a tar archive. Unpack it, and name the file that holds the rows.")
    if content.suffix == ".xlsx":
        raise InputError(f"{content.name} is not an xlsx workbook. Save it again, or give it the suffix of its format.")
    text = TextFile(content, options.encoding)
    start = next(text.chunks(), "")[:4096]
    if start.count("\x00") > max(8, len(start) / 10):
        raise InputError(f"{content.name} is not text. Give text, CSV, JSON, Parquet or xlsx, or the right --encoding.")
    if _MARKUP.match(start):
        raise InputError(f"{content.name} is a web page or XML. Download the data file itself, or save it as .csv.")
    return read_json(text, options) if looks_like_json(text) else read_delimited(text, options)
