"""`nligen generate`."""

from typing import Annotated

from typer import Option

import nligen

from . import _options as opt
from ._summary import file_or_stdout, keywords, say_counts
from ._terminal import print_json, say, show_progress


def generate(
    source: opt.Source,
    output: opt.OutputFile = None,
    label: opt.Labels = None,
    n: Annotated[int | None, Option("-n", help="Premises for each hypothesis and label. Default: 1.")] = None,
    model: opt.Model = None,
    seed: opt.Seed = None,
    style: opt.Style = None,
    temperature: opt.Temperature = None,
    guidance: opt.Guidance = None,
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
    """Write premises for each hypothesis, without judging them."""
    options = keywords(locals())
    target = file_or_stdout(output, as_json)
    with show_progress(rows_on_stdout=target is not output) as on_progress:
        summary = nligen.generate(source, target, **options, on_progress=on_progress)
    premises = summary.counts["premises"]
    if as_json:
        print_json(summary)
    else:
        say_counts(summary)
        say(
            f"Wrote {premises['written']:,} of {premises['total']:,} premises to {summary.output or 'standard output'}."
        )
    if not premises["written"]:
        raise nligen.NligenError("No premise was written. Give shorter hypotheses, or try a higher --temperature.")
