"""`augment --dry-run`: work a few hypotheses from all over the input, and scale up."""

import time
from dataclasses import dataclass

import pyarrow as pa

from ..io.manifest import Counts
from ..rows import REASON, SLOT, WANTED
from .augmenting import Augmentation
from .executors import Execution
from .runner import temporary_plan
from .tally import Tally
from .worker import Worker

_TRIAL_HYPOTHESES = 8


@dataclass(frozen=True)
class Estimate:
    """A rough guide: it rests on a handful of hypotheses, and leaves out `--debias` and `--complete`."""

    read_as: str
    counts: Counts  # of the plan: the input's rows, and the premises wanted
    hypotheses: int
    tried: int  # hypotheses
    samples: list[dict[str, str]]
    premises: int  # expected to be kept
    seconds: float  # expected, for one worker


def estimate(augmentation: Augmentation, execution: Execution) -> Estimate:
    job = augmentation.job()
    with temporary_plan(job) as (store, plan):
        hypotheses = sum(plan.shard_sizes)
        step = max(hypotheses // _TRIAL_HYPOTHESES, 1)
        picked, start = [], 0
        for index, size in enumerate(plan.shard_sizes):
            if places := [place for place in range(size) if (start + place) % step == 0]:
                picked.append(store.rows(index).take(places))
            start += size
    trial = pa.concat_tables(picked).slice(0, _TRIAL_HYPOTHESES)

    worker = Worker(execution.device, execution.threads)
    worker.generator(augmentation.drafter.model)
    augmentation.referee.load(worker)
    began = time.perf_counter()
    kept = [row for row in job.work(trial, worker, Tally()).to_pylist() if row[SLOT] and not row[REASON]]
    seconds = time.perf_counter() - began

    wanted_in_trial = sum(map(len, trial[WANTED].to_pylist()))
    scale = sum(plan.tally.counts.get("wanted", {}).values()) / max(wanted_in_trial, 1)
    return Estimate(
        read_as=augmentation.inputs.source.description,
        counts=plan.tally.with_totals(),
        hypotheses=hypotheses,
        tried=len(trial),
        samples=[{name: row[name] for name in ("premise", "hypothesis", "label")} for row in kept],
        premises=round(len(kept) * scale),
        seconds=seconds * scale,
    )
