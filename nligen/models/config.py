"""What `config.json` in a model folder holds. Imports no torch."""

from typing import Literal

from pydantic import Field

from ..recipe_files import Strict

FORMAT_VERSION = 1
Style = Literal["close", "rich"]


class Architecture(Strict):
    """The defaults are the paper's model (section 4.2), where it gives a value."""

    backbone: str = "lstm"  # or a T5 checkpoint: a hub name or a folder
    backbone_revision: str | None = None
    width: int = Field(default=300, ge=2, multiple_of=2)  # hidden states, embeddings and z
    layers: int = Field(default=2, ge=1)  # of each bidirectional LSTM
    compression: Literal["mosm", "mean"] = "mosm"
    mosm_matrices: int = Field(default=4, ge=1)
    prior: Literal["noisy", "baseline"] = "noisy"  # equations 7-10, or 31-33
    noise_size: int = Field(default=32, ge=1)
    traits: bool = False
    max_tokens: int = Field(default=128, ge=4)  # of a hypothesis, and of a premise
    # LSTM only
    decoder: Literal["paper", "copying"] = "paper"
    vocabulary_size: int = Field(default=8000, ge=260)  # 256 of them are bytes
    dropout: float = Field(default=0.0, ge=0, lt=1)
    # T5 only
    adapter_rank: int = Field(default=16, ge=1)


class Decoding(Strict):
    """How a model writes by default."""

    temperature: float = Field(default=0.0, ge=0)
    guidance: float = Field(default=0.0, ge=0)
    entailment_guidance_share: float = Field(default=1.0, ge=0)  # of `guidance`, for a label that is easy to earn
    # How far guidance counts the tokens so far. At 1 it eases off once the label is earned; at 0 it never does.
    guidance_memory: float = Field(default=0.0, ge=0, le=1)
    # Guidance drops a rival label once it is under this times as likely as the premise's own. Off with redraws.
    rule_out: float = Field(default=0.0, ge=0, lt=1)
    style: Style | None = None  # None: both, as often as in training
    # Traits are drawn only from those that keep this share of the hypothesis's length, and of its content words.
    min_length_ratio: float = Field(default=0.0, ge=0, le=2)
    min_shared_content: float = Field(default=0.0, ge=0, lt=1)
    max_words: int | None = Field(default=None, ge=1)  # nor from those that always pass this: a soft limit
    stratified: bool = False  # each four samples of a hypothesis and label draw far apart, to differ more
    whole_words: bool = False  # choose at the start of a word only, and finish it with the likeliest pieces
    top_k: int = Field(default=20, ge=1)
    min_p: float = Field(default=0.05, ge=0, le=1)  # only tokens this likely, relative to the best one, may be written
    min_end_p: float = Field(default=0.0, ge=0, lt=1)  # a premise may end only where that is at least this likely
    repeat_penalty: float = Field(default=0.0, ge=0)  # nats, for repeating two tokens more often than the hypothesis
    echo_penalty: float = Field(default=0.0, ge=0)  # nats, for so repeating one content word
    copy_penalty: float = Field(default=0.0, ge=0)  # nats, for going on with a verbatim copy at the hypothesis's end
    short_rich_penalty: float = Field(default=0.0, ge=0)  # nats, for ending a rich premise before it is long
    # A copy, an unfinished premise or one whose label guidance puts below this is drawn up to `redraws` more times.
    min_confidence: float = Field(default=0.5, ge=0, le=1)
    redraws: int = Field(default=0, ge=0)


class Sampling(Decoding):
    """Every setting that shapes a generated premise."""

    seed: int = 0


class ModelConfig(Strict):
    format_version: int = FORMAT_VERSION
    name: str
    licence: str
    architecture: Architecture
    decoding: Decoding
