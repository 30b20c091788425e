"""Small layers that the CAAE's parts are made of. Shapes: B rows, T tokens, W width.

Equation numbers here and elsewhere are those of Shen, Tan, Huang and Courville 2018.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

PAD = 0  # both tokenizers give these two ids; a decoder's first input is PAD, as in T5
END = 1


def pad(rows: Sequence[Sequence[int]], device: torch.device) -> Tensor:
    longest = max(len(row) for row in rows)
    return torch.tensor([[*row, *[PAD] * (longest - len(row))] for row in rows], device=device)


class Sentences(NamedTuple):
    """A batch of sentences, padded on the right."""

    tokens: Tensor  # (B, T)
    states: Tensor  # (B, T, W)

    @property
    def mask(self) -> Tensor:
        return self.tokens != PAD

    def rows(self, which: Tensor | slice) -> "Sentences":
        return Sentences(self.tokens[which], self.states[which])


def masked_mean(states: Tensor, mask: Tensor) -> Tensor:
    return (states * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)


def masked_max(states: Tensor, mask: Tensor) -> Tensor:
    return states.masked_fill(~mask[..., None], -torch.inf).amax(1)


def tanh(inputs: Tensor) -> Tensor:
    """By way of the sigmoid where that is faster: torch's own takes four times as long on an AMD CPU."""
    if inputs.requires_grad or not inputs.is_cpu or inputs.dtype != torch.float32:
        return inputs.tanh()
    return (2 * inputs).sigmoid_().mul_(2).sub_(1)


def matches(first: Tensor, second: Tensor) -> Tensor:
    """1.0 where two tensors of tokens are equal, else 0.0. A CPU is slow to write booleans, and to add them up."""
    return (first.float() - second.float()).eq_(0)


def mlp(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, hidden), nn.ReLU(), nn.Linear(hidden, outputs))


def mlp_beside_each_token(layers: nn.Sequential, states: Tensor, vector: Tensor) -> Tensor:
    """An `mlp` on (B, T, ·) states, each joined to its row's (B, ·) vector. The vector is multiplied only once."""
    first, activation, last = layers
    for_states, for_vector = first.get_parameter("weight").split([states.size(-1), vector.size(-1)], 1)
    of_vector = nn.functional.linear(vector, for_vector, first.get_parameter("bias"))
    mixed: Tensor = last(activation(nn.functional.linear(states, for_states) + of_vector[:, None]))
    return mixed


class BiLSTM(nn.Module):
    """A bidirectional LSTM that padding never reaches; each direction gives half the width.

    Rows are reversed in place, not packed: packed sequences miss the CPU's fused LSTM kernel.
    """

    def __init__(self, width: int, layers: int) -> None:
        super().__init__()
        self.rightward = nn.ModuleList(nn.LSTM(width, width // 2, batch_first=True) for _ in range(layers))
        self.leftward = nn.ModuleList(nn.LSTM(width, width // 2, batch_first=True) for _ in range(layers))

    def forward(self, states: Tensor, mask: Tensor) -> Tensor:
        positions = torch.arange(mask.size(1), device=mask.device)
        mirror = torch.where(mask, mask.sum(1, keepdim=True) - 1 - positions, positions)[..., None]  # (B, T, 1)
        states = states.float()
        with torch.autocast(states.device.type, enabled=False):  # it would run cuDNN's LSTM in fp16, not bf16
            for rightward, leftward in zip(self.rightward, self.leftward, strict=True):
                backwards = leftward(states.gather(1, mirror.expand_as(states)))[0]
                states = torch.cat([rightward(states)[0], backwards.gather(1, mirror.expand_as(backwards))], -1)
        return states


class MOSM(nn.Module):
    """The memory operation selection module (equations 21-23): the key picks a mix of matrices for the value.

    Mixing the products W_i v equals multiplying by the mixed matrix, and needs no matrix for each token.
    """

    def __init__(self, width: int, matrices: int) -> None:
        super().__init__()
        self.candidates = nn.Linear(width, matrices * width, bias=False)
        self.selector = nn.Linear(width, matrices, bias=False)
        nn.init.normal_(self.candidates.weight, std=(matrices / width) ** 0.5)  # an even mix keeps the value's scale

    def products(self, value: Tensor) -> Tensor:
        """(..., W) -> (..., matrices, W)"""
        products: Tensor = self.candidates(value)
        return products.view(*value.shape[:-1], -1, value.size(-1))

    def mix(self, products: Tensor, key: Tensor) -> Tensor:
        """(..., matrices, W) and keys (..., T, W) -> (..., T, W)"""
        return tanh(self.selector(key).softmax(-1) @ products)


class Compression(nn.Module):
    """States (B, T, W) -> z (B, W): equation 24, or the mean of equation 19 where there are no matrices."""

    def __init__(self, width: int, matrices: int) -> None:
        super().__init__()
        self.mosm = MOSM(width, matrices) if matrices else None

    def forward(self, states: Tensor, mask: Tensor) -> Tensor:
        if self.mosm is None:
            return masked_mean(states, mask)
        written = self.mosm.mix(self.mosm.products(states), states[:, :, None]).squeeze(2)
        return torch.tanh(masked_mean(written, mask))


class Retrieval(nn.Module):
    """z and keys (B, T, W) -> (B, T, W): equation 25, or z itself (equation 20) where there are no matrices."""

    def __init__(self, width: int, matrices: int) -> None:
        super().__init__()
        self.mosm = MOSM(width, matrices) if matrices else None

    def prepare(self, z: Tensor) -> Tensor:
        """The work that is done once a sentence, however many keys follow."""
        return self.mosm.products(z) if self.mosm else z.unsqueeze(-2)

    def forward(self, prepared: Tensor, keys: Tensor) -> Tensor:
        return self.mosm.mix(prepared, keys) if self.mosm else prepared.expand_as(keys)
