"""`nligen uplift`"""

from typing import Annotated

from typer import Argument, Option

from . import _options as opt
from ._figures import figure
from ._terminal import print_json, print_table, say, show_progress


def uplift(
    train: Annotated[str, Option("--train", metavar="SRC", help="The pairs that you train on today.")],
    augmented: Annotated[str, Option("--augmented", metavar="PATH", help="The dataset whose generated rows to add.")],
    test: Annotated[list[str], Option("--test", metavar="SRC...", help="One or more test sets that people labelled.")],
    more_tests: Annotated[list[str] | None, Argument(hidden=True, metavar="")] = None,  # `--test A B`
    student: Annotated[
        str | None, Option("--student", help="A hub name or a folder. Default: cross-encoder/ms-marco-MiniLM-L6-v2.")
    ] = None,
    seeds: Annotated[int, Option("--seeds", help="How many pairs of runs.")] = 3,
    steps: Annotated[int, Option("--steps", help="Batches of 32 in each run.")] = 600,
    learning_rate: Annotated[float, Option("--learning-rate", help="The student's peak learning rate.")] = 1e-4,
    limit: Annotated[int | None, Option("--limit", help="Rows sampled from each test set. Default: all.")] = None,
    label_map: opt.LabelMap = None,
    device: opt.Device = "auto",
    threads: opt.Threads = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Train again, even where a finished run is saved.")] = False,
    as_json: opt.Json = False,
) -> None:
    """Train a small classifier with and without the generated rows, and say whether they help."""
    from nligen.api import uplift as api

    with show_progress() as on_progress:
        result = api.uplift(
            train,
            augmented,
            [*test, *(more_tests or ())],
            student=student,
            seeds=seeds,
            steps=steps,
            learning_rate=learning_rate,
            limit=limit,
            label_map=label_map,
            device=device,
            threads=threads,
            overwrite=overwrite,
            on_progress=on_progress,
        )
    if as_json:
        print_json(result)
        return
    say(f"Accuracy with {result.train_rows:,} training rows, and with {result.added_rows:,} added:", result=True)
    print_table(
        ["Test set", "Rows", "Baseline", "Augmented", "Gain (95% interval)", "Verdict"],
        [
            [
                each.name,
                f"{each.rows:,}",
                figure(each.baseline),
                figure(each.augmented),
                f"{each.gain:+.1f} ({each.low:+.1f} to {each.high:+.1f})",
                each.verdict,
            ]
            for each in result.tests
        ],
    )
    for each in result.tests:
        if each.recurring_hypotheses:
            say(f"Rows of {each.name} whose hypothesis recurs in training: {each.recurring_hypotheses:,}.", result=True)
    say(result.signature, result=True)
