"""`nligen.generate`."""

from collections.abc import Sequence
from pathlib import Path

from ..jobs.executors import Execution
from ..jobs.file_output import Output, check_output_names, run_to_file
from ..jobs.generating import generate_job
from ..jobs.runner import Summary
from ..jobs.settings import GenerateSettings, read_settings
from ..progress import OnProgress, ignore_progress


def generate(
    source: str | Path,
    output: Output,
    *,
    label: str | Sequence[str] | None = None,
    n: int | None = None,
    model: str | Path | None = None,
    seed: int | None = None,
    style: str | None = None,
    temperature: float | None = None,
    guidance: float | None = None,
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
    """Write `n` unjudged premises for each hypothesis and label.

    `output` is a file, which gets a manifest and can be resumed, or a binary stream for JSON Lines. The options are the
    command's flags; None stands for a flag's default.
    """
    settings = read_settings(GenerateSettings, locals())
    execution = Execution(device, threads, executor, address, workers)
    check_output_names(output)
    return run_to_file(generate_job(source, settings), output, execution, overwrite=overwrite, on_progress=on_progress)
