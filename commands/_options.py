"""Options that several commands share, so that each is spelled and explained once."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Source = Annotated[str, Argument(metavar="SRC", help="A file, a dataset folder, - or hf:NAME:SPLIT.")]
OutputFile = Annotated[
    Path | None,
    Option(
        "-o", "--output", metavar="FILE", help="Its suffix sets the format. Default: JSON Lines on standard output."
    ),
]

# Reading the input
Column = Annotated[str | None, Option("--column", help="The column that holds the hypotheses.")]
PremiseColumn = Annotated[str | None, Option("--premise-column", help="The column that holds the premises.")]
LabelColumn = Annotated[str | None, Option("--label-column", help="The column that holds the labels.")]
LabelMap = Annotated[str | None, Option("--label-map", help="What the input's label values mean, such as snli.")]
Encoding = Annotated[str | None, Option("--encoding", help="The input's text encoding, if it is guessed wrong.")]
Exclude = Annotated[list[str] | None, Option("--exclude", metavar="SRC", help="Held-out sentences; may be repeated.")]

# Generating
Model = Annotated[str | None, Option("--model", help="A bundled model's name, or a model folder. Default: caae-open.")]
Labels = Annotated[
    list[str] | None,
    Option(
        "--label",
        metavar="LABEL",
        help="entailment, neutral, contradiction, paraphrase, or gold for each row's own; may be repeated. "
        "Default: the first three.",
    ),
]
Seed = Annotated[int | None, Option("--seed", help="The same seed gives the same rows. Default: 0.")]
Style = Annotated[str | None, Option("--style", help="close (a small edit) or rich (adds detail).")]
Temperature = Annotated[float | None, Option("--temperature", help="0 is greedy. Default: the model's.")]
Guidance = Annotated[float | None, Option("--guidance", help="How hard to steer to the label. Default: the model's.")]

# Judging
Judge = Annotated[
    str | None,
    Option(
        "--judge",
        help="deberta-anli, roberta-anli, minilm, roberta-mnli, a hub name or a folder. Default: deberta-anli.",
    ),
]
JudgeLabels = Annotated[
    str | None, Option("--judge-labels", help="The judge's output order, such as entailment,neutral,contradiction.")
]
MinProb = Annotated[float | None, Option("--min-prob", help="The least probability of a row's label. Default: 0.8.")]
MaxProb = Annotated[float | None, Option("--max-prob", help="The greatest; below 1 it drops the easiest rows.")]
Allow = Annotated[
    list[str] | None, Option("--allow", metavar="REASON", help="Turn one cheap check off; may be repeated.")
]

# Running
Fast = Annotated[
    bool | None, Option("--fast", help="Run the models in int8 on an x86 CPU. A judge's close calls stay exact.")
]
Device = Annotated[str, Option("--device", help="auto, cpu, mps, cuda or cuda:N.")]
Threads = Annotated[int | None, Option("--threads", help="CPU threads for the models.")]
ShardSize = Annotated[int | None, Option("--shard-size", help="Input rows in each unit of saved progress.")]
Executor = Annotated[str, Option("--executor", help="local, or ray for several workers.")]
Address = Annotated[str | None, Option("--address", help="The Ray cluster to join. Default: start a local one.")]
Workers = Annotated[int | None, Option("--workers", help="Ray workers. Default: one a GPU, or else by CPU count.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Start again, replacing the output that is there.")]
Json = Annotated[bool, Option("--json", help="Print the summary as JSON on standard output.")]
