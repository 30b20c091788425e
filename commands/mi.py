from typing import Annotated

from typer import Argument, Option

from . import _options as opt
from ._terminal import print_json, print_table, say, show_progress


def mi(
    source: Annotated[str, Argument(metavar="SRC", help="A table of pairs; or, with OTHER, references, one a line.")],
    others: Annotated[
        list[str] | None, Argument(metavar="[OTHER]...", help="Text files that follow SRC line by line.")
    ] = None,
    output: Annotated[
        str | None, Option("-o", "--output", metavar="FILE", help="Write the scored rows; the run can then resume.")
    ] = None,
    judge: opt.Judge = None,
    judge_labels: opt.JudgeLabels = None,
    columns: Annotated[str | None, Option(metavar="A,B", help="The two sentence columns, by name or number.")] = None,
    encoding: opt.Encoding = None,
    by: Annotated[str | None, Option(metavar="COLUMN", help="One table row for each value of this column.")] = None,
    sts: Annotated[bool, Option("--sts", help="Add sentence BLEU, BERTScore and BLEURT.")] = False,
    bertscore_model: Annotated[
        str | None, Option(metavar="MODEL:LAYER", help="Another encoder for BERTScore, or none.")
    ] = None,
    bleurt_model: Annotated[str | None, Option(metavar="MODEL", help="Another BLEURT checkpoint, or none.")] = None,
    report: Annotated[
        str | None, Option(metavar="FILE", help="Write an HTML page that sets the verdicts against similarity.")
    ] = None,
    fast: opt.Fast = None,
    device: opt.Device = "auto",
    threads: opt.Threads = None,
    shard_size: opt.ShardSize = None,
    overwrite: opt.Overwrite = False,
    as_json: opt.Json = False,
) -> None:
    """Measure how often pairs of sentences entail each other."""
    from nligen.api.mi import mi as measure
    from nligen.evaluation.mi_table import table_cells

    with show_progress() as on_progress:
        result = measure(
            source,
            output,
            others=others or (),
            judge=judge,
            judge_labels=judge_labels,
            columns=columns,
            encoding=encoding,
            by=by,
            sts=sts,
            bertscore_model=bertscore_model,
            bleurt_model=bleurt_model,
            report=report,
            fast=bool(fast),
            device=device,
            threads=threads,
            shard_size=shard_size,
            overwrite=overwrite,
            on_progress=on_progress,
        )
    if as_json:
        print_json(result)
        return
    header, rows = table_cells(result)
    print_table(header, rows)
    tested = " p compares `both` with the first system, line by line." if "p" in header else ""
    say(f"In percent, with 95% intervals.{tested}", result=True)
    say(result.signature, result=True)
