"""How many accepted rows a second does `nligen augment` give, beside the script that a user would write?

    python benchmarks/augmenting.py HYPOTHESES [--hypotheses 32] [--model M] [--judge J] [--threads N] [--keep-rows DIR]

The script writes 4 premises for each slot, judges them all with transformers' `pipeline`, and keeps the first that
passes and is not a copy. It writes with nligen's own decoder, since transformers cannot run the adapters, so the ratio
leaves out that decoder's gain. Each side's time includes loading its models. Prints JSON.
"""

import argparse
import json
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import torch
import transformers
from generating import requests_for, sample_hypotheses, write
from judging import PIPELINE_BATCH, THRESHOLD
from measuring import CLOCKS, hardware, timed

import nligen
from nligen.devices import pick_device
from nligen.hub import quiet_libraries
from nligen.io.source import open_source
from nligen.judging.catalog import DEFAULT_JUDGE, locate_judge
from nligen.labels import LABELS
from nligen.models.folder import DEFAULT_MODEL, locate_model
from nligen.models.generator import Generator


def plain_script(hypotheses: list[str], model: str, judge: str, device: torch.device, output: Path) -> None:
    folder, requests = locate_model(model), requests_for(hypotheses)
    premises = write(Generator(folder, device), requests, folder.sampling(), device)
    with quiet_libraries():
        pipeline: Any = transformers.pipeline(
            "text-classification", str(locate_judge(judge).folder), device=str(device), dtype=torch.float32
        )
    pairs = [{"text": text, "text_pair": one.hypothesis} for text, one in zip(premises, requests, strict=True)]
    kept: dict[tuple[str, str], str] = {}
    for premise, (hypothesis, label, _), verdict in zip(
        premises, requests, pipeline(pairs, batch_size=PIPELINE_BATCH), strict=True
    ):
        if verdict["label"].lower() == label and verdict["score"] >= THRESHOLD and premise != hypothesis:
            kept.setdefault((hypothesis, label), premise)
    rows = ({"premise": premise, "hypothesis": text, "label": label} for (text, label), premise in kept.items())
    output.write_text("".join(f"{json.dumps(row)}\n" for row in rows), encoding="utf-8")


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
    device, hypotheses = (
        pick_device(options.device, options.threads),
        sample_hypotheses(options.source, options.hypotheses),
    )
    found = {}
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep_rows or Path(scratch, "rows")
        folder.mkdir()
        source = folder / "hypotheses.txt"
        source.write_text("\n".join(hypotheses), encoding="utf-8")
        augment = partial(nligen.augment, source, model=options.model, judge=options.judge, device=str(device))
        sides = {  # nligen goes first, so it is the one that pays for imports and a cold disk cache
            "exact": augment,
            "fast": partial(augment, fast=True),
            "script.jsonl": partial(plain_script, hypotheses, options.model, options.judge, device),
        }
        for name, run in sides.items():
            _, seconds = timed(partial(run, folder / name), device, options.clock)
            rows = len(open_source(folder / name, pairs=True))
            filled = rows / len(hypotheses) / len(LABELS)
            found[Path(name).stem] = {"rows_a_second": round(rows / seconds, 3), "slots_filled": round(filled, 3)}
    rates = {name: side["rows_a_second"] for name, side in found.items()}
    ratios = {f"{name}/script": round(rates[name] / rates["script"], 2) for name in ("exact", "fast")}
    facts = {"hypotheses": len(hypotheses), "clock": options.clock, "hardware": hardware(device)}
    print(json.dumps(found | {"ratios": ratios} | facts, indent=2))


if __name__ == "__main__":
    main()
