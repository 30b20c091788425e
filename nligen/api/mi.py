"""Measure mutual implication."""

import functools
import logging
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import pyarrow as pa
import sacrebleu

from .. import __version__
from ..errors import InputError, NligenError
from ..evaluation.mi_report import write_report
from ..evaluation.mi_table import MiResult, Row, summarise
from ..evaluation.pages import check_page_name
from ..io.columns import ReadOptions
from ..io.formats import locate, open_table
from ..io.manifest import TOTAL, JobSpec
from ..jobs.destination import check_not_an_input
from ..jobs.executors import Execution
from ..jobs.file_output import check_output_names, run_to_file
from ..jobs.mi_input import AlignedFiles, PairTable
from ..jobs.mi_job import SCORE_COLUMNS, ScorePairs, plan_shards
from ..jobs.mi_similarity import Similarity
from ..jobs.runner import Job
from ..jobs.verdicts import refer_to_judge
from ..jobs.verifying import WRITTEN
from ..judging.catalog import DEFAULT_JUDGE
from ..progress import OnProgress, ignore_progress

logger = logging.getLogger(__name__)

DEFAULT_SHARD_SIZE = 500


def mi(
    source: str | Path,
    output: str | Path | None = None,
    *,
    others: Sequence[str | Path] = (),
    judge: str | Path | None = None,
    judge_labels: str | None = None,
    columns: str | None = None,
    encoding: str | None = None,
    by: str | None = None,
    sts: bool = False,
    bertscore_model: str | None = None,
    bleurt_model: str | None = None,
    report: str | Path | None = None,
    fast: bool = False,
    device: str = "auto",
    threads: int | None = None,
    shard_size: int | None = None,
    overwrite: bool = False,
    on_progress: OnProgress = ignore_progress,
) -> MiResult:
    """Judge pairs in both directions, and return the shares that entail forward, backward and both ways.

    `source` is a table of pairs; or, with `others`, a text file of references that each of those follows line by
    line. With `output` the scored rows are written there, and an interrupted run goes on where it stopped.
    """
    others = [others] if isinstance(others, str | Path) else others
    if others and (by is not None or columns is not None):
        raise InputError("Line-aligned files have no columns. Leave out --by and --columns, or give one pair file.")
    if not sts and (bertscore_model or bleurt_model):
        raise InputError("--bertscore-model and --bleurt-model are for the similarity scores. Add --sts.")
    if shard_size is not None and shard_size < 1:
        raise InputError("--shard-size must be at least 1.")
    execution = Execution(device, threads)
    check_output_names(output)
    paths = [path for name in (source, *others) if (path := locate(name)[0])]
    if report is not None:
        check_page_name(report)
        check_not_an_input(Path(report), paths)

    pairs = AlignedFiles(source, others, encoding) if others else PairTable(source, columns, encoding, SCORE_COLUMNS)
    group_column = pairs.group_column(by) if by is not None and isinstance(pairs, PairTable) else None
    judge_ref = refer_to_judge(str(judge or DEFAULT_JUDGE), fast)
    similarity = Similarity.locate(bertscore_model, bleurt_model) if sts else None
    models = {"judge": judge_ref.identity, **(similarity.identities if similarity else {})}
    work = ScorePairs(judge_ref, judge_labels, similarity)
    # `by` and `report` only read the finished rows, so changing them never calls a model again.
    settings = {"columns": columns, "encoding": encoding, "sts": sts, "fast": fast or None}
    job = Job(
        JobSpec(
            command="mi", settings=settings | {"systems": pairs.systems or None}, inputs=pairs.files, models=models
        ),
        sources=paths,
        plan=functools.partial(plan_shards, pairs, shard_size or DEFAULT_SHARD_SIZE),
        work=work,
        schema=pa.schema([*pairs.schema, *work.fields]),
        stage="Judging both ways",
    )

    with tempfile.TemporaryDirectory(prefix="nligen-") as folder:
        scored = Path(folder, "scored.jsonl") if output is None else Path(output)
        if output is None:
            with scored.open("wb") as stream:
                summary = run_to_file(job, stream, execution, on_progress=on_progress)
        else:
            summary = run_to_file(job, output, execution, overwrite=overwrite, on_progress=on_progress)
        # The table is worked out from the written rows, as a job that finished earlier has nothing else.
        table, _ = open_table(str(scored), scored, None, ReadOptions())

        def read_rows() -> Iterator[Row]:
            return (cells for _, cells in table.rows() if isinstance(cells, dict))

        signature = _signature(models, bleu=bool(others or sts), fast=fast)
        result = summarise(read_rows(), signature, group_column, pairs.systems)
        if result.pairs + result.too_long != summary.counts[WRITTEN][TOTAL]:
            raise NligenError(f"Not every row of {scored} could be read back. Give -o a .parquet file.")
        if report is not None:
            write_report(report, Path(source).name, result, read_rows)
    if result.too_long:
        logger.warning("Too long for the judge, and left out of the shares: %d of the pairs.", result.too_long)
    return result


def _signature(models: dict[str, str], *, bleu: bool, fast: bool) -> str:
    """What has to be equal for two tables to be comparable."""
    parts = {**models, "rule": "top-label"}
    if fast:
        parts["fast"] = "yes"
    if bleu:
        parts["bleu"] = f"sacrebleu-{sacrebleu.__version__},13a,mixed-case,exp"
    return "|".join(f"{key}:{value}" for key, value in {**parts, "nligen": __version__}.items())
