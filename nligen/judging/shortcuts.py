"""Work that transformers does for a classifier and that cannot change its output. Inference only."""

from typing import Any

from torch import Tensor, nn

# Encoders with BERT's layer layout whose classification head reads the first token alone.
_FIRST_TOKEN_HEADS = ("bert", "roberta", "xlm-roberta", "electra", "deberta-v2")


def skip_unused_work(model: Any) -> None:
    """Hook the shortcuts that fit into a sequence classifier. Other architectures stay as they are."""
    kind = model.config.model_type
    if kind not in _FIRST_TOKEN_HEADS or model.config.chunk_size_feed_forward:
        return
    layers = model.base_model.encoder.layer
    if len(layers) > 1:  # DeBERTa may run a convolution over all tokens after its first layer
        layers[-1].attention.output.register_forward_pre_hook(_keep_first_token)
    if kind == "deberta-v2" and model.config.relative_attention:
        for layer in layers:
            layer.attention.self.register_forward_pre_hook(_keep_near_distances, with_kwargs=True)


def _keep_first_token(module: nn.Module, states: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
    """After the last attention, tokens no longer mix: three quarters of that layer is needed for one token only."""
    return tuple(state[:, :1] for state in states)  # (batch, tokens, width) -> (batch, 1, width)


def _keep_near_distances(
    attention: Any, args: tuple[Tensor, ...], kwargs: dict[str, Any]
) -> tuple[tuple[Tensor, ...], dict[str, Any]]:
    """DeBERTa scores each token against 512 relative distances, then picks the few that a short pair has."""
    table = kwargs["rel_embeddings"]  # (2 * span, width), distance 0 in the middle
    middle, tokens = len(table) // 2, args[0].shape[1]
    span = tokens if tokens <= middle // 2 else middle  # farther distances share logarithmic buckets
    attention.pos_ebd_size = span
    return args, {**kwargs, "rel_embeddings": table[middle - span : middle + span]}
