"""The keys of a training recipe. The defaults are the paper's settings, where it gives one."""

from typing import Self

from pydantic import Field, NonNegativeInt, model_validator

from ..models.config import Architecture, Decoding, Style
from ..recipe_files import Strict


class PairChoice(Strict):
    min_words: int = Field(default=1, ge=1)
    max_words: int = Field(default=100, ge=1)
    whole_sentences: bool = False  # only text that starts with a capital and ends with a full stop
    min_shared_content: float = Field(default=0.0, ge=0, le=1)  # of the hypothesis's content words
    min_length_ratio: float = Field(default=0.0, ge=0)  # premise words per hypothesis word
    max_changed: float = Field(default=2.0, gt=0)  # share of the words that a close pair may change
    both_ways: bool = False  # also swap the sentences: contradictions as they are, the rest as the judge labels them
    judge: str | None = None  # keep only pairs whose label this judge confirms
    relabel: bool = False  # where the judge is sure of another label, take that one and keep the pair
    min_prob: float = Field(default=0.8, ge=0, le=1)
    per_label: dict[Style, NonNegativeInt] = Field(default_factory=dict)
    max_negating: float = Field(default=1.0, ge=0, le=1)  # these three: shares of each label's pairs
    max_quoting: float = Field(default=1.0, ge=0, le=1)
    max_near_copies: float = Field(default=1.0, ge=0, le=1)


class SelfTraining(Strict):
    """Pairs made from plain sentences: the starting model writes premises, and `pairs.judge` approves them."""

    sentences: int = Field(default=1000, ge=1)
    samples: int = Field(default=1, ge=1)  # for each sentence and label
    decoding: Decoding | None = None  # what differs from the recipe's `decoding`
    drop_slips: bool = False  # drop premises that echo a content word, or break off at a word such as "a" or "with"


class Losses(Strict):
    reconstruction: float = Field(default=1.0, ge=0)
    classifier: float = Field(default=1.0, ge=0)
    adversarial: float = Field(default=1.0, ge=0)
    auxiliary: float = Field(default=1.0, ge=0)
    contrast: float = Field(
        default=0.0, ge=0
    )  # not in the paper: makes a premise likelier under its label than the others
    auxiliary_samples: int = Field(default=1, ge=1)  # N in equation 26
    discriminator_chance: float = Field(default=0.5, ge=0, lt=1)
    # A pass through the decoder is the main cost, so a batch can be split between its two uses.
    autoencoder_share: float = Field(default=1.0, gt=0, le=1)  # of each batch, from the front
    auxiliary_share: float = Field(default=1.0, gt=0, le=1)  # of each batch, from the back


class Optimizer(Strict):
    learning_rate: float = Field(default=0.001, gt=0)
    betas: tuple[float, float] = (0.0, 0.999)
    weight_decay: float = Field(default=0.0, ge=0)
    max_gradient_norm: float = Field(default=1.0, gt=0)
    warmup: float = Field(default=0.0, ge=0, le=1)  # share of the run over which the rate rises from 0
    cooldown: float = Field(default=0.0, ge=0, le=1)  # share of the run over which it falls to 0

    @model_validator(mode="after")
    def _check_betas(self) -> Self:
        if not all(0 <= beta < 1 for beta in self.betas):
            raise ValueError("betas must be at least 0 and below 1")
        return self


class Recipe(Strict):
    name: str | None = None  # None: the output folder's
    licence: str = "that of its training data"
    init: str | None = None
    seed: int = Field(default=0, ge=0)
    epochs: float = Field(default=30, gt=0)
    batch_size: int = Field(default=64, ge=1)
    validations: int = Field(default=10, ge=1)  # spread evenly over the run
    dev_pairs: int = Field(default=1000, ge=1)
    checkpoint_seconds: float = Field(default=60, ge=0)
    int8: bool = False  # on an x86 CPU, run a frozen backbone and the judge in int8
    model: Architecture = Architecture()
    decoding: Decoding = Decoding()
    pairs: PairChoice = PairChoice()
    self_training: SelfTraining | None = None
    losses: Losses = Losses()
    optimizer: Optimizer = Optimizer()

    @model_validator(mode="after")
    def _check_parts_fit(self) -> Self:
        if self.self_training and not self.pairs.judge:
            raise ValueError("self_training needs a judge: set pairs.judge, such as minilm")
        if self.losses.contrast and not self.losses.auxiliary:
            raise ValueError("losses.contrast needs losses.auxiliary above 0")
        if not (self.losses.reconstruction or self.losses.auxiliary):
            raise ValueError("the decoder would learn nothing: set losses.reconstruction or losses.auxiliary above 0")
        return self
