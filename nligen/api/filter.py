"""`nligen.filter`."""

from collections.abc import Sequence
from pathlib import Path

from ..jobs.executors import Execution
from ..jobs.file_output import Output, check_output_names, run_to_file
from ..jobs.filtering import filter_job
from ..jobs.runner import Summary
from ..jobs.settings import FilterSettings, read_settings
from ..progress import OnProgress, ignore_progress


def filter(
    source: str | Path,
    output: Output,
    *,
    judge: str | Path | None = None,
    judge_labels: str | None = None,
    min_prob: float | None = None,
    max_prob: float | None = None,
    mutual: bool | None = None,
    allow: str | Sequence[str] | None = None,
    rejects: str | Path | None = None,
    exclude: Sequence[str | Path] | None = None,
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
    overwrite: bool = False,
    on_progress: OnProgress = ignore_progress,
) -> Summary:
    """Keep the pairs that pass the cheap checks and whose label the judge agrees with.

    `output` is a file, which gets a manifest and can be resumed, or a binary stream for JSON Lines. The options are the
    command's flags; None stands for a flag's default.
    """
    settings = read_settings(FilterSettings, locals())
    execution = Execution(device, threads, executor, address, workers)
    check_output_names(output, rejects)
    job = filter_job(source, settings)
    return run_to_file(job, output, execution, rejects=rejects, overwrite=overwrite, on_progress=on_progress)
