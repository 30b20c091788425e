"""The LSTM backbones, trained from scratch: the paper's decoder, and one that attends to and copies the hypothesis."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from .backbone import Backbone, DecoderState, Query, Retrieve, Shortlist
from .config import Architecture
from .layers import PAD, BiLSTM, Sentences, matches

Recur = Callable[[int, Tensor], Tensor]  # runs one of the decoder's two LSTM layers, by its index
Cell = Callable[[Tensor, Tensor, Tensor], None]  # takes an input, and changes the hidden and cell states in place
_LEAST_PROBABILITY = 1e-12
_CUES = 3  # that attention has for each token of the hypothesis
_CUE_GAIN = 4.0  # their weights have to grow to several nats, far more than other weights do
_LEFT_GAIN = 0.5


class NextToken(NamedTuple):
    """The next token's distribution, in two parts that add up to it. It is never built whole for all T or V."""

    from_vocabulary: Tensor  # (B, T or V, vocabulary), before the share that copying takes
    copied: Tensor  # (B, T or V, hypothesis tokens)
    source: Tensor  # (B, hypothesis tokens)

    def log_probs(self, candidates: Tensor) -> Tensor:
        """(B, T or V or 1, K) tokens -> their log-probabilities."""
        is_source = matches(candidates[..., None], self.source[:, None, None])
        written = self.from_vocabulary.gather(2, candidates.expand(*self.copied.shape[:2], -1))
        written = written * (1 - self.copied.sum(2, keepdim=True)).clamp(min=0)
        return (written + (is_source * self.copied[:, :, None]).sum(3) + _LEAST_PROBABILITY).log()

    def of_first_view(self, forbidden: Tensor) -> Tensor:
        """(B, vocabulary), with `forbidden` added."""
        copied = self.copied[:, 0]
        written = forbidden.addcmul(self.from_vocabulary[:, 0], 1 - copied.sum(1, keepdim=True))
        return written.scatter_add_(1, self.source, copied)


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
        # These may be swapped for faster ones.
        self.cells: list[Cell] = [partial(_advance, layer) for layer in self.layers]
        self.score_words: Callable[[Tensor], Tensor] = self._score_words
        self.likeliest: Callable[[Tensor, int], Tensor] = _likeliest

    def read(self, tokens: Tensor) -> Sentences:
        return Sentences(tokens, tokens.new_zeros(*tokens.shape, 0))

    def new_encoder(self, shared: bool) -> nn.Module:
        return LstmEncoder(self.size, self.words if shared else WordVectors(self.size))

    def remember(self, read: Sentences, encoded: Sentences) -> DecoderState:
        return {}

    def steer(self, z: Tensor, condition: Tensor) -> DecoderState:
        return {}

    def predict(self, previous: Tensor, candidates: Tensor, state: DecoderState, retrieve: Retrieve) -> Tensor:
        def recur(index: int, inputs: Tensor) -> Tensor:
            outputs: Tensor = self.layers[index](inputs)[0]
            return outputs

        return self._next_token(previous, state, retrieve, recur).log_probs(candidates)

    def make_room(self, state: DecoderState, tokens: int) -> None:
        if "hidden0" not in state:
            for name in ("hidden0", "cell0", "hidden1", "cell1"):
                state[name] = state["z"].new_zeros(*state["z"].shape[:2], self.size.width)

    def step(self, query: Query, state: DecoderState, retrieve: Retrieve) -> Shortlist:
        def recur(index: int, inputs: Tensor) -> Tensor:
            hidden = state[f"hidden{index}"]
            self.cells[index](inputs.expand_as(hidden), hidden, state[f"cell{index}"])
            return hidden

        next_token = self._next_token(query.previous, state, retrieve, recur)
        tokens = self.likeliest(next_token.of_first_view(query.forbidden), query.wanted)
        return Shortlist(tokens, next_token.log_probs(tokens[:, None]))

    def _next_token(self, previous: Tensor, state: DecoderState, retrieve: Retrieve, recur: Recur) -> NextToken:
        states = recur(1, recur(0, self.words(previous)))
        features = self.output(torch.cat([states, retrieve(states)], -1))
        return NextToken(self.score_words(features).softmax(-1), features[..., :0], previous[:, :0])

    def _score_words(self, features: Tensor) -> Tensor:
        return functional.linear(features, self.words.weight, self.word_bias)


