"""Augment a sample of a training set, audit it before and after, and measure the uplift. Prints Markdown tables.

Every stage keeps its finished work, so the same command goes on after an interruption.
"""

import argparse
import json
import logging
from pathlib import Path

from nligen.api.audit import audit
from nligen.api.augment import augment
from nligen.api.uplift import uplift
from nligen.evaluation.pairs import read_pairs, sample_of
from nligen.io.source import open_source


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recipe", help="an augment recipe, such as recipes/uplift/snli.yaml")
    parser.add_argument("--train", required=True, help="the labelled pairs to sample from")
    parser.add_argument("--pairs", type=int, default=4000, help="how many to sample")
    parser.add_argument("--test", nargs="+", required=True, help="test sets that people labelled")
    parser.add_argument("--limit", type=int, help="rows sampled from each test set")
    parser.add_argument("--steps", type=int, default=600, help="batches in each of the student's runs")
    parser.add_argument("-o", "--output", type=Path, required=True, help="a folder for the sample and the dataset")
    flags = parser.parse_args()
    logging.basicConfig(format="%(message)s")
    logging.getLogger("nligen").setLevel(logging.INFO)

    sample, dataset = flags.output / "sample.jsonl", flags.output / "augmented"
    pairs = sample_of(read_pairs(open_source(flags.train, pairs=True, labels=True)), flags.pairs)
    rows = ({"premise": pair.premise, "hypothesis": pair.hypothesis, "label": pair.label} for pair in pairs)
    flags.output.mkdir(parents=True, exist_ok=True)
    sample.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
    augment(sample, dataset, recipe=flags.recipe, exclude=flags.test)

    print("| Set | Rows | Hypothesis-only | Premise-only |\n|---|---|---|---|")
    for path in (sample, dataset):
        found = audit(path)
        print(f"| {path.stem} | {found.rows:,} | {found.hypothesis_only} | {found.premise_only} |", flush=True)

    result = uplift(sample, dataset, flags.test, steps=flags.steps, limit=flags.limit)
    print("\n| Test set | Rows | Baseline | Augmented | Gain (95% interval) | Verdict |\n|---|---|---|---|---|---|")
    for test in result.tests:
        gain = f"{test.gain:+.1f} ({test.low:+.1f} to {test.high:+.1f})"
        print(
            f"| {Path(test.name).name} | {test.rows:,} | {test.baseline} | {test.augmented} | {gain} | {test.verdict} |"
        )
    print(f"\n`{result.signature}`")


if __name__ == "__main__":
    main()
