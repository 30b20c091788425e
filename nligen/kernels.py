"""Faster products with a frozen weight on an x86 CPU: the weight is laid out for the kernel once, not at each call."""

import ctypes
import os
import platform
import warnings

import torch
from torch import Tensor, nn

# oneDNN and torch each keep a kernel for the last 1,024 shapes. Batches keep changing shape, so that would fill 0.5 GB.
for _variable in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
    os.environ.setdefault(_variable, "128")

_INPUT_STEPS = 63  # either side of zero. Without VNNI, two products are added in 16 bits: 2 * 127 * 127 just fits
_ACTIVATIONS = {  # as oneDNN knows them
    "none": ("none", ""),
    "gelu": ("gelu", "none"),
    "tanh_gelu": ("gelu", "tanh"),
    "sigmoid": ("sigmoid", ""),
    "tanh": ("tanh", ""),
}


def has_packed_kernel() -> bool:
    return torch.backends.mkldnn.is_available() and _is_x86()


def packing_helps_many_rows() -> bool:
    """With AVX2 alone, torch's own product overtakes the packed one at about 200 rows, and ends up 15% faster."""
    return has_packed_kernel() and torch.backends.cpu.get_cpu_capability() == "AVX512"


def has_int8_kernel() -> bool:
    return _is_x86() and torch.backends.quantized.engine in ("x86", "fbgemm")


def _is_x86() -> bool:
    return torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")


def release_freed_memory() -> None:
    """Call after dropping large tensors. glibc keeps freed memory that lies between live blocks, or in threads."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


class PackedLinear(nn.Module):
    """A linear layer in fp32 on oneDNN, without gradients. It gains most on few rows, as in decoding."""

    def __init__(self, weight: Tensor, bias: Tensor | None = None) -> None:
        super().__init__()
        self._packed = torch.ops.mkldnn._reorder_linear_weight(weight.detach(), 128)  # the rows to lay it out for
        self._bias = None if bias is None else bias.detach()

    def forward(self, inputs: Tensor, then: str = "none") -> Tensor:
        """`then` names an activation. The kernel applies it as it writes, and saves a pass."""
        name, variant = _ACTIVATIONS[then]
        outputs: Tensor = torch.ops.mkldnn._linear_pointwise(inputs, self._packed, self._bias, name, [], variant)
        return outputs

    def unpack(self) -> tuple[Tensor, Tensor]:
        """The weight and the bias."""
        weight = self._packed.to_dense()
        return weight, weight.new_zeros(len(weight)) if self._bias is None else self._bias


class Int8Linear(nn.Module):
    """A linear layer in int8, without gradients, with one scale for each row of the weight and of the input."""

    def __init__(self, weight: Tensor, bias: Tensor | None = None) -> None:
        super().__init__()
        scales = weight.detach().abs().amax(1).clamp(min=1e-12) / 127
        with warnings.catch_warnings(action="ignore"):  # torch plans to move its quantised tensors to another package
            quantised = torch.quantize_per_channel(
                weight.detach(), scales, torch.zeros(len(weight), dtype=torch.long), 0, torch.qint8
            )
        self._packed = torch.ops.quantized.linear_prepack(quantised)
        self._bias = None if bias is None else bias.detach()

    def forward(self, inputs: Tensor) -> Tensor:
        # The kernel has one scale for its whole input, and rows can differ a thousandfold, so level them first.
        sizes = inputs.abs().amax(-1, keepdim=True).clamp_(min=1e-20)
        product = torch.ops.quantized.linear_with_input_q_dq_qweight_dq_output_fp32
        outputs: Tensor = product(inputs / sizes, 1 / _INPUT_STEPS, _INPUT_STEPS + 1, self._packed).mul_(sizes)
        return outputs if self._bias is None else outputs.add_(self._bias)
