"""Shards on Ray Data: a pool of actors, each of which loads the models once and commits shards to the job's folder."""

import logging
import os
from collections.abc import Generator, Sequence
from typing import Any

from ..errors import InputError, NligenError
from .executors import Execution
from .ray_session import ray_session
from .store import ShardStore
from .worker import Work, Worker

logger = logging.getLogger(__name__)

_CPUS_A_WORKER = 4  # by default; small batches gain little from more, and every worker holds its own models
_MAX_STARTS = 4  # of one shard; Ray alone would hand it to new workers for ever


class ShardActor:
    def __init__(self, work: Work, store: ShardStore, device: str, threads: int) -> None:
        self._work, self._store, self._worker = work, store, Worker(device, threads)

    def __call__(self, batch: dict[str, Any]) -> dict[str, list[Any]]:
        (index,) = batch["shard"].tolist()
        outcome = {"shard": [index], "error": [""], "bad_input": [False], "warnings": [""]}
        try:
            if not self._store.folder.is_dir():
                raise InputError(f"A Ray worker cannot see {self._store.folder}. Give -o a path that all nodes share.")
            if not self._store.is_done(index):  # its first worker may have died just after committing it
                self._count_start(index)
                self._store.run(index, self._work, self._worker)
        except NligenError as error:  # returned, since Ray would wrap it in a traceback
            return outcome | {"error": [str(error)], "bad_input": [isinstance(error, InputError)]}
        return outcome | {"warnings": ["\n".join(self._worker.warnings)]}

    def _count_start(self, index: int) -> None:
        starts = self._store.folder / f"{index:06d}.starts"
        with starts.open("ab") as marks:
            marks.write(b".")
        if starts.stat().st_size > _MAX_STARTS:
            raise NligenError(f"{_MAX_STARTS} workers died on one shard. If memory is short, give fewer --workers.")


def run_on_ray(
    work: Work, store: ShardStore, missing: Sequence[int], execution: Execution
) -> Generator[int, None, None]:
    """Yield each shard's index once it is committed, in any order."""
    if execution.device.startswith("cuda:") or execution.device == "mps":
        raise InputError("Ray gives each worker its own GPU. Give --device auto, cuda or cpu.")
    for starts in store.folder.glob("*.starts"):
        starts.unlink()
    # Asking for more than the machine has is the user's choice, and a local Ray would otherwise wait for ever.
    asked_cpus = (execution.workers or 1) * (execution.threads or 1)
    with ray_session(execution.address, asked_cpus if asked_cpus > (os.cpu_count() or 1) else None):
        import ray.data

        workers, threads, gpus = _pool_shape(execution, ray.cluster_resources(), len(missing))
        logger.info("Ray workers: %d, each with %d CPU threads and %d GPUs.", workers, threads, gpus)
        shards = ray.data.from_items([{"shard": index} for index in missing], override_num_blocks=len(missing))
        _quieten(shards.context)
        finished = shards.map_batches(
            ShardActor,
            batch_size=1,
            fn_constructor_args=(work, store, execution.device, threads),
            compute=ray.data.ActorPoolStrategy(
                min_size=1, initial_size=workers, max_size=workers, max_tasks_in_flight_per_actor=1
            ),
            num_cpus=threads,
            num_gpus=gpus,
        )
        warned: set[str] = set()
        try:
            for batch in finished.iter_batches(batch_size=None, prefetch_batches=0, batch_format="pyarrow"):
                for outcome in batch.to_pylist():
                    if outcome["error"]:
                        raise (InputError if outcome["bad_input"] else NligenError)(outcome["error"])
                    for warning in sorted(set(outcome["warnings"].splitlines()) - warned):
                        logger.warning("%s", warning)
                        warned.add(warning)
                    yield outcome["shard"]
        except ray.exceptions.RayError as error:
            cause = str(error).strip().splitlines()[-1]
            raise NligenError(f"Ray failed: {cause} The same command goes on from the finished shards.") from error


def _pool_shape(execution: Execution, resources: dict[str, float], shards: int) -> tuple[int, int, int]:
    """How many workers, and how many CPUs and GPUs each takes."""
    cpus, gpus = int(resources.get("CPU", 0)), int(resources.get("GPU", 0))
    if execution.device == "cuda" and not gpus and execution.address is None:
        raise InputError("Ray finds no GPU here. Give --device cpu.")
    if execution.device == "cuda" or (gpus and execution.device == "auto"):
        return min(execution.workers or max(gpus, 1), shards), execution.threads or 1, 1
    workers = execution.workers or max(cpus // (execution.threads or _CPUS_A_WORKER), 1)
    threads = execution.threads or min(max(cpus // workers, 1), _CPUS_A_WORKER)
    return min(workers, shards), threads, 0


def _quieten(context: Any) -> None:
    """nligen reports progress itself."""
    context.enable_progress_bars = False
    context.print_on_execution_start = False
    logging.getLogger("ray.data").setLevel(logging.DEBUG if logger.isEnabledFor(logging.DEBUG) else logging.CRITICAL)
