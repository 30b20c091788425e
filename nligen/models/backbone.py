"""What the CAAE needs from the network that reads and writes words."""

from abc import ABC, abstractmethod
from collections.abc import Callable

from torch import Tensor, nn

from .layers import Sentences

# All that a decoder carries from step to step. Every tensor has one row a sentence, so rows can be picked or repeated.
DecoderState = dict[str, Tensor]
# Keys (B, T, W) -> what they retrieve from z (B, T, W): equation 6.
Retrieve = Callable[[Tensor], Tensor]


def select_rows(state: DecoderState, rows: Tensor) -> DecoderState:
    return {name: tensor.index_select(0, rows) for name, tensor in state.items()}


class Backbone(nn.Module, ABC):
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
        """What the decoder keeps of one draw: z (B, W) and the embedding of its label and traits (B, W)."""

    @abstractmethod
    def advance(self, previous: Tensor, state: DecoderState, retrieve: Retrieve) -> Tensor:
        """Feed tokens (B, T), update `state`, and give the log-probabilities (B, T, vocabulary) of the next ones."""
