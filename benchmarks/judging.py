"""How fast does nligen judge, beside transformers' `pipeline` and sentence-transformers' `CrossEncoder`?

    python benchmarks/judging.py PAIR_FILE [--judge minilm] [--pairs 400] [--threads N]
    python benchmarks/judging.py --judge random --pairs 20000 --device cuda --batch-sizes 128 512 2048

All score the same pairs with the same weights in the same precision, from text to probabilities, once loaded and warmed
up. `--judge random` has roberta-large's shape, and needs no download; with no file, the pairs are made up. Prints JSON.
"""

import argparse
import json
import random
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from measuring import CLOCKS, hardware, timed, timed_in_turn

from nligen.devices import pick_device, uses_bf16
from nligen.errors import NligenError
from nligen.hub import quiet_libraries
from nligen.io.source import open_source
from nligen.jobs.settings import FilterSettings
from nligen.judging.catalog import DEFAULT_JUDGE, locate_judge
from nligen.judging.encoder import Encoder
from nligen.judging.fast import FastJudge, Int8Refused
from nligen.judging.judge import PROBE, Judge
from nligen.judging.trial_pairs import TRYING
from nligen.labels import LABELS

Pairs = Sequence[tuple[str, str]]
Scorer = Callable[[Pairs], Any]  # probabilities, (pairs, 3), in the order of LABELS

THRESHOLD = FilterSettings().min_prob
PIPELINE_BATCH = 32
ROBERTA_LARGE = {"hidden_size": 1024, "intermediate_size": 4096, "num_hidden_layers": 24, "num_attention_heads": 16}
WORDS = sorted({word for pair in TRYING for text in pair for word in text.lower().split() if word.isalpha()})


def made_up_pairs(count: int) -> list[tuple[str, str]]:
    """Distinct pairs of random words. `random_judge` reads 29 tokens a pair on average, about as SNLI's are."""
    draws = random.Random(0)

    def sentence(shortest: int, longest: int) -> str:
        return " ".join(draws.choices(WORDS, k=draws.randint(shortest, longest))) + "."

    return [(sentence(6, 24), sentence(4, 12)) for _ in range(count)]


def random_judge(folder: Path, device: torch.device, shape: dict[str, int] = ROBERTA_LARGE) -> Judge:
    """A judge for timing only, saved in `folder`. Its weights are random, and each of WORDS is one token."""
    untrained: Any = transformers.RobertaTokenizer(add_prefix_space=True)
    tokenizer = untrained.train_new_from_iterator([WORDS * 2], vocab_size=50265, show_progress=False)
    config = transformers.AutoConfig.for_model(
        "roberta", vocab_size=50265, max_position_embeddings=514, id2label=dict(enumerate(LABELS)), **shape
    )
    config.pad_token_id = tokenizer.pad_token_id
    torch.manual_seed(0)
    with quiet_libraries():
        tokenizer.save_pretrained(folder)
        transformers.AutoModelForSequenceClassification.from_config(config).save_pretrained(folder)
    judge = Judge(Encoder(folder, "random", device), "random", LABELS)
    judge.bf16 = uses_bf16(device)
    return judge


def peers(folder: Path, judge: Judge, batch_sizes: Sequence[int]) -> dict[str, Scorer]:
    from sentence_transformers import CrossEncoder

    # Left to itself, transformers takes the config's dtype, and fp16 is very slow on a CPU.
    device, dtype = str(judge.encoder.device), torch.bfloat16 if judge.bf16 else torch.float32
    with quiet_libraries():
        pipeline = transformers.pipeline("text-classification", str(folder), device=device, dtype=dtype)
        cross_encoder = CrossEncoder(str(folder), device=device, model_kwargs={"dtype": dtype})
    names = [judge.encoder.config.id2label[column] for column in judge.columns]

    def with_pipeline(pairs: Pairs) -> Any:
        texts: Any = [{"text": premise, "text_pair": hypothesis} for premise, hypothesis in pairs]
        rows: Any = pipeline(texts, batch_size=PIPELINE_BATCH, top_k=None)
        return [[next(each["score"] for each in row if each["label"] == name) for name in names] for row in rows]

    def with_cross_encoder(pairs: Pairs, size: int) -> Any:
        scores: Any = cross_encoder.predict(list(pairs), batch_size=size, apply_softmax=True, show_progress_bar=False)
        return scores[:, judge.columns]

    return {"pipeline": with_pipeline} | {
        f"cross_encoder_{size}": partial(with_cross_encoder, size=size) for size in batch_sizes
    }


