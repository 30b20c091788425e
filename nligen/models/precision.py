"""Swapping a backbone's frozen linear layers for faster ones. The trained layers stay as they are."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from ..devices import uses_bf16
from ..kernels import Int8Linear, PackedLinear, has_int8_kernel, has_packed_kernel, release_freed_memory
from .caae import CAAE
from .layers import PAD, pad
from .t5 import T5Backbone, length

_SENTENCES_KEPT = 256  # twice a shard of the default size: about 20 MB with flan-t5-base


class _FrozenProduct(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, inputs: Tensor, layer: "Int8BothWays") -> Tensor:
        context.layer = layer
        outputs: Tensor = layer.forwards(inputs)
        return outputs

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return context.layer.backwards(gradient), None


class Int8BothWays(nn.Module):
    """A frozen layer that also passes gradients back in int8."""

    def __init__(self, weight: Tensor) -> None:
        super().__init__()
        self.forwards, self.backwards = Int8Linear(weight), Int8Linear(weight.T.contiguous())

    def forward(self, inputs: Tensor) -> Tensor:
        outputs: Tensor = _FrozenProduct.apply(inputs, self)  # type: ignore[no-untyped-call]
        return outputs


class _LeanNorm(nn.Module):
    """T5's layer norm, in fewer passes and without gradients."""

    def __init__(self, norm: Any) -> None:
        super().__init__()
        width = len(norm.weight)
        self._weight, self._floor = norm.weight * width**0.5, torch.tensor((width * norm.variance_epsilon) ** 0.5)

    def forward(self, states: Tensor) -> Tensor:
        return (states * self._weight).div_(length(states).hypot(self._floor))


class _LeanFeedForward(nn.Module):
    """T5's feed-forward layer with a GELU gate, likewise."""

    def __init__(self, dense: Any) -> None:
        super().__init__()
        self.gate, self.widen, self.narrow = dense.wi_0, dense.wi_1, dense.wo

    def forward(self, states: Tensor) -> Tensor:
        if isinstance(self.gate, PackedLinear):
            gate = self.gate(states, gelu="tanh")
        else:
            gate = nn.functional.gelu(self.gate(states), approximate="tanh")
        narrowed: Tensor = self.narrow(gate.mul_(self.widen(states)))
        return narrowed


class _RecentlyRead:
    """An encoder that keeps its latest sentences' states, since redraws and later rounds come back to them."""

    def __init__(self, run_encoder: Callable[[Tensor], Tensor]) -> None:
        self._run_encoder = run_encoder
        self._states: dict[tuple[int, ...], Tensor] = {}  # oldest first

    def __call__(self, tokens: Tensor) -> Tensor:
        sentences = [tuple(token for token in row if token != PAD) for row in tokens.tolist()]
        if new := [sentence for sentence in sentences if sentence not in self._states]:
            for sentence, states in zip(new, self._run_encoder(pad(new, tokens.device)), strict=True):
                self._states[sentence] = states[: len(sentence)].clone()
        padded = nn.utils.rnn.pad_sequence([self._states[sentence] for sentence in sentences], batch_first=True)
        self._states = dict(list(self._states.items())[-_SENTENCES_KEPT:])
        return padded


def train_in_int8(model: CAAE) -> None:
    """Nearly twice as fast on an x86 CPU. The output layer stays exact: small probabilities matter."""
    if isinstance(model.backbone, T5Backbone) and has_int8_kernel():
        _swap_frozen_layers(model.backbone, Int8BothWays)


def prepare_to_write(model: CAAE, device: torch.device, fast: bool) -> CAAE:
    """The model on `device`, where it can no longer be trained."""
    backbone = model.backbone
    if not isinstance(backbone, T5Backbone):
        return model.to(device)
    if device.type == "cpu":
        backbone.run_encoder = _RecentlyRead(backbone.run_encoder)
    if uses_bf16(device):
        for layer in backbone.frozen.modules():
            if isinstance(layer, nn.Linear) and layer is not backbone.output_layer:  # that may be the embedding too
                layer.bfloat16()
    elif device.type == "cpu" and has_packed_kernel():
        make = Int8Linear if fast and has_int8_kernel() else PackedLinear
        _swap_frozen_layers(backbone, make)
        for layer in (layer for block in backbone.frozen.decoder.block for layer in block.layer):
            layer.layer_norm = _LeanNorm(layer.layer_norm)
            dense = getattr(layer, "DenseReluDense", None)
            if dense is not None and hasattr(dense, "wi_0") and getattr(dense.act, "approximate", None) == "tanh":
                layer.DenseReluDense = _LeanFeedForward(dense)
        # The output layer only draws up the shortlist, which is then scored exactly.
        backbone.output_layer = (Int8Linear if has_int8_kernel() else PackedLinear)(backbone.frozen.lm_head.weight)
        for weight in backbone.frozen.parameters():
            weight.data = weight.data.clone()  # lets go of the checkpoint, which is mapped into memory as a whole
        release_freed_memory()
    return model.to(device)


def precision_of(model: CAAE) -> str:
    """What the backbone's products run in, for the manifest."""
    if not isinstance(model.backbone, T5Backbone):
        return "fp32"
    if any(isinstance(module, Int8Linear) for module in model.backbone.frozen.modules()):
        return "int8"
    return "bf16" if uses_bf16(model.trait_counts.device) else "fp32"


def mixed_precision(device: torch.device, enabled: bool) -> torch.autocast:
    # Never fp16: T5 overflows in it. Without the cache, since a CUDA graph must hold every cast that it needs.
    return torch.autocast(device.type, torch.bfloat16, enabled=enabled, cache_enabled=False)


def _swap_frozen_layers(backbone: T5Backbone, make: Callable[[Tensor], nn.Module]) -> None:
    for parent in (*backbone.frozen.encoder.modules(), *backbone.frozen.decoder.modules()):
        for name, child in parent.named_children():
            if isinstance(child, nn.Linear):
                faster = make(child.weight)
                faster.register_parameter("weight", None)  # transformers looks for one, to match its dtype
                setattr(parent, name, faster)
