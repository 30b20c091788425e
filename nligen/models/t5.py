"""The pretrained backbone: a frozen T5, steered by small trained adapters in its decoder.

The encoder is left as it is, so a hypothesis is encoded once for all labels and samples, and never backpropagated.
The decoder's layers are run here, not by transformers, because each row gates the adapters by its own draw.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..errors import InputError
from ..hub import fetch_checkpoint, quiet_libraries
from .backbone import Backbone, DecoderState, Retrieve
from .config import Architecture
from .layers import PAD, Sentences

# Adam moves all weights at one speed, so each adapter is scaled to what it adds to. These are the typical sizes in
# flan-t5-base: queries near 0.1, and sublayer outputs that grow from 2 in the first layer to 16 in the last.
_QUERY_GAIN = 0.1
_FIRST_GAIN, _LAST_GAIN = 2.0, 16.0


def load_t5(size: Architecture) -> Any:
    import transformers  # several seconds, which the LSTM models do not pay

    folder = fetch_checkpoint(size.backbone, size.backbone_revision)
    if transformers.AutoConfig.from_pretrained(folder).model_type != "t5":
        raise InputError(f"{size.backbone} is not a T5 checkpoint. Use one such as google/flan-t5-base.")
    with quiet_libraries():
        t5 = transformers.T5ForConditionalGeneration.from_pretrained(folder, dtype=torch.float32, dropout_rate=0.0)
    return t5.requires_grad_(False)


class GatedAdapter(nn.Module):
    """A low-rank update (LoRA) whose bottleneck the draw scales and shifts. It starts at zero."""

    def __init__(self, inputs: int, outputs: int, rank: int, gain: float) -> None:
        super().__init__()
        self.gain = gain
        self.down = nn.Linear(inputs, rank, bias=False)
        self.up = nn.Linear(rank, outputs, bias=False)
        nn.init.zeros_(self.up.weight)

    def forward(self, inputs: Tensor, gates: Tensor) -> Tensor:
        scale, shift = gates[:, None].chunk(2, -1)  # each (B, 1, rank)
        narrow = self.down(inputs) * torch.rsqrt(inputs.detach().square().mean(-1, keepdim=True) + 1e-6)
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
        stream, inner, depth = config.d_model, config.num_heads * config.d_kv, config.num_decoder_layers
        self.adapters = nn.ModuleDict()
        for layer in range(depth):
            gain = _FIRST_GAIN * (_LAST_GAIN / _FIRST_GAIN) ** (layer / max(depth - 1, 1))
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

    def advance(self, previous: Tensor, state: DecoderState, retrieve: Retrieve) -> Tensor:
        decoder = self.frozen.decoder
        gates = dict(zip(self.adapters, state["gates"].chunk(len(self.adapters), -1), strict=True))

        def adapted(name: str, frozen: nn.Module, inputs: Tensor) -> Tensor:
            outputs: Tensor = frozen(inputs) + self.adapters[name](inputs, gates[name])
            return outputs

        def attend(kind: str, layer: int, attention: Any, normed: Tensor, bias: Tensor) -> Tensor:
            queries = self._split_heads(adapted(f"{kind}_query{layer}", attention.q, normed))
            weights = (queries @ state[f"{kind}_keys{layer}"].mT + bias).softmax(-1)  # T5 does not scale its scores
            attended = (weights @ state[f"{kind}_values{layer}"]).transpose(1, 2).flatten(2)
            return adapted(f"{kind}_output{layer}", attention.o, attended)

        self_bias = self._causal_bias(state["self_keys0"].size(2) if "self_keys0" in state else 0, previous.size(1))
        stream = decoder.embed_tokens(previous)
        for layer, block in enumerate(decoder.block):
            own, cross, dense = block.layer
            normed = own.layer_norm(stream)
            self._extend(state, f"self_keys{layer}", own.SelfAttention.k(normed))
            self._extend(state, f"self_values{layer}", own.SelfAttention.v(normed))
            stream = stream + attend("self", layer, own.SelfAttention, normed, self_bias)
            normed = cross.layer_norm(stream)
            stream = stream + attend("cross", layer, cross.EncDecAttention, normed, state["cross_bias"])
            stream = stream + adapted(f"feed_forward{layer}", dense.DenseReluDense, dense.layer_norm(stream))
        stream = stream + _LAST_GAIN * self.from_retrieved(retrieve(self.to_key(stream)))
        final = decoder.final_layer_norm(stream)
        if self.frozen.config.scale_decoder_outputs:
            final = final * final.size(-1) ** -0.5
        logits: Tensor = self.frozen.lm_head(final)
        return logits.float().log_softmax(-1)

    def _causal_bias(self, past: int, new: int) -> Tensor:
        """T5's relative positions (1, heads, new, past + new), with the future shut out."""
        attention = self.frozen.decoder.block[0].layer[0].SelfAttention
        bias: Tensor = attention.compute_bias(past + new, past + new)[:, :, past:]
        return bias + torch.full_like(bias[0, 0], -torch.inf).triu(past + 1)

    def _extend(self, state: DecoderState, name: str, new: Tensor) -> None:
        new = self._split_heads(new)
        state[name] = torch.cat([state[name], new], 2) if name in state else new

    def _split_heads(self, states: Tensor) -> Tensor:
        """(B, T, heads * size) -> (B, heads, T, size)"""
        return states.view(*states.shape[:2], self.heads, -1).transpose(1, 2)
