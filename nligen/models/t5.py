"""The pretrained backbone: a frozen T5, steered by small trained adapters in its decoder.

The encoder is left as it is, so a hypothesis is encoded once for all labels and samples, and never backpropagated.
The decoder's layers are run here, not by transformers, because each row gates the adapters by its own draw.
"""

from collections.abc import Callable
from functools import partial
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

# Self-attention in one layer: its index, then queries, keys and values, each (..., heads * size).
AttendOwn = Callable[[int, Tensor, Tensor, Tensor], Tensor]
AttendAcross = Callable[[int, Tensor], Tensor]  # to the hypothesis: the layer's index, and queries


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


def length(states: Tensor) -> Tensor:
    """(..., width) -> (..., 1): the root mean square times the root of the width, so one pass gives a layer norm."""
    lengths: Tensor = torch.linalg.vector_norm(states, dim=-1, keepdim=True, dtype=torch.float32)
    return lengths


class GatedAdapter(nn.Module):
    """A low-rank update (LoRA) whose bottleneck the draw scales and shifts. It starts at zero."""

    floor: Tensor  # of an input's length: a layer norm's epsilon

    def __init__(self, inputs: int, outputs: int, rank: int, gain: float) -> None:
        super().__init__()
        self.gain = gain
        self.down = nn.Linear(inputs, rank, bias=False)
        self.up = nn.Linear(rank, outputs, bias=False)
        nn.init.zeros_(self.up.weight)
        self.register_buffer("floor", torch.tensor((inputs * 1e-6) ** 0.5), persistent=False)

    def forward(self, inputs: Tensor, scale: Tensor, shift: Tensor) -> Tensor:
        """`scale` includes the gain. A step runs sixty of these on a few rows, so each operation counts."""
        sizes = length(inputs.detach()).hypot(self.floor)
        narrow = shift.addcdiv(functional.linear(inputs, self.down.weight), sizes, value=inputs.size(-1) ** 0.5)
        return functional.linear(functional.gelu(narrow) * scale, self.up.weight)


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
        # Likewise. A bound method here would make a cycle, and keep the weights in memory after their last use.
        self.run_encoder: Callable[[Tensor], Tensor] = partial(_run_encoder, self.frozen.encoder)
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
        self.gains: Tensor
        self.register_buffer("gains", torch.tensor([[one.gain] for one in self.adapters.values()]), persistent=False)
        self.to_key = nn.Sequential(nn.LayerNorm(stream), nn.Linear(stream, size.width))
        self.from_retrieved = nn.Linear(size.width, stream, bias=False)
        nn.init.zeros_(self.from_retrieved.weight)

    def read(self, tokens: Tensor) -> Sentences:
        return Sentences(tokens, self.run_encoder(tokens))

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
        scales, shifts = self.gates(torch.cat([z, condition], -1)).unflatten(-1, (len(self.gains), 2, -1)).unbind(-2)
        return {"gates": torch.stack([(1 + scales) * self.gains, shifts], -2)}  # (B, V, adapters, 2, rank)

    def predict(self, previous: Tensor, candidates: Tensor, state: DecoderState, retrieve: Retrieve) -> Tensor:
        bias = self._causal_bias(previous.size(1))

        def attend_own(layer: int, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
            return self._attend(queries, self._split_heads(keys), self._split_heads(values), bias)

        stream = self._decode(previous, state["gates"], attend_own, partial(self._attend_across, state))
        logits: Tensor = self.output_layer(self._finish(stream, retrieve))
        return logits.float().log_softmax(-1).gather(2, candidates)

    def make_room(self, state: DecoderState, tokens: int) -> None:
        """Each cache is a view of a longer buffer, so that it is seldom copied, and no step reads what is unused."""
        rows, _, hypothesis_tokens, size = state["cross_keys0"].shape
        for name in (f"own_{part}{layer}" for layer in range(self.depth) for part in ("keys", "values")):
            if name not in state:
                state[name] = state["cross_keys0"].new_empty(rows, state["gates"].size(1), self.heads, 0, size)
            state[name] = _lengthened(state[name], tokens, reserve=max(tokens, hypothesis_tokens) + _SPARE_TOKENS)

    def step(self, query: Query, state: DecoderState, retrieve: Retrieve) -> Shortlist:
        """The products run on the views in play alone, laid end to end. Attention needs them all in their rows."""
        rows, views, _, room, _ = state["own_keys0"].shape
        bias = self._causal_bias(room).index_select(2, query.position)
        layout = _Layout(rows, views, query.in_play)

        def attend_own(layer: int, *projections: Tensor) -> Tensor:
            queries, *new = (layout.spread(projection).view(rows * views, 1, -1) for projection in projections)
            keys, values = (state[f"own_{part}{layer}"].flatten(0, 1) for part in ("keys", "values"))
            for cache, entry in zip((keys, values), new, strict=True):
                cache.index_copy_(2, query.position, self._split_heads(entry))
            return layout.pack(self._attend(queries, keys, values, bias))

        def attend_across(layer: int, queries: Tensor) -> Tensor:
            return layout.pack(self._attend_across(state, layer, layout.spread(queries)))

        previous, gates = layout.pack(query.previous.expand(-1, views)), layout.pack(state["gates"])
        final = self._finish(layout.spread(self._decode(previous, gates, attend_own, attend_across)), retrieve)
        own_logits = self.output_layer(final[:, 0].contiguous()).float() + query.forbidden
        tokens = own_logits.topk(min(max(query.wanted, _NORMALISED_OVER), self.vocabulary), sorted=False).indices
        with torch.autocast(final.device.type, enabled=False):  # guidance would magnify bf16's rounding
            logits = final.float() @ functional.embedding(tokens, self.frozen.lm_head.weight).mT  # (B, V, tokens)
        best = (logits[:, 0] + query.forbidden[tokens]).topk(query.wanted).indices  # the output layer may have rounded
        return Shortlist(tokens.gather(1, best), logits.log_softmax(-1).take_along_dim(best[:, None], 2))

    def _decode(self, tokens: Tensor, gates: Tensor, attend_own: AttendOwn, attend_across: AttendAcross) -> Tensor:
        """T5's layers, from tokens of any shape to the stream after the last."""
        decoder = self.frozen.decoder
        pairs = iter(gates.flatten(-3, -2).unbind(-2))  # each adapter's scale and shift
        adapters = iter(self.adapters.values())  # made in the order of their use

        def adapted(frozen: nn.Module, inputs: Tensor) -> Tensor:
            outputs: Tensor = next(adapters)(inputs, next(pairs), next(pairs)).add_(frozen(inputs))
            return outputs

        stream: Tensor = decoder.embed_tokens(tokens).float()
        for layer, block in enumerate(decoder.block):
            own, cross, dense = block.layer
            normed, attention = own.layer_norm(stream), own.SelfAttention
            attended = attend_own(layer, adapted(attention.q, normed), attention.k(normed), attention.v(normed))
            stream = stream + adapted(attention.o, attended)

            attended = attend_across(layer, adapted(cross.EncDecAttention.q, cross.layer_norm(stream)))
            stream = stream + adapted(cross.EncDecAttention.o, attended)

            stream = stream + adapted(dense.DenseReluDense, dense.layer_norm(stream))
        return stream

    def _finish(self, stream: Tensor, retrieve: Retrieve) -> Tensor:
        """The input of the output layer."""
        stream = stream + _LAST_GAIN * self.from_retrieved(retrieve(self.to_key(stream)))
        final: Tensor = self.frozen.decoder.final_layer_norm(stream)
        return final * final.size(-1) ** -0.5 if self.frozen.config.scale_decoder_outputs else final

    def _attend_across(self, state: DecoderState, layer: int, queries: Tensor) -> Tensor:
        return self._attend(queries, state[f"cross_keys{layer}"], state[f"cross_values{layer}"], state["cross_bias"])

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


class _Layout:
    """Moves between all the views of a batch, (B, V, ·), and those in play, (N, ·)."""

    def __init__(self, rows: int, views: int, in_play: Tensor | None) -> None:
        self._shape, self._places = (rows, views), None
        if in_play is not None:
            self._places = in_play.flatten().nonzero()[:, 0]
            self._sources = in_play.flatten().cumsum(0) - 1  # a view that is out repeats the one before it

    def pack(self, spread: Tensor) -> Tensor:
        flat = spread.flatten(0, 1)
        return flat if self._places is None else flat.index_select(0, self._places)

    def spread(self, packed: Tensor) -> Tensor:
        flat = packed if self._places is None else packed.index_select(0, self._sources)
        return flat.view(*self._shape, -1)


@torch.no_grad()
def _run_encoder(encoder: nn.Module, tokens: Tensor) -> Tensor:
    states: Tensor = encoder(input_ids=tokens, attention_mask=tokens != PAD).last_hidden_state
    return states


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
