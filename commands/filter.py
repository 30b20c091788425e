"""`nligen filter`."""

from pathlib import Path
from typing import Annotated

from typer import Option

import nligen

from . import _options as opt
from ._summary import file_or_stdout, keywords, say_counts
from ._terminal import counted, print_json, say, show_progress


def filter(
    source: opt.Source,
    output: opt.OutputFile = None,
    judge: opt.Judge = None,
    judge_labels: opt.JudgeLabels = None,
    min_prob: opt.MinProb = None,
    max_prob: opt.MaxProb = None,
    mutual: Annotated[bool, Option("--mutual", help="Keep only pairs that entail both ways; needs no labels.")] = False,
    allow: opt.Allow = None,
    rejects: Annotated[Path | None, Option("--rejects", help="A file for the rejected rows and their reasons.")] = None,
    exclude: opt.Exclude = None,
    column: opt.Column = None,
    premise_column: opt.PremiseColumn = None,
    label_column: opt.LabelColumn = None,
    label_map: opt.LabelMap = None,
    encoding: opt.Encoding = None,
    fast: opt.Fast = None,
    shard_size: opt.ShardSize = None,
    device: opt.Device = "auto",
    threads: opt.Threads = None,
    executor: opt.Executor = "local",
    address: opt.Address = None,
    workers: opt.Workers = None,
    overwrite: opt.Overwrite = False,
    as_json: opt.Json = False,
) -> None:
    """Keep the pairs whose label a judge agrees with."""
    options = keywords(locals())
    target = file_or_stdout(output, as_json)
    with show_progress(rows_on_stdout=target is not output) as on_progress:
        summary = nligen.filter(source, target, **options, on_progress=on_progress)
    kept = summary.counts["written"]["kept"]
    if as_json:
        print_json(summary)
    else:
        say_counts(summary)
        say(f"Wrote {counted(kept, 'row')} to {summary.output or 'standard output'}.")
        if rejects:
            say(f"Wrote {counted(summary.counts['written'].get('rejected', 0), 'rejected row')} to {rejects}.")
    if not kept:
        where = f"in {rejects}" if rejects else "with --rejects FILE"
        raise nligen.NligenError(f"No row was kept. See why {where}, then try --allow or a lower --min-prob.")
