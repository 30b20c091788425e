"""The pretrained backbone: a frozen T5, steered by small trained adapters in its decoder.

The encoder is left as it is, so a hypothesis is encoded once for all labels and samples, and never backpropagated.
The decoder's layers are run here, not by transformers, because each row gates the adapters by its own draw.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..errors import InputError
from ..hub import fetch_checkpoint, quiet_libraries
from .backbone import Backbone, DecoderState, Query, Retrieve, Shortlist
from .config import Architecture
from .layers import PAD, Sentences

# Adam moves all weights at one speed, so each adapter is scaled to what it adds to. These are the typical sizes in
# flan-t5-base: queries near 0.1, and sublayer outputs that grow from 2 in the first layer to 16 in the last.
_QUERY_GAIN = 0.1
_FIRST_GAIN, _LAST_GAIN = 2.0, 16.0
_NORMALISED_OVER = 64  # tokens: the first view's likeliest, which spares the other views the output layer
_SPARE_TOKENS = 6  # in a cache, since most premises are about as long as their hypothesis

# Self-attention in one layer: its index, then queries, keys and values, each (B, T or V, heads * size).
AttendOwn = Callable[[int, Tensor, Tensor, Tensor], Tensor]


def load_t5(size: Architecture) -> Any:
    import transformers  # several seconds, which the LSTM models do not pay

    folder = fetch_checkpoint(size.backbone, size.backbone_revision)
    if transformers.AutoConfig.from_pretrained(folder).model_type != "t5":
        raise InputError(f"{size.backbone} is not a T5 checkpoint. Use one such as google/flan-t5-base.")
    with quiet_libraries():
        t5 = transformers.T5ForConditionalGeneration.from_pretrained(folder, dtype=torch.float32, dropout_rate=0.0)
    for module in t5.modules():
        if isinstance(getattr(module, "act", None), transformers.activations.NewGELUActivation):
            module.act = nn.GELU("tanh")  # the same function in one kernel, not eight
    return t5.requires_grad_(False)


def mean_square(states: Tensor) -> Tensor:
    """Over the last dimension, in one pass."""
    norm: Tensor = torch.linalg.vector_norm(states, dim=-1, keepdim=True, dtype=torch.float32)
    return norm.square() / states.size(-1)


class GatedAdapter(nn.Module):
    """A low-rank update (LoRA) whose bottleneck the draw scales and shifts. It starts at zero."""

    def __init__(self, inputs: int, outputs: int, rank: int, gain: float) -> None:
        super().__init__()
        self.gain = gain
        self.down = nn.Linear(inputs, rank, bias=False)
        self.up = nn.Linear(rank, outputs, bias=False)
        nn.init.zeros_(self.up.weight)

    def forward(self, inputs: Tensor, gates: Tensor) -> Tensor:
        scale, shift = gates.chunk(2, -1)  # each (B, V, rank)
        narrow = self.down(inputs) * torch.rsqrt(mean_square(inputs.detach()) + 1e-6)
        update: Tensor = self.up(functional.gelu(narrow + shift) * (1 + scale) * self.gain)
        return update


class T5Encoder(nn.Module):
    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.project = nn.Sequential(nn.LayerNorm(inputs), nn.Linear(inputs, width), nn.Tanh())

    def forward(self, read: Sentences) -> Tensor:
        states: Tensor = self.project(read.states)
        return states


class T5Backbone(Backbone):
    def __init__(self, size: Architecture) -> None:
        super().__init__()
        self.size = size
        self.frozen = load_t5(size)
        config, rank = self.frozen.config, size.adapter_rank
        self.heads: int = config.num_heads
        self.vocabulary = config.vocab_size
        self.output_layer: nn.Module = self.frozen.lm_head  # may be swapped for a faster one; lm_head keeps the rows
        self.depth: int = config.num_decoder_layers
        stream, inner = config.d_model, config.num_heads * config.d_kv
        self.adapters = nn.ModuleDict()
        for layer in range(self.depth):
            gain = _FIRST_GAIN * (_LAST_GAIN / _FIRST_GAIN) ** (layer / max(self.depth - 1, 1))
            for kind in ("self", "cross"):
                self.adapters[f"{kind}_query{layer}"] = GatedAdapter(stream, inner, rank, _QUERY_GAIN)
                self.adapters[f"{kind}_output{layer}"] = GatedAdapter(inner, stream, rank, gain)
            self.adapters[f"feed_forward{layer}"] = GatedAdapter(stream, stream, rank, gain)
        self.gates = nn.Linear(2 * size.width, len(self.adapters) * 2 * rank)
        self.to_key = nn.Sequential(nn.LayerNorm(stream), nn.Linear(stream, size.width))
        self.from_retrieved = nn.Linear(size.width, stream, bias=False)
        nn.init.zeros_(self.from_retrieved.weight)

    def read(self, tokens: Tensor) -> Sentences:
        with torch.no_grad():
            states = self.frozen.encoder(input_ids=tokens, attention_mask=tokens != PAD).last_hidden_state
        return Sentences(tokens, states)

    def new_encoder(self, shared: bool) -> nn.Module:
        return T5Encoder(self.frozen.config.d_model, self.size.width)

    def remember(self, read: Sentences, encoded: Sentences) -> DecoderState:
        state = {"cross_bias": torch.where(read.mask, 0.0, -torch.inf)[:, None, None]}
        for layer, block in enumerate(self.frozen.decoder.block):
            attention = block.layer[1].EncDecAttention
            state[f"cross_keys{layer}"] = self._split_heads(attention.k(read.states)).contiguous()
            state[f"cross_values{layer}"] = self._split_heads(attention.v(read.states)).contiguous()
        return state

    def steer(self, z: Tensor, condition: Tensor) -> DecoderState:
        return {"gates": self.gates(torch.cat([z, condition], -1))}

    def predict(self, previous: Tensor, candidates: Tensor, state: DecoderState, retrieve: Retrieve) -> Tensor:
        bias = self._causal_bias(previous.size(1))

        def attend_own(layer: int, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
            return self._attend(queries, self._split_heads(keys), self._split_heads(values), bias)

        logits: Tensor = self.output_layer(self._decode(previous, state, retrieve, attend_own))
        return logits.float().log_softmax(-1).gather(2, candidates)

    def make_room(self, state: DecoderState, tokens: int) -> None:
        """Each cache is a view of a longer buffer, so that it is seldom copied, and no step reads what is unused."""
        rows, _, hypothesis_tokens, size = state["cross_keys0"].shape
        for name in (f"own_{part}{layer}" for layer in range(self.depth) for part in ("keys", "values")):
            if name not in state:
                state[name] = state["cross_keys0"].new_empty(rows, state["gates"].size(1), self.heads, 0, size)
            state[name] = _lengthened(state[name], tokens, reserve=max(tokens, hypothesis_tokens) + _SPARE_TOKENS)

    def step(self, query: Query, state: DecoderState, retrieve: Retrieve) -> Shortlist:
        rows, views, _, room, _ = state["own_keys0"].shape
        bias = self._causal_bias(room).index_select(2, query.position)

        def attend_own(layer: int, *projections: Tensor) -> Tensor:
            queries, *new = (projection.reshape(rows * views, 1, -1) for projection in projections)
            keys, values = (state[f"own_{part}{layer}"].flatten(0, 1) for part in ("keys", "values"))
            for cache, entry in zip((keys, values), new, strict=True):
                cache.index_copy_(2, query.position, self._split_heads(entry))
            return self._attend(queries, keys, values, bias).view(rows, views, -1)

        final = self._decode(query.previous.expand(-1, views), state, retrieve, attend_own)
        own_logits = self.output_layer(final[:, 0].contiguous()).float() + query.forbidden
        tokens = own_logits.topk(min(max(query.wanted, _NORMALISED_OVER), self.vocabulary)).indices
        with torch.autocast(final.device.type, enabled=False):  # guidance would magnify bf16's rounding
            logits = final.float() @ functional.embedding(tokens, self.frozen.lm_head.weight).mT  # (B, V, tokens)
        return Shortlist(tokens[:, : query.wanted], logits.log_softmax(-1)[..., : query.wanted])

    def _decode(self, tokens: Tensor, state: DecoderState, retrieve: Retrieve, attend_own: AttendOwn) -> Tensor:
        """The input of the output layer."""
        decoder = self.frozen.decoder
        gates = dict(zip(self.adapters, state["gates"].chunk(len(self.adapters), -1), strict=True))

        def adapted(name: str, frozen: nn.Module, inputs: Tensor) -> Tensor:
            outputs: Tensor = self.adapters[name](inputs, gates[name]).add_(frozen(inputs))
            return outputs

        stream = decoder.embed_tokens(tokens).float()
        for layer, block in enumerate(decoder.block):
            own, cross, dense = block.layer
            normed, attention = own.layer_norm(stream), own.SelfAttention
            queries = adapted(f"self_query{layer}", attention.q, normed)
            attended = attend_own(layer, queries, attention.k(normed), attention.v(normed))
            stream = stream + adapted(f"self_output{layer}", attention.o, attended)

            queries = adapted(f"cross_query{layer}", cross.EncDecAttention.q, cross.layer_norm(stream))
            keys, values = state[f"cross_keys{layer}"], state[f"cross_values{layer}"]
            attended = self._attend(queries, keys, values, state["cross_bias"])
            stream = stream + adapted(f"cross_output{layer}", cross.EncDecAttention.o, attended)

            stream = stream + adapted(f"feed_forward{layer}", dense.DenseReluDense, dense.layer_norm(stream))
        stream = stream + _LAST_GAIN * self.from_retrieved(retrieve(self.to_key(stream)))
        final: Tensor = decoder.final_layer_norm(stream)
        return final * final.size(-1) ** -0.5 if self.frozen.config.scale_decoder_outputs else final

    def _attend(self, queries: Tensor, keys: Tensor, values: Tensor, bias: Tensor) -> Tensor:
        weights = (self._split_heads(queries) @ keys.mT + bias).softmax(-1)  # T5 does not scale its scores
        return (weights @ values).transpose(1, 2).flatten(2)

    def _causal_bias(self, tokens: int) -> Tensor:
        """T5's relative positions (1, heads, tokens, tokens), with the future shut out."""
        bias: Tensor = self.frozen.decoder.block[0].layer[0].SelfAttention.compute_bias(tokens, tokens)
        return bias + torch.full_like(bias[0, 0], -torch.inf).triu(1)

    def _split_heads(self, states: Tensor) -> Tensor:
        """(B, T, heads * size) -> (B, heads, T, size)"""
        return states.view(*states.shape[:2], self.heads, -1).transpose(1, 2)


def _lengthened(cache: Tensor, tokens: int, reserve: int) -> Tensor:
    """(B, V, heads, T, size) with zeros up to `tokens`. Where its buffer is too short, it moves to one of `reserve`."""
    *outer, filled, size = cache.shape
    if filled >= tokens:
        return cache
    if not filled or cache.stride(2) < tokens * size:
        cache = cache.new_empty(*outer, reserve, size)[..., :filled, :].copy_(cache)
    cache = cache.as_strided((*outer, tokens, size), cache.stride())
    cache[..., filled:, :] = 0
    return cache
