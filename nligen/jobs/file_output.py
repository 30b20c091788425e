"""Jobs whose output is one file or a stream. A result row with a `reason` is a rejected row."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa

from ..errors import InputError
from ..io.tables import check_output_name, write_jsonl, write_table
from ..progress import OnProgress, ignore_progress
from ..rows import REASON
from .destination import Destination, check_not_an_input, check_replaceable
from .executors import Execution
from .runner import Job, Results, Staged, Summary, run_job, stream_job
from .tally import Tally
from .verifying import WRITTEN

# A file, which can be resumed and gets a manifest; a binary stream for JSON Lines; or None for the counts alone.
Output = str | Path | BinaryIO | None

KEPT, REJECTED = "kept", "rejected"


def check_output_names(output: Output, rejects: str | Path | None = None) -> None:
    """Fail on an unknown format before anything slow is done."""
    for name in (output, rejects):
        if isinstance(name, str | Path):
            check_output_name(Path(name))


def run_to_file(
    job: Job,
    output: Output,
    execution: Execution,
    *,
    rejects: str | Path | None = None,
    overwrite: bool = False,
    on_progress: OnProgress = ignore_progress,
) -> Summary:
    check_output_names(output, rejects)
    rejects_path = Path(rejects) if rejects else None
    if not isinstance(output, str | Path):
        return _run_to_stream(job, output, execution, rejects_path, overwrite, on_progress)
    destination = Destination(Path(output), is_folder=False, rejects=rejects_path)

    def finish(results: Results, tally: Tally) -> list[Staged]:
        files = []
        for kind, final in ((KEPT, destination.path), (REJECTED, rejects_path)):
            if final is not None:
                staged = destination.staging / kind / final.name
                staged.parent.mkdir()
                write_table(staged, schema_of(kind, job.schema), rows_of(kind, results(), job.schema, tally))
                files.append(Staged(staged, final, tally.counts[WRITTEN][kind]))
        return files

    return run_job(job, destination, finish, execution, overwrite, on_progress)


def _run_to_stream(
    job: Job,
    stream: BinaryIO | None,
    execution: Execution,
    rejects: Path | None,
    overwrite: bool,
    on_progress: OnProgress,
) -> Summary:
    if execution.address:
        raise InputError("A job on a Ray cluster keeps its shards beside its output. Give -o a path on shared storage.")
    if rejects:
        check_not_an_input(rejects, job.sources)
        check_replaceable(rejects, overwrite)
    tally = Tally()

    def passing_on_the_kept(results: Iterable[pa.Table]) -> Iterator[pa.Table]:
        for result in results:
            for kept in rows_of(KEPT, [result], job.schema, tally):
                if stream is not None:
                    write_jsonl(stream, kept)
                    stream.flush()
            yield result

    with closing(stream_job(job, execution, tally, on_progress)) as shards:
        results = passing_on_the_kept(shards)
        if rejects:
            write_table(rejects, schema_of(REJECTED, job.schema), rows_of(REJECTED, results, job.schema, tally))
        for _ in results:
            pass
    return Summary(None, tally.with_totals(), tally.set_aside)


def schema_of(kind: str, schema: pa.Schema) -> pa.Schema:
    return schema if kind == KEPT else schema.append(pa.field(REASON, pa.string()))


def rows_of(kind: str, results: Iterable[pa.Table], schema: pa.Schema, tally: Tally) -> Iterator[pa.Table]:
    for result in results:
        if REASON in result.column_names and REASON not in schema.names:
            result = result.filter(result[REASON].is_null() if kind == KEPT else result[REASON].is_valid())
        tally.count(WRITTEN, kind, len(result))
        yield result.select(schema_of(kind, schema).names)
