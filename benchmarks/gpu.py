"""The three rates that matter on a GPU, with nothing to download.

    python benchmarks/gpu.py [--device cuda] [--scale 1]

`caae-snli` runs as it is, from file to file. The T5 backbone and the judge have the real shapes and random weights.
`--scale 0.001 --device cpu` checks that it all runs. Prints JSON.
"""

import argparse
import itertools
import json
import math
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

import torch
import transformers
from generating import PREMISES_EACH, plain_sampling, requests_for, write
from judging import made_up_pairs, random_judge
from measuring import hardware, timed
from scaling import hypotheses as captions

import nligen
from nligen.devices import pick_device
from nligen.hub import quiet_libraries
from nligen.labels import LABELS
from nligen.models.folder import TOKENIZER_FILE, WEIGHTS_FILE, ModelFolder, locate_model
from nligen.models.generator import Generator

FLAN_T5_BASE = {"d_model": 768, "d_ff": 2048, "num_layers": 12, "num_heads": 12, "feed_forward_proj": "gated-gelu"}
SHARD_SIZE = 8192


class EvenLengths(Generator):
    """Random weights never end a sentence, so each premise is cut at its hypothesis's length, as real ones average."""

    def _limit(self, hypothesis_tokens: int) -> int:
        return hypothesis_tokens


def rate(rows: int, run: Callable[[], object], device: torch.device) -> float:
    run()  # warms up every shape
    return round(rows / timed(run, device)[1], 1)


def caption_rate(count: int, scratch: Path, device: torch.device) -> float:
    source = scratch / "captions.txt"
    source.write_text("\n".join(itertools.islice(captions(), count)))
    outputs = (scratch / f"premises{number}.parquet" for number in itertools.count())

    def run() -> None:
        nligen.generate(source, next(outputs), model="caae-snli", shard_size=SHARD_SIZE, device=str(device))

    return rate(count * len(LABELS), run, device)


def open_rate(count: int, scratch: Path, device: torch.device) -> float:
    with quiet_libraries():
        config = transformers.AutoConfig.for_model("t5", **FLAN_T5_BASE)
        transformers.AutoModelForSeq2SeqLM.from_config(config).save_pretrained(scratch / "t5")
    shutil.copy(locate_model("caae-snli").path / TOKENIZER_FILE, scratch / "t5" / "spiece.model")
    bundled = locate_model("caae-open")
    size = bundled.config.architecture.model_copy(update={"backbone": str(scratch / "t5"), "backbone_revision": None})
    shutil.copy(bundled.path / WEIGHTS_FILE, scratch)
    folder = ModelFolder(scratch, bundled.config.model_copy(update={"architecture": size}))
    short = captions()
    requests = requests_for([f"{next(short)} {next(short)}" for _ in range(count)])  # about 25 tokens each
    generator, sampling = EvenLengths(folder, device), plain_sampling(folder)
    return rate(count * PREMISES_EACH, lambda: write(generator, requests, sampling), device)


def judge_rate(count: int, scratch: Path, device: torch.device) -> float:
    judge, pairs = random_judge(scratch / "judge", device), made_up_pairs(count)
    return rate(count, lambda: judge.score(pairs), device)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the number of rows")
    options = parser.parse_args()
    device = pick_device(options.device)
    work = {
        "caae_snli_premises_a_second": (caption_rate, 50_000),
        "caae_open_premises_a_second": (open_rate, 1000),
        "roberta_large_pairs_a_second": (judge_rate, 20_000),
    }
    found = {}
    for name, (measure, count) in work.items():
        with tempfile.TemporaryDirectory() as scratch:
            found[name] = measure(math.ceil(count * options.scale), Path(scratch), device)
    print(json.dumps(found | {"hardware": hardware(device)}, indent=2))


if __name__ == "__main__":
    main()
