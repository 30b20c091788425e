"""How fast does nligen write premises?

    python benchmarks/generating.py HYPOTHESES --model caae-open --hypotheses 16 [--threads N]
    python benchmarks/generating.py HYPOTHESES --model caae-snli --hypotheses 512

Each hypothesis gets 4 premises for each of 3 labels, from a model that is loaded and warmed up. A T5 model is set
beside transformers' `generate`, and an LSTM beside the machine's rate of matrix products. Prints JSON.

`exact` and `fast` decode every token under all three labels, as the peer does. `rule_out` is the exact model as
`augment` runs it, dropping the labels that are ruled out. Its premises differ a little from those the peer writes.
"""

import argparse
import json
import random
from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from measuring import CLOCKS, hardware, timed, timed_in_turn
from torch import Tensor, nn

from nligen.devices import pick_device
from nligen.hub import fetch_checkpoint, quiet_libraries
from nligen.io.source import open_source
from nligen.labels import LABELS
from nligen.models.config import Sampling
from nligen.models.folder import DEFAULT_MODEL, ModelFolder, locate_model
from nligen.models.generator import Generator, Request
from nligen.models.layers import PAD, pad
from nligen.models.weights import backbone_tokenizer, load_model

SAMPLES = 4
PREMISES_EACH = SAMPLES * len(LABELS)
PEER_BATCH = {"cpu": 4, "mps": 16, "cuda": 64}  # hypotheses, of 36 decoder rows each. A CPU levels off before 144
ROUNDS = 3  # the median counts
SQUARE = 1024
ONCE_A_DRAW = ("memory", "importance", "steering")  # parts of the LSTM backbone


def requests_for(hypotheses: Sequence[str]) -> list[Request]:
    return [Request(text, label, sample) for text in hypotheses for label in LABELS for sample in range(SAMPLES)]


def plain_sampling(folder: ModelFolder) -> Sampling:
    """The work that a peer does too: each premise is written once, and under all three labels to its end."""
    return folder.sampling().model_copy(update={"redraws": 0, "rule_out": 0.0})


def write(generator: Generator, requests: Sequence[Request], sampling: Sampling) -> list[str]:
    generator.forget()  # or a later round would be spared the encoding
    return [draft.premise for draft in generator.generate(requests, sampling)]


