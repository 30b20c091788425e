"""`nligen evaluate`"""

from typing import TYPE_CHECKING, Annotated

from typer import Option

from . import _options as opt
from ._figures import figure, shares
from ._terminal import print_json, print_table, say, show_progress

if TYPE_CHECKING:
    from nligen.evaluation.quality import Quality

_PLAIN_FIGURES = {
    "new": "  new",
    "on_topic": "  on topic",
    "fluent": "  fluent",
    "bleu_rs": "BLEU_RS",
    "bleu_ss": "BLEU_SS",
    "distinct": "distinct",
    "entailments_quoting": "entailments quoting",
    "entailments_near_copy": "entailments near copy",
    "contradictions_negating": "contradictions negating",
    "premise_only": "premise-only accuracy",
}


def evaluate(
    source: opt.Source,
    model: Annotated[
        list[str] | None, Option("--model", help="A bundled model's name, or a model folder; may be repeated.")
    ] = None,
    judge: Annotated[str | None, Option("--judge", help="The measuring judge. Default: roberta-mnli.")] = None,
    judge_labels: opt.JudgeLabels = None,
    limit: Annotated[int, Option("--limit", help="Rows sampled from the test set.")] = 1000,
    seed: opt.Seed = None,
    style: opt.Style = None,
    temperature: opt.Temperature = None,
    guidance: opt.Guidance = None,
    plot_prior: Annotated[
        str | None, Option(metavar="FILE", help="Draw the prior's samples for one pair, as .png, .svg or .pdf.")
    ] = None,
    column: opt.Column = None,
    premise_column: opt.PremiseColumn = None,
    label_column: opt.LabelColumn = None,
    label_map: opt.LabelMap = None,
    encoding: opt.Encoding = None,
    device: opt.Device = "auto",
    threads: opt.Threads = None,
    as_json: opt.Json = False,
) -> None:
    """Measure the premises that a model writes for a test set."""
    from nligen.api import evaluate as api

    with show_progress() as on_progress:
        result = api.evaluate(
            source,
            model=model or (),
            judge=judge,
            judge_labels=judge_labels,
            limit=limit,
            seed=seed or 0,
            style=style,
            temperature=temperature,
            guidance=guidance,
            plot_prior=plot_prior,
            column=column,
            premise_column=premise_column,
            label_column=label_column,
            label_map=label_map,
            encoding=encoding,
            device=device,
            threads=threads,
            on_progress=on_progress,
        )
    if as_json:
        print_json(result)
        return
    _print_figures([*result.models, *result.controls])
    for each in result.models:
        say(result=True)
        print_table(
            [f"{each.name}: asked for / judged", *each.confusion],
            [[label, *verdicts.values()] for label, verdicts in each.confusion.items()],
        )
        if each.overused_words:
            say(f"Overused words, in points: {shares(each.overused_words)}", result=True)
        say(each.signature, result=True)


def _print_figures(columns: "list[Quality]") -> None:
    rows = [["label accuracy", *(figure(each.label_accuracy, each.label_accuracy_interval) for each in columns)]]
    for label in columns[0].confusion:
        rows.append([f"  {label}", *(figure(each.label_accuracy_by_label[label]) for each in columns)])
    rows.append(["usable", *(figure(each.usable, each.usable_interval) for each in columns)])
    rows += [[title, *(figure(getattr(each, key)) for each in columns)] for key, title in _PLAIN_FIGURES.items()]
    print_table([f"% of {columns[0].rows:,} rows (95% interval)", *(each.name for each in columns)], rows)
