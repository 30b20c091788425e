"""An int8 twin of a classifier, fitted to the outliers in its activations."""

import copy
from collections.abc import Callable
from contextlib import ExitStack

import torch
from torch import Tensor, nn

from ..kernels import PackedLinear, release_freed_memory
from .classifier import LeanClassifier

_EXACT_CHANNELS = 16
_SMOOTHING = 0.6  # how much of the unevenness of the input's channels is moved into the weight
_WEIGHT_STEPS = 64  # either side of zero. Without VNNI, two products are added in 16 bits: 2 * 64 * 255 just fits
_INPUT_STEPS = 255


class FittedInt8Linear(nn.Module):
    """A linear layer in int8, for inputs like `samples`, (rows, channels).

    A few channels of a transformer are far larger than the rest, and would take up the whole range. So the largest stay
    in fp32, the others are centred and levelled (Xiao et al., 2023, SmoothQuant), and each row has a range of its own.
    """

    def __init__(self, weight: Tensor, bias: Tensor, samples: Tensor) -> None:
        super().__init__()
        centre = samples.mean(0)
        sizes = nn.functional.normalize(samples - centre, dim=1).pow(4).mean(0).pow(0.25)
        sizes = sizes.clamp(min=max(float(sizes.median()), 1e-6))  # a channel that is quiet here may not be elsewhere
        self._exact = sizes.topk(min(_EXACT_CHANNELS, len(sizes) // 4)).indices
        levels = sizes**_SMOOTHING / weight.square().mean(0).sqrt().clamp(min=1e-6) ** (1 - _SMOOTHING)
        self._levelling = levels.reciprocal().index_fill(0, self._exact, 0)
        self._shift = -centre * self._levelling

        levelled = weight * levels.index_fill(0, self._exact, 0)
        self._scales = levelled.abs().amax(1).clamp(min=1e-12) / _WEIGHT_STEPS
        rounded = levelled.div_(self._scales[:, None]).round_()
        self._packed = torch.ops.onednn.qlinear_prepack(rounded.to(torch.int8), [512, weight.shape[1]])
        self._zeros = torch.zeros(len(weight), dtype=torch.long)
        # What the int8 product lacks is one thin fp32 product: the exact channels, each row's floor, and the bias.
        rest = [rounded.sum(1) * self._scales, bias + weight @ centre.index_fill(0, self._exact, 0)]
        self._rest = torch.cat([weight[:, self._exact].T, torch.stack(rest)])

    def forward(self, inputs: Tensor) -> Tensor:
        exact = inputs.gather(1, self._exact.expand(len(inputs), -1))
        levelled = torch.addcmul(self._shift, inputs, self._levelling)
        floor = levelled.amin(1, keepdim=True)
        step = (levelled.amax(1, keepdim=True) - floor).clamp_(min=1e-20) / _INPUT_STEPS
        rounded = levelled.sub_(floor - step / 2).mul_(1 / step).to(torch.uint8)  # the cast rounds down
        outputs: Tensor = torch.ops.onednn.qlinear_pointwise(
            rounded, 1.0, 0, self._packed, self._scales, self._zeros, None, 1.0, 0, torch.float32, "none", [], ""
        )
        return outputs.mul_(step).addmm_(torch.cat([exact, floor, torch.ones_like(floor)], 1), self._rest)


def int8_twin(classifier: LeanClassifier, run_samples: Callable[[], object]) -> LeanClassifier:
    """A copy with int8 products that shares all else.

    `run_samples` runs `classifier` on typical inputs, one batch at a time: their order shows in the rounding.
    """
    products = [product for layer in classifier.layers for product in layer.token_products()]
    samples: dict[nn.Module, list[Tensor]] = {product: [] for product in products}
    with ExitStack() as hooks:
        for product in products:
            hooks.enter_context(product.register_forward_pre_hook(lambda module, args: samples[module].append(args[0])))
        run_samples()

    # deepcopy takes what its memo lists in place of a copy.
    packed = [module for module in classifier.modules() if isinstance(module, PackedLinear)]
    memo: dict[int, object] = {id(part): part for part in (*classifier.parameters(), *classifier.buffers(), *packed)}
    for product in products:
        weight, bias = product.unpack() if isinstance(product, PackedLinear) else product.parameters()
        memo[id(product)] = FittedInt8Linear(weight.detach(), bias.detach(), torch.cat(samples.pop(product)))
    release_freed_memory()
    return copy.deepcopy(classifier, memo)
