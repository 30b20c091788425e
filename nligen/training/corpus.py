"""From the user's files to the training and held-out examples of a run."""

import json
import logging
import random
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from ..errors import InputError
from ..io.source import Source
from ..labels import LABELS
from ..models.traits import Traits
from .pairs import Example, Pair, choose_pairs
from .recipe import Recipe

logger = logging.getLogger(__name__)

_HELD_OUT_ONE_IN = 20


class Corpus(NamedTuple):
    train: list[Example]
    dev: list[Example]

    def to_json(self) -> str:
        return json.dumps(self)

    @classmethod
    def from_json(cls, text: bytes) -> "Corpus":
        return cls(*([Example(p, h, label, Traits(*bins)) for p, h, label, bins in part] for part in json.loads(text)))


def labelled_pairs(source: Source) -> list[Pair]:
    pairs = [Pair(row.premise, row.hypothesis, row.label) for row in source if row.premise and row.label in LABELS]
    if len(pairs) < len(source):
        logger.warning(
            "%s: left out %d rows that have none of the three labels.", source.name, len(source) - len(pairs)
        )
    return pairs


def split(examples: Sequence[Example], dev_source: Source | None, recipe: Recipe) -> Corpus:
    """Without a dev file, up to one example in twenty is held out. No dev pair is trained on, either way round."""
    shuffler = random.Random(recipe.seed)
    if dev_source is None:
        pool, wanted = list(examples), min(recipe.dev_pairs, max(len(examples) // _HELD_OUT_ONE_IN, 1))
    else:
        plain_choice = recipe.pairs.model_copy(update={"judge": None, "per_label": {}})
        pool, wanted = choose_pairs([labelled_pairs(dev_source)], plain_choice), recipe.dev_pairs
    dev = shuffler.sample(pool, min(wanted, len(pool)))
    held_out = {frozenset(example[:2]) for example in dev}
    train = [example for example in examples if frozenset(example[:2]) not in held_out]
    if not (train and dev):
        raise InputError(
            f"Too few pairs pass the `pairs` settings: {len(train)} to train on and {len(dev)} to validate on. "
            "Give more pairs or looser settings, and a --dev file that differs from --train."
        )
    counts = Counter(example.label for example in train)
    logger.info("Training on %s; %d held out.", ", ".join(f"{counts[label]:,} {label}" for label in LABELS), len(dev))
    return Corpus(train, dev)