def agreement(scores: Any, exact: Any) -> dict[str, float]:
    """Shares of pairs with the exact judge's top label, and with every label on its side of filter's threshold."""
    return {
        "top_label": round(float((scores.argmax(1) == exact.argmax(1)).mean()), 4),
        "threshold": round(float(((scores >= THRESHOLD) == (exact >= THRESHOLD)).all(1).mean()), 4),
        "largest_difference": float(f"{np.abs(scores - exact).max():.2g}"),
    }


def compare(judge: Judge, others: dict[str, Scorer], pairs: Pairs, clock: str, rounds: int = 1) -> dict[str, Any]:
    device = judge.encoder.device
    scorers: dict[str, Scorer] = {"exact": judge.score}
    try:
        fast, seconds = timed(lambda: FastJudge(judge), device, clock)
        scorers["fast"] = partial(fast.score, thresholds=[THRESHOLD])
        int8: object = {"margin": round(fast.margin, 2), "seconds_to_fit_and_check": round(seconds, 1)}
    except Int8Refused as reason:
        int8 = f"not used: {reason}"
    sides = scorers | others
    for scorer in sides.values():
        scorer([pair[:2] for pair in PROBE] if device.type == "cpu" else pairs)  # a GPU warms up for each shape
    found = timed_in_turn({name: partial(scorer, pairs) for name, scorer in sides.items()}, device, clock, rounds)
    scores = {name: np.array(result, dtype=float) for name, (result, _) in found.items()}
    rates = {name: len(pairs) / seconds for name, (_, seconds) in found.items()}
    best = {peer: max(rates[name] for name in others if name.startswith(peer)) for peer in _families(others)}
    return {
        "judge": judge.identity,
        "precision": "bf16" if judge.bf16 else "fp32",
        "int8": int8,
        "pairs": len(pairs),
        "clock": clock,
        "rounds": rounds,
        "pairs_a_second": {name: round(rate, 2) for name, rate in rates.items()},
        "ratios": {f"{name}/{peer}": round(rates[name] / rate, 2) for name in scorers for peer, rate in best.items()},
        "agreement_with_exact": {name: agreement(scores[name], scores["exact"]) for name in scores if name != "exact"},
        "hardware": hardware(device) | {"sentence-transformers": metadata.version("sentence-transformers")},
    }


def _families(names: dict[str, Scorer]) -> list[str]:
    """The peers' names without their batch sizes."""
    return list(dict.fromkeys(name.rstrip("_0123456789") for name in names))


def sample_pairs(source: str, count: int) -> list[tuple[str, str]]:
    """Distinct pairs, since nligen would score a repeated one only once, in no order of length."""
    records = open_source(source, pairs=True)
    pairs = list(dict.fromkeys((record.premise, record.hypothesis) for record in records if record.premise))
    return random.Random(0).sample(pairs, min(count, len(pairs)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("source", nargs="?", help="a file of pairs that fit the judge's window")
    parser.add_argument("--judge", default=DEFAULT_JUDGE)
    parser.add_argument("--pairs", type=int, default=400)
    parser.add_argument(
        "--batch-sizes", type=int, nargs="+", default=[8, 16, 32], help="CrossEncoder's; the best counts"
    )
    parser.add_argument("--no-peers", action="store_true", help="only exact against fast, to afford more pairs")
    parser.add_argument("--rounds", type=int, default=3, help="times that each side is timed; the median counts")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--threads", type=int)
    parser.add_argument("--clock", choices=CLOCKS, default="wall")
    options = parser.parse_args()
    device = pick_device(options.device, options.threads)
    try:
        pairs = sample_pairs(options.source, options.pairs) if options.source else made_up_pairs(options.pairs)
    except NligenError as error:
        parser.error(str(error))
    with tempfile.TemporaryDirectory() as scratch:
        if options.judge == "random":
            folder, judge = Path(scratch), random_judge(Path(scratch), device)
        else:
            folder, judge = locate_judge(options.judge).folder, Judge.load(options.judge, device)
        others = {} if options.no_peers else peers(folder, judge, options.batch_sizes)
        print(json.dumps(compare(judge, others, pairs, options.clock, options.rounds), indent=2))


if __name__ == "__main__":
    main()
