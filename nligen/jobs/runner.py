"""The course of every job: plan once, finish the missing shards, then write the output and its manifest."""

import logging
import shutil
import tempfile
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from ..errors import InputError
from ..io.manifest import Counts, JobSpec, Manifest, describe_output, library_versions, read_manifest
from ..progress import OnProgress
from .destination import Destination
from .executors import Execution, run_shards
from .store import Plan, Planner, ShardStore
from .tally import Tally
from .verifying import find_faults
from .worker import Work

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Job:
    spec: JobSpec
    sources: Sequence[str | Path]  # as the user named them; the output may not touch them
    plan: Planner
    work: Work
    schema: pa.Schema  # of the output's rows
    stage: str  # what progress is called, such as "Judging pairs"


@dataclass(frozen=True)
class Summary:
    """What a job did. `counts` and `set_aside` are as in its manifest."""

    output: Path | None
    counts: Counts
    set_aside: dict[str, list[int]]


@dataclass(frozen=True)
class Staged:
    """A finished file that waits to be moved into place."""

    path: Path
    final: Path
    rows: int | None = None


Results = Callable[[], Iterator[pa.Table]]  # reads the shards' results afresh, in order

# Writes the output into the staging folder from the shards' results. The tally holds the plan's and the shards' counts.
Finish = Callable[[Results, Tally], list[Staged]]


def run_job(
    job: Job, destination: Destination, finish: Finish, execution: Execution, overwrite: bool, on_progress: OnProgress
) -> Summary:
    """Run `job`, or go on with it, or find it finished."""
    destination.check(job.sources, overwrite)
    with destination.claim():
        store = destination.store(job.spec.fingerprint())
        manifest = None if overwrite else _finished_earlier(job, destination, store)
        if manifest is None:
            plan = _plan_or_resume(job, store)
            tally = plan.tally.model_copy(deep=True)
            with (
                _promising_to_resume(store),
                closing(run_shards(job.work, store, plan, execution, on_progress, job.stage)) as shards,
            ):
                for _ in store.results(shards, tally):
                    pass
                shutil.rmtree(destination.staging, ignore_errors=True)
                destination.staging.mkdir()
                files = finish(lambda: store.results(range(len(plan.shard_sizes))), tally)
                manifest = Manifest(
                    **job.spec.model_dump(),
                    versions=library_versions(),
                    devices=tally.devices,
                    precision=tally.precision,
                    counts=tally.with_totals(),
                    set_aside=tally.set_aside,
                    outputs=[
                        describe_output(file.path, destination.listed_as(file.final), file.rows) for file in files
                    ],
                )
                destination.publish({file.path: file.final for file in files}, manifest)
    return Summary(destination.path, manifest.counts, manifest.set_aside)


def stream_job(
    job: Job, execution: Execution, tally: Tally, on_progress: OnProgress
) -> Generator[pa.Table, None, None]:
    """Each shard's result as soon as it is ready, with nothing kept for a later run."""
    with temporary_plan(job) as (store, plan):
        tally.add(plan.tally)
        with closing(run_shards(job.work, store, plan, execution, on_progress, job.stage)) as shards:
            yield from store.results(shards, tally)


@contextmanager
def temporary_plan(job: Job) -> Iterator[tuple[ShardStore, Plan]]:
    with tempfile.TemporaryDirectory(prefix="nligen-") as folder:
        store = ShardStore(Path(folder) / "job")
        yield store, store.write_plan(job.spec, job.plan)


def _finished_earlier(job: Job, destination: Destination, store: ShardStore) -> Manifest | None:
    """The manifest, if this very job is already finished here. Another job's work, finished or not, is refused."""
    manifest = read_manifest(destination.manifest_path)
    if manifest and not job.spec.changes_since(manifest):
        faults = find_faults(destination.path, manifest)
        if destination.rejects and not destination.lists(manifest, destination.rejects):
            faults.append(f"it did not write {destination.rejects}")
        if not faults:
            destination.forget(store)
            logger.info("%s is already finished, with this input and these settings.", destination.path)
            return manifest
        if store.read_plan() is None:
            raise InputError(f"This job finished earlier, but {faults[0]}. Give --overwrite to run it again.")
    if store.read_plan() is None:
        plans = [plan.spec for other in destination.unfinished() if (plan := other.read_plan())]
        for earlier in (*plans, *([manifest] if manifest else [])):
            raise InputError(
                f"{destination.path} holds the work of another job: {'; '.join(job.spec.changes_since(earlier))}. "
                "Give --overwrite to start again, or another -o."
            )
    return None


def _plan_or_resume(job: Job, store: ShardStore) -> Plan:
    plan = store.read_plan()
    if plan is None:
        return store.write_plan(job.spec, job.plan)
    shards = len(plan.shard_sizes)
    logger.info(
        "Going on from an earlier run: %d of %d shards are done.", sum(map(store.is_done, range(shards))), shards
    )
    return plan


@contextmanager
def _promising_to_resume(store: ShardStore) -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        if store.has_progress():
            logger.info("The finished shards are saved. The same command goes on from them.")
        raise
