"""What generate, filter and augment share in their output and their closing words."""

import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

from nligen import InputError

from ._terminal import say

if TYPE_CHECKING:
    from nligen.jobs.runner import Summary

_SPELT_OUT = {
    "hypothesis": "without a premise",
    "pair": "with a labelled premise",
    "unlabelled_pair": "with an unlabelled premise",
}


def keywords(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Those of a command's arguments that its function takes by the same name."""
    return {name: value for name, value in arguments.items() if name not in ("source", "output", "as_json")}


def file_or_stdout(output: Path | None, as_json: bool) -> Path | BinaryIO:
    if output is not None and str(output) != "-":
        return output
    if as_json:
        raise InputError("--json and the rows cannot both go to standard output. Give -o a file.")
    return sys.stdout.buffer


def describe(outcomes: Mapping[str, int]) -> str:
    """One stage of the counts, such as "12 (9 kept, 3 copy)"."""
    parts = sorted(((number, name) for name, number in outcomes.items() if number and name != "total"), reverse=True)
    listed = ", ".join(f"{number:,} {_SPELT_OUT.get(name, name)}" for number, name in parts)
    return f"{outcomes['total']:,}" + (f" ({listed})" if listed else "")


def say_counts(summary: "Summary") -> None:
    for stage, title in (("input", "Input rows"), ("hypotheses", "Hypotheses"), ("candidates", "Candidates")):
        if stage in summary.counts:
            say(f"{title}: {describe(summary.counts[stage])}")
    for reason, rows in summary.set_aside.items():
        say(f"Set aside as {reason}, beginning with input row {', '.join(map(str, rows[:5]))}.")


def say_samples(rows: Iterable[Mapping[str, str]]) -> None:
    hypothesis = None
    for row in rows:
        if row["hypothesis"] != hypothesis:
            hypothesis = row["hypothesis"]
            say(result=True)
            say(hypothesis, result=True)
        say(f"  {row['label']:<13}  {row['premise']}", result=True)
