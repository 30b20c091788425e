"""Bytes as lines of text. No character is ever replaced: what cannot be decoded is set aside or refused."""

import codecs
import io
import logging
import re
from collections.abc import Iterator

from ..errors import InputError
from .content import CHUNK_BYTES, Content
from .limits import MAX_PIECE_CHARS

logger = logging.getLogger(__name__)

MARK = "\ufeff"  # a file's first is dropped here; files joined with `cat` have more, each at the start of a record

_MARKS = {  # UTF-32's little-endian mark begins with UTF-16's, so it comes first
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_UNDECODED = re.compile("[\udc80-\udcff]")  # how `surrogateescape` keeps a byte that is not UTF-8
# What other encodings look like as Windows-1252: runs of accented letters, or a capital or a sign within a word.
_NOT_WESTERN = re.compile(r"[À-ÿ]{4}|[^\x00-\x7f]{6}|[a-z][À-ÖØ-ÞŠŽŒŸ‚ƒ]|[a-z][¡-¬¯-³¹-¿†‡ˆ‰˜][a-z]|[\x00-\x08]")


class TextFile:
    def __init__(self, content: Content, encoding: str | None) -> None:
        self.name = content.name
        self.suffix = content.suffix
        self._content = content
        self.encoding = _checked(encoding) if encoding else _detect(content)

    def chunks(self) -> Iterator[str]:
        return self._read(by_line=False)

    def lines(self) -> Iterator[tuple[int, str]]:
        """Numbered lines with their ends. Only LF, CR and CRLF end a line: U+2028 and its kin are text."""
        for number, line in enumerate(self._read(by_line=True), 1):
            if len(line) > MAX_PIECE_CHARS:
                raise InputError(
                    f"Line {number} of {self.name} is longer than {MAX_PIECE_CHARS:,} characters. "
                    "Put one sentence or record on each line."
                )
            yield number, line

    def _read(self, *, by_line: bool) -> Iterator[str]:
        stream = self._content.open()
        if stream.read(3) != codecs.BOM_UTF8:
            stream.seek(0)
        errors = "surrogateescape" if self.encoding == "utf-8" else "strict"
        with io.TextIOWrapper(stream, self.encoding, errors, newline="") as text:
            try:
                while piece := text.readline(MAX_PIECE_CHARS + 1) if by_line else text.read(CHUNK_BYTES):
                    yield piece
            except UnicodeError as error:
                raise InputError(
                    f"{self.name} is not valid {self.encoding}. Give its --encoding, or save it as UTF-8."
                ) from error


def _checked(encoding: str) -> str:
    try:
        "".encode(encoding)  # also refuses codecs that are not for text, such as base64
    except (LookupError, UnicodeError) as error:
        raise InputError(f"Unknown --encoding {encoding!r}. Give one such as utf-8, utf-16 or cp1252.") from error
    return codecs.lookup(encoding).name


def _detect(content: Content) -> str:
    head = content.head(4096)
    for mark, encoding in _MARKS.items():
        if head.startswith(mark):
            return encoding
    # Unmarked UTF-16: in English text every other byte is zero.
    even, odd = head[0::2].count(0), head[1::2].count(0)
    if max(even, odd) > len(head) / 4 and min(even, odd) < len(head) / 16:
        return "utf-16-le" if odd > even else "utf-16-be"

    decoder = codecs.getincrementaldecoder("utf-8")("surrogateescape")
    decoded = undecoded = 0  # characters beyond ASCII
    sample = b""
    with content.open() as stream:
        while chunk := stream.read(CHUNK_BYTES):
            if chunk.isascii():
                continue
            text = decoder.decode(chunk, final=len(chunk) < CHUNK_BYTES).removeprefix(MARK)
            faults = _UNDECODED.subn("", text)[1]
            undecoded += faults
            decoded += len(text) - len(text.encode("ascii", "ignore")) - faults
            if faults and not sample:
                sample = chunk.removeprefix(codecs.BOM_UTF8)
    if decoded >= undecoded:  # UTF-8, though a few of its rows may be damaged
        return "utf-8"
    # Detectors guess wildly on English with a few accents, so only the likely encoding is tried.
    western = sample.decode("cp1252", "surrogateescape")
    if not decoded and not _UNDECODED.search(western) and not _NOT_WESTERN.search(western):
        logger.warning("%s is not UTF-8, so it is read as Windows-1252. If it is not, give --encoding.", content.name)
        return "cp1252"
    raise InputError(
        f"{content.name} is neither UTF-8 nor plainly Windows-1252 text. "
        "Give its --encoding (such as cp1252, cp1251, mac-roman or shift-jis), or save it as UTF-8."
    )
