"""Stand-ins for the heavy parts of an LSTM's step that write the same premises faster on an x86 CPU."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..kernels import PackedLinear, has_packed_kernel
from .layers import tanh
from .lstm import CopyingBackbone, PaperBackbone

_GROUP = 10  # tokens


def tune_lstm(backbone: PaperBackbone) -> None:
    if not has_packed_kernel():
        return
    backbone.cells = [_PackedCell(layer) for layer in backbone.layers]
    backbone.score_words = PackedLinear(backbone.words.weight, backbone.word_bias)
    backbone.likeliest = _likeliest
    for parent in (backbone.output, *([backbone.queries] if isinstance(backbone, CopyingBackbone) else [])):
        for name, layer in parent.named_children():
            if isinstance(layer, nn.Linear):
                setattr(parent, name, PackedLinear(layer.weight, layer.bias))


class _PackedCell:
    """Multiplies the input and the hidden state in one go, and applies each gate's activation in the same pass."""

    def __init__(self, layer: nn.Module) -> None:
        from_input, from_hidden, input_bias, hidden_bias = layer.parameters()
        weights, biases = torch.cat([from_input, from_hidden], 1).chunk(4), (input_bias + hidden_bias).chunk(4)
        # torch's order is the input gate, the forget gate, the new content, the output gate.
        self._gates = PackedLinear(*(torch.cat([parts[0], parts[1], parts[3]]) for parts in (weights, biases)))
        self._content = PackedLinear(weights[2], biases[2])

    def __call__(self, inputs: Tensor, hidden: Tensor, cell: Tensor) -> None:
        both = torch.cat([inputs, hidden], -1)
        take, keep, show = self._gates(both, then="sigmoid").chunk(3, -1)
        cell.mul_(keep).addcmul_(take, self._content(both, then="tanh"))
        torch.mul(show, tanh(cell), out=hidden)


def _likeliest(probabilities: Tensor, count: int) -> Tensor:
    """`topk` is slow, so it sees only the `count` groups with the highest maxima. The best tokens are all in those."""
    groups = math.ceil(probabilities.size(1) / _GROUP)
    if groups <= count:
        return probabilities.topk(count).indices
    if spare := groups * _GROUP - probabilities.size(1):
        probabilities = functional.pad(probabilities, (0, spare), value=-math.inf)
    best = probabilities.view(-1, _GROUP, groups).amax(1).topk(count, sorted=False).indices
    members = (best[:, None] + groups * torch.arange(_GROUP)[:, None]).flatten(1)
    return members.gather(1, probabilities.gather(1, members).topk(count).indices)
