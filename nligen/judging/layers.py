"""The layers of a BERT-style encoder, for inference, on a batch's real tokens laid end to end."""

import copy
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from ..kernels import PackedLinear, packing_helps_many_rows


@dataclass(frozen=True)
class Layout:
    """Where a batch's real tokens stand among its padded ones. Only attention needs the padding."""

    real: Tensor  # (real tokens,): places in the flattened padded batch
    sources: Tensor  # (batch, tokens): the real token at each place; padding repeats one
    blocked: Tensor  # (batch, 1, 1, tokens): added to attention scores, so minus infinity at padding
    distances: Tensor | None  # DeBERTa's, (tokens, tokens): the row of `reach` for each query and key
    reach: slice  # the rows of DeBERTa's table of relative positions that the batch uses

    def pad(self, states: Tensor) -> Tensor:
        return nn.functional.embedding(self.sources, states)  # (real tokens, width) -> (batch, tokens, width)

    def unpad(self, states: Tensor) -> Tensor:
        return states.flatten(0, 1).index_select(0, self.real)


class RelativePositions(nn.Module):
    """DeBERTa's attention between content and distance. The distances' keys and queries are projected once."""

    def __init__(self, attention: Any, table: Tensor) -> None:
        super().__init__()
        self.terms = {"c2p", "p2c"}.intersection(attention.pos_att_type)

        def project(term: str, role: str) -> Tensor | None:
            if term not in self.terms:
                return None
            linear = getattr(attention, f"{role}_proj" if attention.share_att_key else f"pos_{role}_proj")
            projected: Tensor = linear(table).unflatten(-1, (attention.num_attention_heads, -1))
            return projected  # (distances, heads, head width)

        self.keys: Tensor | None
        self.queries: Tensor | None
        self.register_buffer("keys", project("c2p", "key"))
        self.register_buffer("queries", project("p2c", "query"))

    def forward(self, query: Tensor, key: Tensor, layout: Layout) -> Tensor:
        """Unscaled attention scores, (batch, heads, queries, keys)."""
        assert layout.distances is not None
        distances = layout.distances[: query.shape[2]].expand(*query.shape[:2], -1, -1)
        scores = query.new_zeros(distances.shape)
        if self.keys is not None:
            scores += torch.einsum("bhqw,dhw->bhqd", query, self.keys[layout.reach]).gather(3, distances)
        if self.queries is not None:
            scores += torch.einsum("bhkw,dhw->bhdk", key, self.queries[layout.reach]).gather(2, distances)
        return scores


class Attention(nn.Module):
    """Self-attention, up to its output product. `table` is DeBERTa's relative positions."""

    def __init__(self, attention: Any, table: Tensor | None, device: torch.device, first_only: bool) -> None:
        super().__init__()
        suffix = "_proj" if hasattr(attention, "query_proj") else ""
        parts = [getattr(attention, role + suffix) for role in ("query", "key", "value")]
        self.heads: int = attention.num_attention_heads
        self.first_only = first_only
        self.positions = None if table is None else RelativePositions(attention, table)
        terms = 1 + len({"c2p", "p2c"}.intersection(getattr(attention, "pos_att_type", ())))
        self.scale: float = (terms * parts[0].out_features // self.heads) ** -0.5
        self.project = _product(parts, device)

    def forward(self, states: Tensor, layout: Layout) -> Tensor:
        """(real tokens, width) in and out; or (batch, width) out, for each row's first token only."""
        query, key, value = layout.pad(self.project(states)).unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        if self.first_only:
            query = query[:, :, :1]
        bias = layout.blocked.to(query.dtype)
        if self.positions is not None:
            bias = bias.add(self.positions(query, key, layout), alpha=self.scale)
        attended = nn.functional.scaled_dot_product_attention(query, key, value, bias, scale=self.scale)
        attended = attended.transpose(1, 2).flatten(2)  # (batch, queries, width)
        return attended[:, 0] if self.first_only else layout.unpad(attended)


class FirstTokenAttention(nn.Module):
    """The first token's attention, with no key or value made for any token. BERT's, which has no relative positions.

    A head's score q . (K x) is (K'q) . x, and its mean of V x is V times its mean of x. So K and V meet one vector a
    head, not one a token. The keys' bias adds the same to every score, and the softmax drops it.
    """

    def __init__(self, attention: Any) -> None:
        super().__init__()
        self.heads: int = attention.num_attention_heads
        self.query = copy.deepcopy(attention.query)
        self.keys, self.values = (  # (heads, head width, width)
            nn.Parameter(linear.weight.unflatten(0, (self.heads, -1)).clone())
            for linear in (attention.key, attention.value)
        )
        self.value_bias = nn.Parameter(attention.value.bias.clone())

    def forward(self, states: Tensor, layout: Layout) -> Tensor:
        """(real tokens, width) -> (batch, width)"""
        tokens = layout.pad(states)
        query = self.query(tokens[:, 0]).unflatten(-1, (self.heads, -1)) * self.keys.size(1) ** -0.5
        scores = torch.einsum("bhd,hdw->bhw", query, self.keys) @ tokens.mT + layout.blocked[:, 0]
        return torch.einsum("bhw,hdw->bhd", scores.softmax(-1) @ tokens, self.values).flatten(1) + self.value_bias


class Layer(nn.Module):
    """One layer of a transformers encoder, whose weights it takes over."""

    def __init__(self, layer: Any, table: Tensor | None, device: torch.device, *, first_only: bool) -> None:
        super().__init__()
        attention = layer.attention.self
        self.first_only = first_only
        folds = first_only and hasattr(attention, "query")
        self.attention = FirstTokenAttention(attention) if folds else Attention(attention, table, device, first_only)
        self.products = nn.ModuleDict(
            {
                "mix": _product([layer.attention.output.dense], device),
                "widen": _product([layer.intermediate.dense], device),
                "narrow": _product([layer.output.dense], device),
            }
        )
        self.activation = layer.intermediate.intermediate_act_fn
        self.attention_norm, self.output_norm = layer.attention.output.LayerNorm, layer.output.LayerNorm

    def forward(self, states: Tensor, layout: Layout) -> Tensor:
        """(real tokens, width) in and out; or (batch, width) out, for each row's first token only."""
        mixed = self.products["mix"](self.attention(states, layout))
        if self.first_only:
            states = states.index_select(0, layout.sources[:, 0])
        states = self.attention_norm(states + mixed)
        output: Tensor = self.output_norm(states + self.products["narrow"](self._widen(states)))
        return output

    def token_products(self) -> list[nn.Module]:
        """The products that every token goes through, not just each row's first."""
        projection = [self.attention.project] if isinstance(self.attention, Attention) else []
        return projection + ([] if self.first_only else list(self.products.values()))

    def _widen(self, states: Tensor) -> Tensor:
        product = self.products["widen"]
        is_fused = isinstance(product, PackedLinear) and type(self.activation).__name__ == "GELUActivation"
        widened: Tensor = product(states, then="gelu") if is_fused else self.activation(product(states))
        return widened


def _product(linears: list[nn.Linear], device: torch.device) -> nn.Module:
    """One product for linear layers that share their input."""
    weight, bias = (torch.cat([getattr(linear, name) for linear in linears]) for name in ("weight", "bias"))
    if device.type == "cpu" and packing_helps_many_rows():
        return PackedLinear(weight, bias)
    joined = nn.Linear(weight.shape[1], len(weight), device="meta")
    joined.weight, joined.bias = nn.Parameter(weight), nn.Parameter(bias)
    return joined
