"""`nligen augment`."""

import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

import nligen
from nligen.labels import LABELS

from . import _options as opt
from ._summary import describe, keywords, say_counts, say_samples
from ._terminal import counted, print_json, print_table, say, show_progress

if TYPE_CHECKING:
    from nligen.api.augment import DatasetSummary
    from nligen.jobs.estimate import Estimate


def augment(
    source: opt.Source,
    output: Annotated[Path | None, Option("-o", "--output", metavar="DIR", help="The dataset folder.")] = None,
    recipe: Annotated[str | None, Option("--recipe", help="A YAML file of these options, or demo. Flags win.")] = None,
    label: opt.Labels = None,
    keep: Annotated[
        int | None, Option("--keep", "-n", help="Premises to keep for each hypothesis and label. Default: 1.")
    ] = None,
    max_attempts: Annotated[
        int | None, Option("--max-attempts", help="Candidates for each premise wanted. Default: 8.")
    ] = None,
    model: opt.Model = None,
    seed: opt.Seed = None,
    style: opt.Style = None,
    temperature: opt.Temperature = None,
    guidance: opt.Guidance = None,
    judge: opt.Judge = None,
    judge_labels: opt.JudgeLabels = None,
    min_prob: opt.MinProb = None,
    max_prob: opt.MaxProb = None,
    mutual: Annotated[bool | None, Option("--mutual", help="Entailments must hold both ways.")] = None,
    allow: opt.Allow = None,
    max_negating: Annotated[
        float | None, Option("--max-negating", help="Cap on contradictions that add a negation. Default: 0.35.")
    ] = None,
    max_quoting: Annotated[
        float | None, Option("--max-quoting", help="Cap on entailments that quote the hypothesis. Default: 0.1.")
    ] = None,
    max_near_copies: Annotated[
        float | None, Option("--max-near-copies", help="Cap on entailments one word from it. Default: 0.2.")
    ] = None,
    max_covering: Annotated[
        float | None,
        Option("--max-covering", help="Cap, such as 0.25, on entailments with every content word of the hypothesis."),
    ] = None,
    exclude: opt.Exclude = None,
    debias: Annotated[bool | None, Option("--debias", help="Drop new rows that strengthen a shortcut.")] = None,
    complete: Annotated[bool | None, Option("--complete", help="Keep only hypotheses with every label.")] = None,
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
    dry_run: Annotated[bool, Option("--dry-run", help="Try a few hypotheses, estimate, and write nothing.")] = False,
    overwrite: opt.Overwrite = False,
    as_json: opt.Json = False,
) -> None:
    """Generate, judge and select premises, and write a dataset folder."""
    options = keywords(locals())
    with show_progress() as on_progress:
        result = nligen.augment(source, output, **options, on_progress=on_progress)
    if as_json:
        print_json(result)
    elif dry_run:
        _show_estimate(result)
    else:
        _show_summary(result)
    if dry_run:
        return
    counts = result.counts
    if not counts["written"]["kept"] or (counts["wanted"]["total"] and not counts["filled"]["total"]):
        raise nligen.NligenError(
            f"No new premise was kept; {result.output / 'report.html'} shows why. "
            "Try more --max-attempts, a lower --min-prob or another --model."
        )


def _show_summary(summary: "DatasetSummary") -> None:
    say_counts(summary)
    wanted, filled, short = (summary.counts[stage] for stage in ("wanted", "filled", "short"))
    labels = sorted(wanted, key=lambda label: (label == "total", (*LABELS, label).index(label)))
    print_table(
        ("Label", "Wanted", "Kept", "Short"),
        [(label, f"{wanted[label]:,}", f"{filled[label]:,}", f"{short[label]:,}") for label in labels],
    )
    say_samples(summary.samples)
    say(result=True)
    if short["total"] and filled["total"]:
        say(f"Short of {counted(short['total'], 'premise')}. Try more --max-attempts, or looser caps.", result=True)
    rows, new = summary.counts["written"]["kept"], filled["total"]
    origins = f" ({new:,} new, {rows - new:,} from the input)" if rows > new else ""
    say(f"Wrote {counted(rows, 'row')}{origins} to {summary.output}; see its report.html.", result=True)


def _show_estimate(estimate: "Estimate") -> None:
    wanted = estimate.counts.get("wanted", {"total": 0})
    say(f"Read as {estimate.read_as}", result=True)
    say(f"Input rows: {describe(estimate.counts['input'])}", result=True)
    say(f"Premises wanted for {estimate.hypotheses:,} hypotheses: {describe(wanted)}", result=True)
    say_samples(estimate.samples[:9])
    say(result=True)
    duration = datetime.timedelta(seconds=round(estimate.seconds))
    say(
        f"Estimate from {estimate.tried} hypotheses: about {estimate.premises:,} premises kept, in {duration} "
        "on one worker. Nothing was written.",
        result=True,
    )
