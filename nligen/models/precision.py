"""The number format, and the kernels, that a model trains and writes in on each device."""

from typing import Any

import torch
from torch import Tensor, nn

from ..devices import uses_bf16
from ..kernels import Int8Linear, has_int8_kernel
from .caae import CAAE
from .cpu_lstm import tune_lstm
from .cpu_t5 import swap_frozen_layers, tune_t5
from .lstm import PaperBackbone
from .t5 import T5Backbone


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


def train_in_int8(model: CAAE) -> None:
    """Nearly twice as fast on an x86 CPU. The output layer stays exact: small probabilities matter."""
    if isinstance(model.backbone, T5Backbone) and has_int8_kernel():
        swap_frozen_layers(model.backbone, Int8BothWays)


def prepare_to_write(model: CAAE, device: torch.device, fast: bool) -> CAAE:
    """The model on `device`, where it can no longer be trained."""
    backbone = model.backbone
    if isinstance(backbone, T5Backbone) and uses_bf16(device):
        for layer in backbone.frozen.modules():
            if isinstance(layer, nn.Linear) and layer is not backbone.output_layer:  # that may be the embedding too
                layer.bfloat16()
    elif isinstance(backbone, T5Backbone) and device.type == "cpu":
        tune_t5(backbone, fast)
    elif isinstance(backbone, PaperBackbone) and device.type == "cpu":
        tune_lstm(backbone)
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
