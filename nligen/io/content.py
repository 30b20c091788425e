"""The bytes of a file or of standard input: hashed, unpacked, and readable any number of times."""

import gzip
import hashlib
import io
import sys
import tempfile
import weakref
import zlib
from pathlib import Path
from typing import IO, Any

from ..errors import InputError, NligenError
from .limits import check_unpacked_size

CHUNK_BYTES = 1 << 20


class Content:
    """`path` is None for standard input. `sha256` is of the bytes as given, so it matches `sha256sum`."""

    def __init__(self, path: Path | None, name: str) -> None:
        self.name = name
        self.suffix = Path(path.name.lower().removesuffix(".gz")).suffix if path else ""
        if path is None and (sys.stdin is None or sys.stdin.isatty()):
            raise InputError("`-` reads standard input, but nothing is piped in. Pipe a file in, or give its name.")
        # The handle stays open, so a file that is replaced or deleted during a long job still reads the same.
        self._file: IO[bytes] = self._hold(path.open("rb")) if path else sys.stdin.buffer
        if path is None or not path.is_file():  # a pipe can be read only once
            self._file = self._spool(self._file, None)
        with self.open() as stream:
            self.sha256 = hashlib.file_digest(stream, "sha256").hexdigest()
            size = stream.tell()
        if self.head(2) == b"\x1f\x8b":
            try:
                self._file = self._spool(gzip.GzipFile(fileobj=self.open()), size)
            except (gzip.BadGzipFile, EOFError, zlib.error) as error:
                raise InputError(f"{name} is a damaged or unfinished gzip file. Copy or pack it again.") from error

    def open(self) -> io.BufferedReader:
        return io.BufferedReader(_Cursor(self._file), 1 << 16)

    def head(self, size: int) -> bytes:
        with self.open() as stream:
            return stream.read(size)

    def _hold(self, file: IO[bytes]) -> IO[bytes]:
        weakref.finalize(self, file.close)
        return file

    def _spool(self, stream: IO[bytes] | gzip.GzipFile, packed_size: int | None) -> IO[bytes]:
        """Copy to a temporary file with no name, which even a killed process does not leave behind."""
        spool = self._hold(tempfile.TemporaryFile())  # noqa: SIM115
        while chunk := stream.read(CHUNK_BYTES):
            try:
                spool.write(chunk)
                spool.flush()
            except OSError as error:
                raise NligenError(
                    f"Cannot copy {self.name} to {tempfile.gettempdir()}: {error.strerror}. "
                    "Free some space, or set TMPDIR to another folder."
                ) from error
            if packed_size is not None:
                check_unpacked_size(self.name, packed_size, spool.tell())
        return spool


class _Cursor(io.RawIOBase):
    """A position of its own in a shared file, so that two passes can be under way at once."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._file.seek(self._position)
        self._position = self._file.seek(offset, whence)
        return self._position

    def readinto(self, buffer: Any) -> int:
        self._file.seek(self._position)
        data = self._file.read(len(buffer))
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)
