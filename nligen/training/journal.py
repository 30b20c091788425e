"""Append-only JSON Lines files that hold slow work as it is done, and survive a kill."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any


def read_journal(path: Path) -> Iterator[Any]:
    """The entries of a journal, less any line that a kill cut short."""
    for line in path.read_bytes().splitlines() if path.exists() else ():
        try:
            yield json.loads(line)
        except ValueError:
            continue


def append_to_journal(path: Path, entries: Sequence[Any]) -> None:
    with path.open("a", encoding="ascii") as journal:
        # The line break comes first, which closes a line that was cut short.
        journal.write("".join(f"\n{json.dumps(entry)}" for entry in entries))
