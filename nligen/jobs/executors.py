"""Running a job's missing shards. An executor knows nothing of what a shard does."""

import importlib.util
from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass

from ..errors import InputError, unknown_choice
from ..progress import OnProgress, Progress
from .store import Plan, ShardStore
from .worker import Work, Worker

EXECUTORS = ("local", "ray")


@dataclass(frozen=True)
class Execution:
    """Where shards run. None of it is in a job's fingerprint, so it may change between the runs of one job."""

    device: str = "auto"
    threads: int | None = None
    executor: str = "local"
    address: str | None = None
    workers: int | None = None

    def __post_init__(self) -> None:
        if self.executor not in EXECUTORS:
            raise unknown_choice("executor", self.executor, EXECUTORS)
        if self.device.partition(":")[0] not in (kinds := ("auto", "cpu", "cuda", "mps")):
            raise unknown_choice("device", self.device, kinds)
        for flag, number in (("--threads", self.threads), ("--workers", self.workers)):
            if number is not None and number < 1:
                raise InputError(f"{flag} must be at least 1.")
        if self.executor == "local" and (self.address or self.workers):
            raise InputError("--address and --workers are for Ray. Add --executor ray.")
        if self.executor == "ray" and importlib.util.find_spec("ray") is None:
            raise InputError("--executor ray needs Ray. In nligen's source folder, run: pip install '.[ray]'")


def run_shards(
    work: Work, store: ShardStore, plan: Plan, execution: Execution, on_progress: OnProgress, stage: str
) -> Generator[int, None, None]:
    """Finish every shard, and yield each index, in order, once that shard is on disk."""
    sizes = plan.shard_sizes
    missing = [index for index in range(len(sizes)) if not store.is_done(index)]
    total = sum(sizes)
    done = total - sum(sizes[index] for index in missing)

    def run_here() -> Generator[int, None, None]:
        def report(share: float, detail: str) -> None:
            # A shard counts in full only once it is on disk, so that a caller who stops then loses nothing.
            on_progress(Progress(stage, done + min(share, 0.99) * sizes[index], total, detail))

        worker = Worker(execution.device, execution.threads)
        worker.report = report
        for index in missing:
            store.run(index, work, worker)
            yield index

    if execution.executor == "ray" and missing:
        from .ray_executor import run_on_ray

        finishing = run_on_ray(work, store, missing, execution)
    else:
        finishing = run_here()

    on_progress(Progress(stage, done, total))
    waiting = set(missing)
    with closing(finishing):
        for index in range(len(sizes)):
            while index in waiting:
                finished = next(finishing)
                waiting.discard(finished)
                done += sizes[finished]
                on_progress(Progress(stage, done, total))
            yield index
