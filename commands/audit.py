"""`nligen audit`"""

from typing import TYPE_CHECKING, Annotated

from typer import Option

from . import _options as opt
from ._figures import figure, shares
from ._terminal import print_json, print_table, say, show_progress

if TYPE_CHECKING:
    from nligen.evaluation.findings import Audit

_WORDS_A_LINE = 5
_SHAPE_FIGURES = {
    "premise_words": "premise words",
    "hypothesis_words": "hypothesis words",
    "overlap": "overlap %",
    "covering": "with every content word %",
    "near_copies": "near copies %",
    "quoting": "quoting the hypothesis %",
    "premise_negating": "premise negates %",
    "hypothesis_negating": "hypothesis negates %",
}


def audit(
    source: opt.Source,
    report: Annotated[str | None, Option("--report", metavar="FILE", help="Also write an HTML page.")] = None,
    exclude: opt.Exclude = None,
    limit: Annotated[int | None, Option("--limit", help="Rows sampled to find shortcuts. Default: 200,000.")] = None,
    column: opt.Column = None,
    premise_column: opt.PremiseColumn = None,
    label_column: opt.LabelColumn = None,
    label_map: opt.LabelMap = None,
    encoding: opt.Encoding = None,
    as_json: opt.Json = False,
) -> None:
    """Find shortcuts, repeats and leaks in a set of NLI pairs."""
    from nligen.api import audit as api

    with show_progress() as on_progress:
        findings = api.audit(
            source,
            report=report,
            exclude=exclude or (),
            limit=limit,
            column=column,
            premise_column=premise_column,
            label_column=label_column,
            label_map=label_map,
            encoding=encoding,
            on_progress=on_progress,
        )
    if report:
        say(f"Wrote {report}.")
    if as_json:
        print_json(findings)
        return
    for print_part in (_print_counts, _print_profiles, _print_tied_words):
        print_part(findings)
        say(result=True)
    for line in [f"Warning: {warning}" for warning in findings.warnings] or ["No warnings."]:
        say(line, result=True)


def _print_counts(findings: "Audit") -> None:
    counts = {
        **findings.labels,
        **(findings.origins if findings.by_origin else {}),
        "distinct premises": findings.distinct_premises,
        "distinct hypotheses": findings.distinct_hypotheses,
        "repeated pairs": findings.duplicates,
        "conflicting labels": findings.conflicts,
    }
    for name, overlap in findings.excluded.items():
        counts |= {f"{kind} also in {name}": count for kind, count in vars(overlap).items()}
    print_table(["Rows", f"{findings.rows:,}"], [[name, f"{count:,}"] for name, count in counts.items()])


def _print_profiles(findings: "Audit") -> None:
    parts = {"all": findings, **findings.by_origin}
    print_table(
        ["Sample", *parts],
        [
            ["rows", *(f"{part.sampled:,}" for part in parts.values())],
            ["hypothesis-only accuracy %", *(figure(part.hypothesis_only) for part in parts.values())],
            ["premise-only accuracy %", *(figure(part.premise_only) for part in parts.values())],
            ["chance %", *(figure(part.chance) for part in parts.values())],
            ["distinct word pairs in premises %", *(figure(part.distinct_bigrams) for part in parts.values())],
        ],
    )
    for name, part in (findings.by_origin or parts).items():
        say(result=True)
        print_table(
            [f"{name.capitalize()} rows", *part.by_label],
            [
                [title, *(figure(getattr(shape, key)) for shape in part.by_label.values())]
                for key, title in _SHAPE_FIGURES.items()
            ],
        )
        if part.added_words:
            say(f"Words that premises add most, % of rows: {shares(part.added_words)}", result=True)


def _print_tied_words(findings: "Audit") -> None:
    say("Words most tied to each label (side, z-score)", result=True)
    for label, tied in findings.tied_words.items():
        listed = ", ".join(f'"{word.text}" ({word.side}, {word.z})' for word in tied[:_WORDS_A_LINE])
        say(f"{label}: {listed or 'none'}", result=True)
