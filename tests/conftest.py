import copy
import functools
import io
import itertools
import os
import random

import pytest

# Tests run side by side, and their models are too small to gain from threads, which would spin against each other.
os.environ["OMP_NUM_THREADS"] = "1"
os.environ["RAY_worker_niceness"] = "0"  # noqa: SIM112 - at Ray's default of 15 its workers crawl beside another test

ANIMALS = ["cat", "dog", "horse", "goat", "fox", "mouse", "duck", "bear"]
PLACES = ["barn", "garden", "kitchen", "forest", "field", "cellar"]
OPPOSITES = {"asleep": "awake", "wet": "dry", "big": "small", "hot": "cold"}
OPPOSITES |= {second: first for first, second in OPPOSITES.items()}


@pytest.fixture(scope="session")
def toy_grammar():
    """Pairs in which the label alone decides the premise, three for each hypothesis, in a fixed shuffled order."""
    scenes = list(itertools.product(ANIMALS, PLACES, OPPOSITES))
    random.Random(0).shuffle(scenes)
    return [
        {"premise": premise, "hypothesis": f"The {animal} in the {place} is {state}.", "label": label}
        for animal, place, state in scenes
        for label, premise in {
            "entailment": f"The {animal} in the {place} is very {state}.",
            "neutral": f"The {animal} is in the {place}.",
            "contradiction": f"The {animal} in the {place} is {OPPOSITES[state]}.",
        }.items()
    ]


@pytest.fixture(scope="session")
def tiny_t5(tmp_path_factory, toy_grammar):
    """A T5 checkpoint with random weights. As with the real one, its vocabulary normalises and lacks characters."""
    import sentencepiece
    import torch
    import transformers

    folder = tmp_path_factory.mktemp("tiny-t5")
    vocabulary = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter([row["premise"] for row in toy_grammar] + ["QX QZ 0123456789"]),
        model_writer=vocabulary,
        vocab_size=100,
        hard_vocab_limit=False,
        character_coverage=1.0,
        pad_id=0,
        eos_id=1,
        unk_id=2,
        bos_id=-1,
        minloglevel=2,
    )
    (folder / "spiece.model").write_bytes(vocabulary.getvalue())
    torch.manual_seed(0)
    config = transformers.T5Config(
        vocab_size=128,
        d_model=32,
        d_kv=8,
        d_ff=64,
        num_layers=2,
        num_heads=4,
        feed_forward_proj="gated-gelu",
        decoder_start_token_id=0,
    )
    transformers.T5ForConditionalGeneration(config).save_pretrained(folder)
    return folder


@pytest.fixture(scope="session")
def _read_encoder():
    from nligen.judging.encoder import Encoder

    return functools.lru_cache(maxsize=2)(Encoder)


@pytest.fixture
def judges_read_once(_read_encoder, monkeypatch):
    """Reading a checkpoint is most of a small job. Each judge is still found, built and probed afresh."""
    monkeypatch.setattr("nligen.judging.judge.Encoder", lambda *args, **keys: copy.copy(_read_encoder(*args, **keys)))
