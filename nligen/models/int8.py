"""Frozen linear layers in int8, forwards and backwards: about twice as fast on an x86 CPU, for training adapters."""

import warnings
from typing import Any

import torch
from torch import Tensor, nn


class _Int8Product:
    """x -> x @ weight.T, with one scale for each row of the weight and each row of x."""

    def __init__(self, weight: Tensor) -> None:
        scales = weight.abs().amax(1).clamp(min=1e-12) / 127
        with warnings.catch_warnings(action="ignore"):  # torch plans to move its quantised tensors to another package
            quantised = torch.quantize_per_channel(
                weight, scales, torch.zeros(len(weight), dtype=torch.long), 0, torch.qint8
            )
        self._packed = torch.ops.quantized.linear_prepack(quantised)

    def __call__(self, inputs: Tensor) -> Tensor:
        # The kernel has one scale for its whole input, and T5's rows differ a thousandfold, so level them first.
        sizes = inputs.abs().amax(-1, keepdim=True).clamp_(min=1e-20)
        outputs: Tensor = torch.ops.quantized.linear_dynamic(inputs / sizes, self._packed, True)
        return outputs.mul_(sizes)


class _FrozenProduct(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, inputs: Tensor, layer: "Int8Linear") -> Tensor:
        context.layer = layer
        return layer.forwards(inputs)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return context.layer.backwards(gradient), None


class Int8Linear(nn.Module):
    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        self.weight = linear.weight  # transformers reads its dtype
        self.forwards = _Int8Product(linear.weight)
        self.backwards = _Int8Product(linear.weight.T.contiguous())

    def forward(self, inputs: Tensor) -> Tensor:
        outputs: Tensor = _FrozenProduct.apply(inputs, self)  # type: ignore[no-untyped-call]
        return outputs


def use_int8(model: nn.Module) -> None:
    """Swap in int8 for the frozen layers that allow it. The output layer stays exact: small probabilities matter."""
    if torch.backends.quantized.engine not in ("x86", "fbgemm"):
        return
    for parent in list(model.modules()):
        for name, child in parent.named_children():
            frozen = isinstance(child, nn.Linear) and not child.weight.requires_grad
            if frozen and child.bias is None and name != "lm_head":
                setattr(parent, name, Int8Linear(child))