class TransformersWriter:
    """The bare backbone under `generate`, made to write given premises while it does the work of guidance.

    It is spared the adapters and the prior, and encodes each hypothesis once.
    """

    def __init__(self, folder: ModelFolder, sampling: Sampling, device: torch.device, precision: str) -> None:
        from transformers import AutoModelForSeq2SeqLM

        size = folder.config.architecture
        dtype = torch.bfloat16 if precision == "bf16" else torch.float32
        with quiet_libraries():
            checkpoint = fetch_checkpoint(size.backbone, size.backbone_revision)
            self.model: Any = AutoModelForSeq2SeqLM.from_pretrained(checkpoint, dtype=dtype).to(device)
        self.tokenizer, self.sampling, self.device = backbone_tokenizer(size), sampling, device
        self.views = len(LABELS) if sampling.guidance else 1

    def write(self, hypotheses: Sequence[str], premises: Sequence[str]) -> None:
        size = PEER_BATCH[self.device.type]
        for start in range(0, len(hypotheses), size):
            texts = hypotheses[start : start + size]
            inputs = pad([self.tokenizer.encode(text, text) for text in texts], self.device)
            rows = range(start * PREMISES_EACH, (start + len(texts)) * PREMISES_EACH)
            ids = [self.tokenizer.encode(premises[row], hypotheses[row // PREMISES_EACH]) for row in rows]
            targets = pad(ids, self.device).repeat_interleave(self.views, 0)
            mask, copies = inputs != PAD, PREMISES_EACH * self.views
            with torch.inference_mode():
                encoded = self.model.encoder(input_ids=inputs, attention_mask=mask)
                encoded.last_hidden_state = encoded.last_hidden_state.repeat_interleave(copies, 0)
                written = self.model.generate(
                    encoder_outputs=encoded,
                    attention_mask=mask.repeat_interleave(copies, 0),
                    max_new_tokens=targets.size(1),
                    logits_processor=[partial(self._guide, targets)],
                )
            if not torch.equal(written[:, 1:], targets):
                raise SystemExit("transformers did not write the premises that it was given.")

    def _guide(self, targets: Tensor, so_far: Tensor, logits: Tensor) -> Tensor:
        log_probs = logits.log_softmax(-1).unflatten(0, (-1, self.views))
        guided: Tensor = log_probs[:, 0] + self.sampling.guidance * log_probs.log_softmax(1)[:, 0]
        return guided.repeat_interleave(self.views, 0).scatter_(1, targets[:, so_far.size(1) - 1, None], 1e9)


def beside_transformers(folder: ModelFolder, hypotheses: list[str], device: torch.device, clock: str) -> dict[str, Any]:
    requests, sampling, premises = requests_for(hypotheses), plain_sampling(folder), {}
    exact, fast = Generator(folder, device), Generator(folder, device, fast=True)
    ruling_out = sampling.model_copy(update={"rule_out": folder.sampling().rule_out})
    sides = {"exact": (exact, sampling), "fast": (fast, sampling), "rule_out": (exact, ruling_out)}
    peer = TransformersWriter(folder, sampling, device, exact.precision)
    peer.write(hypotheses[:1], ["Yes."] * PREMISES_EACH)
    for generator in (exact, fast):
        write(generator, requests[:1], sampling)

    def run(name: str) -> None:
        if name in sides:
            generator, settings = sides[name]
            premises[name] = write(generator, requests, settings)
        else:
            peer.write(hypotheses, premises["exact"])

    runs = {name: partial(run, name) for name in (*sides, "transformers")}
    seconds = {name: taken for name, (_, taken) in timed_in_turn(runs, device, clock, ROUNDS).items()}
    return {
        "premises_a_second": {name: round(len(requests) / taken, 2) for name, taken in seconds.items()},
        "ratios": {f"{name}/transformers": round(seconds["transformers"] / seconds[name], 2) for name in premises},
        "words_written": {name: len(" ".join(texts).split()) for name, texts in premises.items()},
    }


def product_rate(device: torch.device, clock: str) -> float:
    """Operations a second on large square matrices, at the best of several tries."""
    square = torch.randn(SQUARE, SQUARE, device=device)
    return max(2 * SQUARE**3 / timed(lambda: square @ square, device, clock)[1] for _ in range(20))


def operations(*parts: nn.Module) -> int:
    """What it costs one token to meet each of their matrices once."""
    return 2 * sum(weight.numel() for part in parts for weight in part.parameters() if weight.dim() == 2)


def beside_products(folder: ModelFolder, hypotheses: list[str], device: torch.device, clock: str) -> dict[str, Any]:
    requests, sampling, generator = requests_for(hypotheses), plain_sampling(folder), Generator(folder, device)
    write(generator, requests[:96], sampling)
    run = partial(write, generator, requests, sampling)
    premises, seconds = timed_in_turn({"nligen": run}, device, clock, ROUNDS)["nligen"]
    model, tokenizer = load_model(folder)
    written = sum(len(tokenizer.encode(premise, "")) for premise in premises)
    read = sum(len(tokenizer.encode(request.hypothesis, "")) for request in requests)
    views, rate = len(LABELS) if sampling.guidance else 1, product_rate(device, clock)
    # Padding and finished rows count for nothing, and nor does work that is done once a draw or once a hypothesis.
    each_step = [part for name, part in model.backbone.named_children() if name not in ONCE_A_DRAW]
    decoder = views * written * operations(*each_step)
    # The prior runs over the hypothesis's tokens. Both layers of its MLP are square for them.
    mixing = 2 * operations(model.prior_mix[-1])
    prior = views * read * (mixing + operations(model.prior_refine, model.compression)) if model.prior_refine else 0
    return {
        "premises_a_second": round(len(requests) / seconds, 1),
        "tokens_a_premise": round(written / len(requests), 1),
        "machine_gigaflops": round(rate / 1e9, 1),
        "share_of_machine": {
            "decoder": round(decoder / seconds / rate, 3),
            "decoder_and_prior": round((decoder + prior) / seconds / rate, 3),
        },
    }


def sample_hypotheses(source: str, count: int) -> list[str]:
    distinct = list(dict.fromkeys(record.hypothesis for record in open_source(source)))
    return sorted(random.Random(0).sample(distinct, min(count, len(distinct))), key=len)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("source", help="a file of hypotheses")
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--hypotheses", type=int, default=16)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--threads", type=int)
    parser.add_argument("--clock", choices=CLOCKS, default="wall")
    options = parser.parse_args()
    device, folder = pick_device(options.device, options.threads), locate_model(options.model)
    hypotheses = sample_hypotheses(options.source, options.hypotheses)
    compare = beside_products if folder.config.architecture.backbone == "lstm" else beside_transformers
    found = compare(folder, hypotheses, device, options.clock)
    facts = {"model": folder.identity, "hypotheses": len(hypotheses), "clock": options.clock}
    print(json.dumps(facts | found | {"hardware": hardware(device)}, indent=2))


if __name__ == "__main__":
    main()
