"""How many accepted rows a second does `nligen augment` give, beside the script that a user would write?

    python benchmarks/augmenting.py HYPOTHESES [--hypotheses 32] [--model M] [--judge J] [--threads N] [--keep-rows DIR]

The script writes 4 premises for each slot, judges them all with transformers' `pipeline`, and keeps the first that
passes and is not a copy. It is timed with two decoders: nligen's own, and transformers' `generate`. That cannot run the
adapters, so it is made to write the same premises on the bare backbone. Both decode every token under all
three labels. `augment` runs with its defaults, so it pays for its later attempts and for replacing shortcuts. Each time
includes loading the models. Prints JSON.
"""

import argparse
import json
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import torch
import transformers
from generating import TransformersWriter, plain_sampling, requests_for, sample_hypotheses, write
from judging import PIPELINE_BATCH, THRESHOLD
from measuring import CLOCKS, hardware, peak_gigabytes, timed

import nligen
from nligen.devices import pick_device, uses_bf16
from nligen.hub import quiet_libraries
from nligen.io.source import open_source
from nligen.judging.catalog import DEFAULT_JUDGE, locate_judge
from nligen.labels import LABELS
from nligen.models.folder import DEFAULT_MODEL, locate_model
from nligen.models.generator import Generator


def judge_and_keep(hypotheses: list[str], premises: list[str], judge: str, device: torch.device, output: Path) -> None:
    with quiet_libraries():
        pipeline: Any = transformers.pipeline(
            "text-classification", str(locate_judge(judge).folder), device=str(device), dtype=torch.float32
        )
    requests = requests_for(hypotheses)
    pairs = [{"text": text, "text_pair": one.hypothesis} for text, one in zip(premises, requests, strict=True)]
    kept: dict[tuple[str, str], str] = {}
    for premise, (hypothesis, label, _), verdict in zip(
        premises, requests, pipeline(pairs, batch_size=PIPELINE_BATCH), strict=True
    ):
        if verdict["label"].lower() == label and verdict["score"] >= THRESHOLD and premise != hypothesis:
            kept.setdefault((hypothesis, label), premise)
    rows = ({"premise": premise, "hypothesis": text, "label": label} for (text, label), premise in kept.items())
    output.write_text("".join(f"{json.dumps(row)}\n" for row in rows), encoding="utf-8")


def time_script(
    hypotheses: list[str], options: argparse.Namespace, device: torch.device, output: Path
) -> dict[str, float]:
    """The script's seconds with each decoder."""
    clocked, folder = partial(timed, device=device, clock=options.clock), locate_model(options.model)
    sampling = plain_sampling(folder)
    premises, writing = clocked(lambda: write(Generator(folder, device), requests_for(hypotheses), sampling))
    _, judging = clocked(lambda: judge_and_keep(hypotheses, premises, options.judge, device, output))
    seconds = {"script_on_nligen": writing + judging}
    if folder.config.architecture.backbone != "lstm":
        precision = "bf16" if uses_bf16(device) else "fp32"
        _, writing = clocked(
            lambda: TransformersWriter(folder, sampling, device, precision).write(hypotheses, premises)
        )
        seconds["script_on_transformers"] = writing + judging
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("source", help="a file of hypotheses")
    parser.add_argument("--hypotheses", type=int, default=32)
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--judge", default=DEFAULT_JUDGE)
    parser.add_argument("--keep-rows", type=Path, help="a new folder for each side's rows, to compare their quality")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--threads", type=int)
    parser.add_argument("--clock", choices=CLOCKS, default="wall")
    options = parser.parse_args()
    device = pick_device(options.device, options.threads)
    hypotheses = sample_hypotheses(options.source, options.hypotheses)
    found = {}

    def record(name: str, seconds: float, output: Path) -> None:
        rows = len(open_source(output, pairs=True))
        found[name] = {"rows_a_second": rows / seconds, "slots_filled": rows / len(hypotheses) / len(LABELS)}

    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep_rows or Path(scratch, "rows")
        folder.mkdir()
        source = folder / "hypotheses.txt"
        source.write_text("\n".join(hypotheses), encoding="utf-8")
        augment = partial(nligen.augment, source, model=options.model, judge=options.judge, device=str(device))
        for name in ("exact", "fast"):  # nligen goes first, so it is the one that pays for imports and a cold disk
            _, seconds = timed(partial(augment, folder / name, fast=name == "fast"), device, options.clock)
            record(name, seconds, folder / name)
            if name == "exact":  # the process's peak so far is that run's own
                found[name]["peak_gigabytes"] = peak_gigabytes()
        scripts = time_script(hypotheses, options, device, folder / "script.jsonl")
        for name, seconds in scripts.items():
            record(name, seconds, folder / "script.jsonl")
    rates = {name: side["rows_a_second"] for name, side in found.items()}
    ratios = {f"{name}/{peer}": round(rates[name] / rates[peer], 2) for name in ("exact", "fast") for peer in scripts}
    sides = {name: {key: round(value, 3) for key, value in side.items()} for name, side in found.items()}
    facts = {"hypotheses": len(hypotheses), "clock": options.clock, "hardware": hardware(device)}
    print(json.dumps(sides | {"ratios": ratios} | facts, indent=2))


if __name__ == "__main__":
    main()
