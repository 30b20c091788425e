"""`nligen train`"""

from typing import Annotated

from typer import Argument, Option

import nligen

from . import _options as opt
from ._terminal import print_json, say, show_progress


def train(
    recipe: Annotated[
        str | None, Argument(help="A bundled name or a YAML file. Default: caae-snli, or fine-tune with --init.")
    ] = None,
    *,
    sources: Annotated[
        list[str], Option("--train", metavar="SRC", help="NLI pairs, or sentences to self-train on; may be repeated.")
    ],
    output: Annotated[str, Option("--output", "-o", metavar="DIR", help="The model folder to write.")],
    dev: Annotated[str | None, Option(metavar="SRC", help="Pairs to validate on. Default: hold some out.")] = None,
    init: Annotated[str | None, Option(metavar="MODEL", help="Fine-tune this model.")] = None,
    overrides: Annotated[
        list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change a recipe key; may be repeated.")
    ] = None,
    max_minutes: Annotated[float | None, Option(help="Fit the run, resumes included, into this time.")] = None,
    column: opt.Column = None,
    premise_column: opt.PremiseColumn = None,
    label_column: opt.LabelColumn = None,
    label_map: opt.LabelMap = None,
    encoding: opt.Encoding = None,
    device: opt.Device = "auto",
    threads: opt.Threads = None,
    overwrite: opt.Overwrite = False,
    as_json: opt.Json = False,
) -> None:
    """Train or fine-tune a generator. The same command goes on after an interruption."""
    with show_progress() as on_progress:
        trained = nligen.train(
            sources,
            output,
            recipe=recipe,
            dev=dev,
            init=init,
            set=overrides or (),
            max_minutes=max_minutes,
            column=column,
            premise_column=premise_column,
            label_column=label_column,
            label_map=label_map,
            encoding=encoding,
            device=device,
            threads=threads,
            overwrite=overwrite,
            on_progress=on_progress,
        )
    if as_json:
        print_json(trained)
    else:
        say(
            f"Trained {trained.model} in {trained.minutes:.1f} minutes; {trained.pairs_seen:,} pairs seen.", result=True
        )
        say(f"Use it with --model {trained.path.resolve()}", result=True)
