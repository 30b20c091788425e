"""Files that appear whole or not at all."""

import contextlib
import errno
import glob
import os
import secrets
from collections.abc import Iterator
from pathlib import Path

from ..errors import NligenError


@contextlib.contextmanager
def atomic_write(path: str | Path, *, sweep: bool = True) -> Iterator[Path]:
    """Give a temporary path beside `path`; once the block has written it, it is synced and takes the final name.

    `sweep` first removes what killed writers of `path` left, for which it has to list the whole folder.
    """
    final = Path(path)
    # Hidden and with its own suffix, so that no pattern such as *.parquet picks up what a killed run left.
    # It is unique, so that two writers can never mix their bytes.
    temporary = final.with_name(f".{final.name}.{secrets.token_hex(4)}.partial")
    try:
        final.parent.mkdir(parents=True, exist_ok=True)
        if sweep:
            for stale in final.parent.glob(f".{glob.escape(final.name)}.{'[0-9a-f]' * 8}.partial"):
                stale.unlink(missing_ok=True)
        yield temporary
        with temporary.open("r+b") as written:
            os.fsync(written.fileno())
        temporary.replace(final)
        _sync_folder(final.parent)
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise NligenError(f"The disk is full: cannot write {final}. Free some space and run again.") from error
        raise NligenError(f"Cannot write {final}: {error.strerror or error}.") from error
    finally:
        with contextlib.suppress(OSError):
            temporary.unlink()


def write_bytes(path: Path, content: bytes) -> None:
    with atomic_write(path) as temporary:
        temporary.write_bytes(content)


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode())


def _sync_folder(folder: Path) -> None:
    """Make the rename survive a power cut, where the system can sync a folder (Windows and some mounts cannot)."""
    with contextlib.suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
