"""Stand-ins for a T5's frozen parts that write faster on a CPU."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from ..kernels import Int8Linear, PackedLinear, has_int8_kernel, has_packed_kernel, release_freed_memory
from .backbone import Backbone
from .layers import PAD, pad
from .t5 import T5Backbone, length

_SENTENCES_KEPT = 256  # twice a shard of the default size: about 20 MB with flan-t5-base


def tune_t5(backbone: T5Backbone, fast: bool) -> None:
    """`fast` rounds every frozen layer to int8, which changes many premises."""
    backbone.run_encoder = _RecentlyRead(backbone.run_encoder)
    if not has_packed_kernel():
        return
    make = Int8Linear if fast and has_int8_kernel() else PackedLinear
    swap_frozen_layers(backbone, make)
    for layer in (layer for block in backbone.frozen.decoder.block for layer in block.layer):
        layer.layer_norm = _LeanNorm(layer.layer_norm)
        dense = getattr(layer, "DenseReluDense", None)
        if dense is not None and hasattr(dense, "wi_0") and getattr(dense.act, "approximate", None) == "tanh":
            layer.DenseReluDense = _LeanFeedForward(dense)
    # The output layer only draws up the shortlist, which is then scored exactly. Rounding can swap its last tokens.
    backbone.output_layer = (Int8Linear if has_int8_kernel() else PackedLinear)(backbone.frozen.lm_head.weight)
    for weight in backbone.frozen.parameters():
        weight.data = weight.data.clone()  # lets go of the checkpoint, which is mapped into memory as a whole
    release_freed_memory()


def forget_sentences(backbone: Backbone) -> None:
    if isinstance(backbone, T5Backbone) and isinstance(backbone.run_encoder, _RecentlyRead):
        backbone.run_encoder.states.clear()


def swap_frozen_layers(backbone: T5Backbone, make: Callable[[Tensor], nn.Module]) -> None:
    for parent in (*backbone.frozen.encoder.modules(), *backbone.frozen.decoder.modules()):
        for name, child in parent.named_children():
            if isinstance(child, nn.Linear):
                faster = make(child.weight)
                faster.register_parameter("weight", None)  # transformers looks for one, to match its dtype
                setattr(parent, name, faster)


class _LeanNorm(nn.Module):
    """T5's layer norm, in fewer passes and without gradients."""

    def __init__(self, norm: Any) -> None:
        super().__init__()
        width = len(norm.weight)
        self._weight: Tensor = norm.weight * width**0.5
        self._floor = torch.tensor((width * norm.variance_epsilon) ** 0.5)

    def forward(self, states: Tensor) -> Tensor:
        return (states * self._weight).div_(length(states).hypot(self._floor))


class _LeanFeedForward(nn.Module):
    """T5's feed-forward layer with a GELU gate, likewise."""

    def __init__(self, dense: Any) -> None:
        super().__init__()
        self.gate, self.widen, self.narrow = dense.wi_0, dense.wi_1, dense.wo

    def forward(self, states: Tensor) -> Tensor:
        if isinstance(self.gate, PackedLinear):
            gate = self.gate(states, then="tanh_gelu")
        else:
            gate = nn.functional.gelu(self.gate(states), approximate="tanh")
        narrowed: Tensor = self.narrow(gate.mul_(self.widen(states)))
        return narrowed


class _RecentlyRead:
    """An encoder that keeps its latest sentences' states, since redraws and later rounds come back to them."""

    def __init__(self, run_encoder: Callable[[Tensor], Tensor]) -> None:
        self._run_encoder = run_encoder
        self.states: dict[tuple[int, ...], Tensor] = {}  # oldest first

    def __call__(self, tokens: Tensor) -> Tensor:
        sentences = [tuple(token for token in row if token != PAD) for row in tokens.tolist()]
        if new := [sentence for sentence in sentences if sentence not in self.states]:
            for sentence, states in zip(new, self._run_encoder(pad(new, tokens.device)), strict=True):
                self.states[sentence] = states[: len(sentence)].clone()
        padded = nn.utils.rnn.pad_sequence([self.states[sentence] for sentence in sentences], batch_first=True)
        self.states = dict(list(self.states.items())[-_SENTENCES_KEPT:])
        return padded
