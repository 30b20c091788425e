"""What the CAAE needs from the network that reads and writes words.

A decoder runs in two ways on the same layers. Training reads a whole premise, and its tensors are (B, T, ·). Writing
takes one token under V views of the draw (one for each label, under guidance), and its tensors are (B, V, ·).
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

from torch import Tensor, nn

from .layers import Sentences

# All that a decoder carries from step to step. Every tensor has one row a sentence, so rows can be picked or repeated.
DecoderState = dict[str, Tensor]
# Keys (B, T or V, W) -> what they retrieve from z, in the same shape: equation 6.
Retrieve = Callable[[Tensor], Tensor]


def select_rows(state: DecoderState, rows: Tensor) -> DecoderState:
    return {name: tensor.index_select(0, rows) for name, tensor in state.items()}


class Query(NamedTuple):
    """What one step of writing asks of a decoder."""

    previous: Tensor  # (B, 1) the last token written
    position: Tensor  # (1,) how many are written; on the device, so that a recorded step can be replayed
    forbidden: Tensor  # (vocabulary,) added to the scores: 0, or far below it
    wanted: int  # K
    in_play: Tensor | None = None  # (B, V), true of the first. The others' scores may be anything; None wants them all


class Shortlist(NamedTuple):
    tokens: Tensor  # (B, K) the likeliest next tokens under the first view, likeliest first
    log_probs: Tensor  # (B, V, K) of those tokens under each view


class Backbone(nn.Module, ABC):
    vocabulary: int

    @abstractmethod
    def read(self, tokens: Tensor) -> Sentences:
        """The part of encoding that is never trained, so the encoder and the discriminator can both start from it."""

    @abstractmethod
    def new_encoder(self, shared: bool) -> nn.Module:
        """A fresh RNN_enc (equation 2), from the result of `read` to states (B, T, W).

        Only a `shared` one may use the decoder's parameters.
        """

    @abstractmethod
    def remember(self, read: Sentences, encoded: Sentences) -> DecoderState:
        """What the decoder keeps of a hypothesis, whatever the label or sample."""

    @abstractmethod
    def steer(self, z: Tensor, condition: Tensor) -> DecoderState:
        """What the decoder keeps of one draw: z (B, V, W) and the embedding of its label and traits (B, V, W)."""

    @abstractmethod
    def predict(self, previous: Tensor, candidates: Tensor, state: DecoderState, retrieve: Retrieve) -> Tensor:
        """From a premise's tokens (B, T), the log-probabilities of `candidates` (B, T, K) for the next ones. V is 1."""

    @abstractmethod
    def make_room(self, state: DecoderState, tokens: int) -> None:
        """Allocate what `step` carries, for at least this many tokens in all."""

    @abstractmethod
    def step(self, query: Query, state: DecoderState, retrieve: Retrieve) -> Shortlist:
        """Take one token. It changes the tensors of `state` in place, and never waits for the device."""