class CopyingBackbone(PaperBackbone):
    """The paper's decoder with attention after each layer. The second attention also points at words to copy.

    It is told which of the hypothesis's tokens it has yet to write, and which come next after its last one. A small
    LSTM cannot keep that count itself, and then stammers, or stops with a word that the label depends on unwritten.
    """

    def __init__(self, size: Architecture) -> None:
        super().__init__(size, output_inputs=4)
        width = size.width
        self.memory = nn.Linear(2 * width, width)
        self.importance = nn.Linear(width, 1)
        self.steering = nn.Linear(2 * width, 2 * width)
        self.queries = nn.ModuleList(nn.Linear(width, width + _CUES) for _ in range(2))
        self.copy_gate = nn.Linear(width, 1)

    def remember(self, read: Sentences, encoded: Sentences) -> DecoderState:
        source = encoded.tokens
        memory = self.memory(torch.cat([encoded.states, self.words(source)], -1))
        memory = functional.layer_norm(memory, memory.shape[-1:])
        return {
            "memory": memory,
            "source": source,
            "before": functional.pad(source[:, :-1], (1, 0), value=PAD)[:, None],
            "blocked": torch.where(encoded.mask, 0.0, -torch.inf)[:, None],
            "importance": _LEFT_GAIN * self.importance(memory).sigmoid().mT,
            # A token's second occurrence is left until the token has been written twice.
            "owed": ((source[:, :, None] == source[:, None]).tril().sum(2) * encoded.mask)[:, None],
        }

    def steer(self, z: Tensor, condition: Tensor) -> DecoderState:
        return {"steering": self.steering(torch.cat([z, condition], -1))}

    def step(self, query: Query, state: DecoderState, retrieve: Retrieve) -> Shortlist:
        shortlist = super().step(query, state, retrieve)
        state["owed"].sub_(_times_written(query.previous, state))
        return shortlist

    def _next_token(self, previous: Tensor, state: DecoderState, retrieve: Retrieve, recur: Recur) -> NextToken:
        left = state["owed"] > _times_written(previous, state)  # (B, T or 1, hypothesis tokens)
        follows = previous[..., None] == state["before"]
        cues = _CUE_GAIN * torch.stack([left, follows, left & follows], 2)
        given = self.words(previous) + (left * state["importance"]) @ state["memory"]
        steer_lower, steer_upper = state["steering"].chunk(2, -1)
        lower = recur(0, given + steer_lower)
        glance = self._attention(0, lower, cues, state) @ state["memory"]
        upper = recur(1, lower + glance + 0.5 * given + steer_upper)
        pointer = self._attention(1, lower + upper, cues, state)  # (B, T or V, hypothesis tokens)
        features = self.output(torch.cat([lower, upper, pointer @ state["memory"], retrieve(upper)], -1))
        copied = pointer * self.copy_gate(features).sigmoid()
        return NextToken(self.score_words(features).softmax(-1), copied, state["source"])

    def _attention(self, index: int, states: Tensor, cues: Tensor, state: DecoderState) -> Tensor:
        query, weights = self.queries[index](states).split([self.size.width, _CUES], -1)
        cued = (weights[..., None] * cues).sum(2) + state["blocked"]
        return torch.baddbmm(cued, query, state["memory"].mT, alpha=self.size.width**-0.25).softmax(-1)


def _advance(layer: nn.Module, inputs: Tensor, hidden: Tensor, cell: Tensor) -> None:
    after = torch.lstm_cell(inputs.flatten(0, 1), [hidden.flatten(0, 1), cell.flatten(0, 1)], *layer.parameters())
    hidden.copy_(after[0].view_as(hidden))
    cell.copy_(after[1].view_as(cell))


def _likeliest(probabilities: Tensor, count: int) -> Tensor:
    return probabilities.topk(count).indices


def _times_written(previous: Tensor, state: DecoderState) -> Tensor:
    """(B, T) -> (B, T, hypothesis tokens): how often each has come among the inputs so far."""
    return (previous[..., None] == state["source"][:, None]).cumsum(1)
