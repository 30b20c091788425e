"""What the plans of generate, filter and augment share: the inputs, held-out text, an index on disk, the cutting."""

import array
import hashlib
import itertools
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from ..errors import InputError, NligenError
from ..io.formats import locate
from ..io.manifest import InputFile, JobSpec
from ..io.source import ReadOptions, Record, Source, open_source
from ..judging.checks import duplicate_key
from ..rows import Row
from .settings import Reading
from .tally import Tally

INPUT = "input"  # the stage that counts the input's rows
EXCLUDED, REPEATED = "excluded", "repeated"


class HeldOut:
    """The sentences of the `--exclude` files, at eight bytes each."""

    def __init__(self, sources: Iterable[Source]) -> None:
        texts = (text for source in sources for text in source.sentences())
        self._hashes = np.unique(np.array(array.array("q", map(_short_hash, texts)), dtype=np.int64))

    def __contains__(self, text: object) -> bool:
        if not isinstance(text, str) or not text or not len(self._hashes):
            return False
        wanted = _short_hash(text)
        return bool(self._hashes.take(self._hashes.searchsorted(wanted), mode="clip") == wanted)


class Inputs:
    """A job's input and held-out files. Opening them reports any fault in them."""

    def __init__(self, source: str | Path, settings: Reading, *, pairs: bool = False, labels: bool = False) -> None:
        if [str(source), *settings.exclude].count("-") > 1:
            raise InputError("Standard input can be read only once. Give --exclude a file.")
        self.source = open_source(source, settings.read_options, pairs=pairs, labels=labels)
        self._settings = settings
        self._excluded = sorted((_open_held_out(name, settings) for name in settings.exclude), key=lambda s: s.sha256)
        self.held_out = HeldOut(self._excluded)
        self.paths = [opened.path for opened in (self.source, *self._excluded) if opened.path]

    def spec(self, command: str, models: Mapping[str, str], resolved: Mapping[str, Any]) -> JobSpec:
        """`resolved` holds the settings that came from a model's defaults."""
        roles = {INPUT: self.source} | {f"excluded file {n}": source for n, source in enumerate(self._excluded, 1)}
        # Models and files count by their content. A judge's label order is checked, so it cannot change a score.
        settings = self._settings.model_dump(mode="json", exclude={"model", "judge", "judge_labels", "exclude"})
        settings["fast"] = settings["fast"] or None  # so that a change reads "--fast was unset"
        return JobSpec(
            command=command,
            settings=settings | dict(resolved),
            inputs={role: describe_input(source) for role, source in roles.items()},
            models=dict(models),
        )

    def records(self, tally: Tally) -> Iterator[Record]:
        """The records that hold no held-out sentence. The rest, and the rows that could not be read, are counted."""
        for reason, number in self.source.skipped.counts.items():
            tally.count(INPUT, reason, number)
            tally.list_rows(reason, self.source.skipped.lines[reason])
        left = 0
        for record in self.source:
            if record.hypothesis in self.held_out or record.premise in self.held_out:
                tally.count(INPUT, EXCLUDED)
                tally.list_rows(EXCLUDED, [record.row])
            else:
                left += 1
                yield record
        if not left:
            raise InputError(f"Every row of {self.source.name} is held out. Check the files given to --exclude.")


def describe_input(source: Source) -> InputFile:
    # A folder's hash already covers only the split that was named.
    sheet = locate(source.name)[1] if source.path and source.path.is_file() else None
    return InputFile(name=source.name, sha256=source.sha256, sheet=sheet)


def _open_held_out(name: str, settings: Reading) -> Source:
    """As the input is laid out if that fits, since a --premise-column must be held out too; else as it comes."""
    for options in (settings.read_options, ReadOptions(premise_column=settings.premise_column)):
        with suppress(InputError):
            return open_source(name, options)
    return open_source(name)


def _short_hash(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(duplicate_key(text).encode(), digest_size=8).digest(), signed=True)


class Index:
    """A plan's memory of the rows so far. It lives on disk, so that memory does not grow with the input."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        database.executescript(
            """
            PRAGMA journal_mode = OFF;
            PRAGMA synchronous = OFF;
            CREATE TABLE seen (key BLOB PRIMARY KEY, row INTEGER) WITHOUT ROWID;
            CREATE TABLE members (first INTEGER, row INTEGER, content BLOB, PRIMARY KEY (first, row)) WITHOUT ROWID;
            """
        )

    def first_row(self, row: int, *key: str) -> int:
        """The first row that had this key: `row` itself, if the key is new."""
        digest = hashlib.blake2b("\n".join(key).encode(), digest_size=16).digest()
        if self._database.execute("INSERT OR IGNORE INTO seen VALUES (?, ?)", (digest, row)).rowcount:
            return row
        return int(self._database.execute("SELECT row FROM seen WHERE key = ?", (digest,)).fetchone()[0])

    def add_to_group(self, first: int, row: int, content: bytes) -> None:
        self._database.execute("INSERT INTO members VALUES (?, ?, ?)", (first, row, content))

    def groups(self) -> Iterator[list[bytes]]:
        """Each group's contents, in the input's order."""
        members = self._database.execute("SELECT first, content FROM members ORDER BY first, row")
        for _, group in itertools.groupby(members, key=lambda member: member[0]):
            yield [content for _, content in group]


@contextmanager
def open_index(scratch: Path) -> Iterator[Index]:
    try:
        with closing(sqlite3.connect(scratch / "index.sqlite")) as database:
            yield Index(database)
    except sqlite3.OperationalError as error:
        raise NligenError(f"Cannot write to {scratch}: {error}. Free some space and run again.") from error


def cut_shards(rows: Iterable[Row], schema: pa.Schema, size: int) -> Iterator[pa.Table]:
    remaining = iter(rows)
    while shard := list(itertools.islice(remaining, size)):
        yield pa.Table.from_pylist(shard, schema)
