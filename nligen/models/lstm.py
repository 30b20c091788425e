"""The LSTM backbones, trained from scratch: the paper's decoder, and one that attends to and copies the hypothesis."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from .backbone import Backbone, DecoderState, Query, Retrieve, Shortlist
from .config import Architecture
from .layers import BiLSTM, Sentences

Recur = Callable[[int, Tensor], Tensor]  # runs one of the decoder's two LSTM layers, by its index
_LEAST_PROBABILITY = 1e-12


class WordVectors(nn.Module):
    """An embedding that also serves as the output matrix."""

    def __init__(self, size: Architecture) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(size.vocabulary_size, size.width) * size.width**-0.5)
        self.dropout = nn.Dropout(size.dropout)

    def forward(self, tokens: Tensor) -> Tensor:
        vectors: Tensor = self.dropout(functional.embedding(tokens, self.weight) * self.weight.size(1) ** 0.5)
        return vectors


class LstmEncoder(nn.Module):
    def __init__(self, size: Architecture, words: WordVectors) -> None:
        super().__init__()
        self.words = words
        self.lstm = BiLSTM(size.width, size.layers)

    def forward(self, read: Sentences) -> Tensor:
        states: Tensor = self.lstm(self.words(read.tokens), read.mask)
        return states


class PaperBackbone(Backbone):
    """Equations 4-6: the decoder sees its own words, and z through retrieval. It never sees the hypothesis."""

    def __init__(self, size: Architecture, output_inputs: int = 2) -> None:
        super().__init__()
        self.size, self.vocabulary = size, size.vocabulary_size
        self.words = WordVectors(size)
        self.layers = nn.ModuleList(nn.LSTM(size.width, size.width, batch_first=True) for _ in range(2))
        self.output = nn.Sequential(
            nn.Dropout(size.dropout),
            nn.Linear(output_inputs * size.width, size.width),
            nn.GELU(),
            nn.LayerNorm(size.width),
        )
        self.word_bias = nn.Parameter(torch.zeros(size.vocabulary_size))

    def read(self, tokens: Tensor) -> Sentences:
        return Sentences(tokens, tokens.new_zeros(*tokens.shape, 0))

    def new_encoder(self, shared: bool) -> nn.Module:
        return LstmEncoder(self.size, self.words if shared else WordVectors(self.size))

    def remember(self, read: Sentences, encoded: Sentences) -> DecoderState:
        return {}

    def steer(self, z: Tensor, condition: Tensor) -> DecoderState:
        return {}

    def predict(self, previous: Tensor, state: DecoderState, retrieve: Retrieve) -> Tensor:
        def recur(index: int, inputs: Tensor) -> Tensor:
            outputs: Tensor = self.layers[index](inputs)[0]
            return outputs

        return self._probabilities(self.words(previous), state, retrieve, recur).add(_LEAST_PROBABILITY).log()

    def make_room(self, state: DecoderState, tokens: int) -> None:
        if "hidden0" not in state:
            for name in ("hidden0", "cell0", "hidden1", "cell1"):
                state[name] = state["z"].new_zeros(*state["z"].shape[:2], self.size.width)

    def step(self, query: Query, state: DecoderState, retrieve: Retrieve) -> Shortlist:
        def recur(index: int, inputs: Tensor) -> Tensor:
            hidden, cell = state[f"hidden{index}"], state[f"cell{index}"]
            carried = [hidden.flatten(0, 1), cell.flatten(0, 1)]
            after = torch.lstm_cell(inputs.flatten(0, 1), carried, *self.layers[index].parameters())
            cell.copy_(after[1].view_as(cell))
            return hidden.copy_(after[0].view_as(hidden))

        words = self.words(query.previous).expand_as(state["hidden0"])
        probabilities = self._probabilities(words, state, retrieve, recur)
        tokens = (probabilities[:, 0] + query.forbidden).topk(query.wanted).indices
        chosen = probabilities.gather(2, tokens[:, None].expand(-1, words.size(1), -1))
        return Shortlist(tokens, chosen.add_(_LEAST_PROBABILITY).log_())

    def _probabilities(self, words: Tensor, state: DecoderState, retrieve: Retrieve, recur: Recur) -> Tensor:
        states = recur(1, recur(0, words))
        return self._word_logits(self.output(torch.cat([states, retrieve(states)], -1))).softmax(-1)

    def _word_logits(self, features: Tensor) -> Tensor:
        logits: Tensor = functional.linear(features, self.words.weight, self.word_bias)
        return logits.float()


class CopyingBackbone(PaperBackbone):
    """The paper's decoder with attention after each layer. The second attention also points at words to copy."""

    def __init__(self, size: Architecture) -> None:
        super().__init__(size, output_inputs=4)
        width = size.width
        self.memory = nn.Linear(2 * width, width)
        self.steering = nn.Linear(2 * width, 2 * width)
        self.queries = nn.ModuleList(nn.Linear(width, width) for _ in range(2))
        self.copy_gate = nn.Linear(width, 1)

    def remember(self, read: Sentences, encoded: Sentences) -> DecoderState:
        memory = self.memory(torch.cat([encoded.states, self.words(encoded.tokens)], -1))
        memory = functional.layer_norm(memory, memory.shape[-1:])
        return {"memory": memory, "source": encoded.tokens, "padding": ~encoded.mask}

    def steer(self, z: Tensor, condition: Tensor) -> DecoderState:
        return {"steering": self.steering(torch.cat([z, condition], -1))}

    def _probabilities(self, words: Tensor, state: DecoderState, retrieve: Retrieve, recur: Recur) -> Tensor:
        steer_lower, steer_upper = state["steering"].chunk(2, -1)
        lower = recur(0, words + steer_lower)
        glance = self._attention(0, lower, state) @ state["memory"]
        upper = recur(1, lower + glance + 0.5 * words + steer_upper)
        pointer = self._attention(1, lower + upper, state)  # (B, T or V, hypothesis tokens)
        features = self.output(torch.cat([lower, upper, pointer @ state["memory"], retrieve(upper)], -1))
        copying: Tensor = self.copy_gate(features).float().sigmoid()
        probabilities = self._word_logits(features).softmax(-1) * (1 - copying)
        source = state["source"][:, None].expand_as(pointer)
        return probabilities.scatter_add_(-1, source, pointer * copying)

    def _attention(self, index: int, states: Tensor, state: DecoderState) -> Tensor:
        scores: Tensor = self.queries[index](states) @ state["memory"].mT * self.size.width**-0.25
        return scores.masked_fill(state["padding"][:, None], -torch.inf).softmax(-1)
