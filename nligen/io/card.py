"""The README.md of a dataset folder: what the rows are, what made them, and under which licences."""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import PurePath

from .. import __version__
from .manifest import TOTAL, Counts, JobSpec

CARD_NAME = "README.md"

_FRONT_MATTER = """\
---
task_categories:
- text-classification
task_ids:
- natural-language-inference
annotations_creators:
- machine-generated
tags:
- synthetic
- nligen
configs:
- config_name: default
  data_files:
  - split: train
    path: data/*.parquet
---
"""
_LONGEST_CELL = 300


def dataset_card(spec: JobSpec, counts: Counts, licence: str, samples: Iterable[Mapping[str, str]]) -> str:
    """`licence` is the generator's."""
    generator, judge = _text(spec.models["generator"]), _text(spec.models["judge"])
    source = _text(PurePath(spec.inputs["input"].name).name)
    given, least = counts.get("given", {}).get("kept", 0), spec.settings["min_prob"]
    labels = [label for label in counts["wanted"] if label != TOTAL]
    outcomes = [(reason, number) for reason, number in counts["candidates"].items() if reason != TOTAL]
    return f"""{_FRONT_MATTER}
# NLI premises for {source}

This set has {counts["filled"][TOTAL]:,} new rows and {given:,} pairs carried over from the input.
Rows whose `origin` is `generated` are **generated and model-labelled**: a model wrote the premise to fit the label,
and no person checked it. For each new row, a second model gave that label a probability of at least {least}.
Some labels are wrong, and the premises are not facts.

Open it with `datasets.load_dataset(FOLDER)["train"]`. `label` is 0 for entailment, 1 for neutral and 2 for
contradiction, and says what the premise does to the hypothesis. `rejected/` holds the rows that were left out, each
with its reason. `nligen verify FOLDER` checks the files against `manifest.json`.

## Sources and licences

| Part | Source | Licence |
|---|---|---|
| Hypotheses, and rows whose `origin` is `original` | {source} | That of the input |
| Premises | {generator} | {_text(licence)} |
| Scores and filtering | {judge} | See the judge's model card |

Check all three before you share this set. It was made by nligen {__version__}.

## Premises

{_table(("Label", "Wanted", "Kept"), [(name, counts["wanted"][name], counts["filled"][name]) for name in labels])}

{_table(("Outcome", "Candidates"), sorted(outcomes, key=lambda outcome: -outcome[1]))}

## The first new rows

{_table(("Premise", "Hypothesis", "Label"), [(row["premise"], row["hypothesis"], row["label"]) for row in samples])}

## Settings

{_table(("Setting", "Value"), [(name, value) for name, value in spec.settings.items() if value not in (None, [])])}
"""


def _table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *([_text(cell) for cell in row] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _text(value: object) -> str:
    """Text that Markdown shows as it is: whatever could begin markup, a link or a formula becomes a character code."""
    text = ", ".join(value) if isinstance(value, list) else str(value)
    text = "".join(character if character.isprintable() else " " for character in text[:_LONGEST_CELL])
    markup = r"[&<>\[\]{}|*`~\\#$]|(?<![^\W_])_|_(?![^\W_])|:(?=\S)|(?<=www)\.|@(?=\S+\.\w)"
    return re.sub(markup, lambda match: f"&#{ord(match[0])};", text)
