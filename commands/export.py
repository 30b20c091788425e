"""`nligen export`."""

from typing import Annotated

from typer import Option

from . import _options as opt
from ._terminal import counted, print_json, say, show_progress


def export(
    source: opt.Source,
    output: Annotated[str, Option("-o", "--output", help="The file to write. Its suffix gives the format.")],
    as_: Annotated[
        str,
        Option("--as", help="nli (three columns), triplets (for embedding models) or review (a workbook to mark)."),
    ] = "nli",
    ratio: Annotated[
        float | None, Option("--ratio", help="nli: generated rows for each original one. Default: all of them.")
    ] = None,
    split: Annotated[
        str | None, Option("--split", help="nli, triplets: such as 90,10 or 80,10,10. A hypothesis stays in one split.")
    ] = None,
    limit: Annotated[int | None, Option("--limit", help="review: a random sample of this many rows.")] = None,
    seed: Annotated[int, Option("--seed", help="The same seed gives the same samples and splits.")] = 0,
    column: opt.Column = None,
    premise_column: opt.PremiseColumn = None,
    label_column: opt.LabelColumn = None,
    label_map: opt.LabelMap = None,
    encoding: opt.Encoding = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace files that exist.")] = False,
    as_json: opt.Json = False,
) -> None:
    """Write a dataset as training pairs, as triplets, or as a workbook for a person to mark."""
    import nligen.api.export

    with show_progress() as on_progress:
        result = nligen.api.export.export(
            source,
            output,
            as_=as_,
            ratio=ratio,
            split=split,
            limit=limit,
            seed=seed,
            column=column,
            premise_column=premise_column,
            label_column=label_column,
            label_map=label_map,
            encoding=encoding,
            overwrite=overwrite,
            on_progress=on_progress,
        )
    for file, rows in result.files.items():
        say(f"Wrote {counted(rows, 'triplet' if as_ == 'triplets' else 'row')} to {file}")
    say(f"Used {result.generated:,} generated and {result.original:,} original rows; left out {result.left_out:,}.")
    if as_json:
        print_json(result)
