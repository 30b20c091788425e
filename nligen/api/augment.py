"""`nligen.augment`."""

import itertools
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pyarrow.parquet as pq

from ..errors import InputError
from ..io.atomic import write_text
from ..io.card import CARD_NAME, dataset_card
from ..io.tables import output_format
from ..jobs.augmenting import Augmentation
from ..jobs.dataset_output import count_outcomes, select_across_shards, write_parts
from ..jobs.destination import Destination
from ..jobs.estimate import Estimate, estimate
from ..jobs.executors import Execution
from ..jobs.runner import Results, Staged, Summary, run_job
from ..jobs.settings import AugmentSettings, read_settings
from ..jobs.tally import Tally
from ..labels import LABELS
from ..progress import OnProgress, Progress, ignore_progress
from ..rows import GENERATED, GOLD

logger = logging.getLogger(__name__)

_SAMPLES = 6


@dataclass(frozen=True)
class DatasetSummary(Summary):
    samples: list[dict[str, str]]  # the first generated rows: premise, hypothesis, label


def augment(
    source: str | Path,
    output: str | Path | None,
    *,
    recipe: str | Path | None = None,
    label: str | Sequence[str] | None = None,
    keep: int | None = None,
    max_attempts: int | None = None,
    model: str | Path | None = None,
    seed: int | None = None,
    style: str | None = None,
    temperature: float | None = None,
    guidance: float | None = None,
    judge: str | Path | None = None,
    judge_labels: str | None = None,
    min_prob: float | None = None,
    max_prob: float | None = None,
    mutual: bool | None = None,
    allow: str | Sequence[str] | None = None,
    max_negating: float | None = None,
    max_quoting: float | None = None,
    max_near_copies: float | None = None,
    max_covering: float | None = None,
    exclude: Sequence[str | Path] | None = None,
    debias: bool | None = None,
    complete: bool | None = None,
    column: str | None = None,
    premise_column: str | None = None,
    label_column: str | None = None,
    label_map: str | None = None,
    encoding: str | None = None,
    fast: bool | None = None,
    shard_size: int | None = None,
    device: str = "auto",
    threads: int | None = None,
    executor: str = "local",
    address: str | None = None,
    workers: int | None = None,
    dry_run: bool = False,
    overwrite: bool = False,
    on_progress: OnProgress = ignore_progress,
) -> DatasetSummary | Estimate:
    """Generate and judge until each hypothesis has `keep` premises a label, and write a dataset folder.

    The options are the command's flags; None stands for the recipe's value, or else the default. `dry_run` writes
    nothing and returns an estimate.
    """
    settings = read_settings(AugmentSettings, locals(), recipe)
    execution = Execution(device, threads, executor, address, workers)
    if output is None and not dry_run:
        raise InputError("augment writes a dataset folder. Name it with -o.")
    if output is not None and output_format(output) and not Path(output).exists():
        raise InputError(
            f"augment writes a dataset folder, and {output} is named like a file. "
            "Give -o a name with no suffix; nligen export then turns the folder into one file."
        )
    augmentation = Augmentation(source, settings)
    if output is None:
        return estimate(augmentation, execution)
    job, destination = augmentation.job(), Destination(Path(output), is_folder=True)
    if dry_run:
        destination.check(job.sources, overwrite)
        return estimate(augmentation, execution)

    def finish(results: Results, tally: Tally) -> list[Staged]:
        from ..evaluation.debias import biased_rows
        from ..evaluation.report import REPORT_NAME, write_dataset_report

        on_progress(Progress("Writing the dataset", 0))
        required = [name for name in settings.label if name != GOLD] or LABELS
        results = select_across_shards(
            results, biased_rows if settings.debias else None, required if settings.complete else ()
        )
        count_outcomes(results(), tally)
        folder = destination.staging
        parts = write_parts(folder, results, job.schema, tally)
        card = dataset_card(job.spec, tally.with_totals(), augmentation.drafter.licence, _first_generated(folder))
        write_text(folder / CARD_NAME, card)
        for warning in write_dataset_report(folder, name=Path(augmentation.inputs.source.name).name):
            logger.warning("%s", warning)
        files = [*parts, folder / CARD_NAME, folder / REPORT_NAME]
        return [Staged(file, destination.path / file.relative_to(folder), parts.get(file)) for file in files]

    summary = run_job(job, destination, finish, execution, overwrite, on_progress)
    return DatasetSummary(summary.output, summary.counts, summary.set_aside, _first_generated(destination.path))


def _first_generated(folder: Path) -> list[dict[str, str]]:
    with pq.ParquetFile(min((folder / "data").glob("part-*.parquet"))) as part:
        batches = part.iter_batches(1000, columns=["premise", "hypothesis", "label", "origin"])
        rows = (row for batch in batches for row in batch.to_pylist() if row.pop("origin") == GENERATED)
        return [row | {"label": LABELS[row["label"]]} for row in itertools.islice(rows, _SAMPLES)]
