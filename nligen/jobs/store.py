"""A job's record of progress: a folder with a file for each planned shard and one for each finished shard."""

import shutil
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
from pydantic import BaseModel

from ..io.atomic import atomic_write, write_text
from ..io.manifest import JobSpec
from .tally import Tally
from .worker import Work, Worker

# Reads the input and yields the rows of each shard. It gets a folder for scratch files, and a tally to count into.
Planner = Callable[[Path, Tally], Iterable[pa.Table]]

_TALLY_KEY = b"nligen.tally"


class Plan(BaseModel):
    spec: JobSpec
    shard_sizes: list[int]
    tally: Tally


@dataclass(frozen=True)
class ShardStore:
    """Every file appears whole or not at all, so a kill at any point loses only the shards being worked on."""

    folder: Path

    def read_plan(self) -> Plan | None:
        path = self.folder / "plan.json"
        return Plan.model_validate_json(path.read_bytes()) if path.is_file() else None

    def write_plan(self, spec: JobSpec, planner: Planner) -> Plan:
        self.discard()
        scratch = self.folder / "scratch"
        scratch.mkdir(parents=True)
        tally, sizes = Tally(), []
        for index, rows in enumerate(planner(scratch, tally)):
            _write(self._path(index, "input"), rows)
            sizes.append(len(rows))
        shutil.rmtree(scratch)
        plan = Plan(spec=spec, shard_sizes=sizes, tally=tally)
        write_text(self.folder / "plan.json", plan.model_dump_json())
        return plan

    def rows(self, index: int) -> pa.Table:
        return _read(self._path(index, "input"))

    def is_done(self, index: int) -> bool:
        return self._path(index, "result").is_file()

    def has_progress(self) -> bool:
        return any(self.folder.glob("*.result.arrow"))

    def run(self, index: int, work: Work, worker: Worker) -> None:
        """Work one shard and commit it. Every executor calls this."""
        tally = Tally()
        worker.begin_shard()
        result = work(self.rows(index), worker, tally)
        tally.devices, tally.precision = worker.devices_used, sorted(worker.precision_used)
        _write(self._path(index, "result"), result.replace_schema_metadata({_TALLY_KEY: tally.model_dump_json()}))

    def results(self, indices: Iterable[int], tally: Tally | None = None) -> Iterator[pa.Table]:
        """The results of finished shards; their counts are added to `tally`."""
        for index in indices:
            result = _read(self._path(index, "result"))
            if tally is not None:
                tally.add(Tally.model_validate_json(result.schema.metadata[_TALLY_KEY]))
            yield result.replace_schema_metadata(None)

    def discard(self) -> None:
        # The plan goes first: without it, whatever a kill leaves behind is never trusted.
        (self.folder / "plan.json").unlink(missing_ok=True)
        shutil.rmtree(self.folder, ignore_errors=True)

    def _path(self, index: int, kind: str) -> Path:
        return self.folder / f"{index:06d}.{kind}.arrow"


def _write(path: Path, table: pa.Table) -> None:
    options = pa.ipc.IpcWriteOptions(compression="zstd", use_threads=False)
    with (
        atomic_write(path, sweep=False) as temporary,  # the folder grows with the job, and goes at its end
        temporary.open("wb") as stream,
        pa.ipc.new_file(stream, table.schema, options=options) as writer,
    ):
        writer.write_table(table)


def _read(path: Path) -> pa.Table:
    return pa.ipc.open_file(path.read_bytes()).read_all()
