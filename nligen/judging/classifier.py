"""A sequence classifier that does only the work that can change its logits. Inference only."""

from typing import Any

import torch
from torch import Tensor, nn

from ..kernels import release_freed_memory
from .layers import Layer, Layout

# Encoders with BERT's layer layout whose classification head reads the first token alone.
_FIRST_TOKEN_HEADS = ("bert", "roberta", "xlm-roberta", "electra", "deberta-v2")


def as_classifier(model: Any, device: torch.device) -> nn.Module:
    """A module from padded inputs on the host to logits on the device. It takes `model` apart."""
    config = model.config
    is_known = (
        config.model_type in _FIRST_TOKEN_HEADS
        and not getattr(config, "is_decoder", False)
        and config.num_hidden_layers > 1  # DeBERTa may run a convolution over all tokens after its first layer
    )
    with torch.no_grad():
        classifier = LeanClassifier(model, device) if is_known else PlainClassifier(model, device)
    return classifier.to(device).eval()


def send(tensor: Tensor, device: torch.device) -> Tensor:
    """Copy to the device. From ordinary memory, a copy to a GPU would wait for all the work queued there."""
    return tensor.pin_memory().to(device, non_blocking=True) if device.type == "cuda" else tensor.to(device)


class PlainClassifier(nn.Module):
    """Any architecture, as transformers runs it."""

    def __init__(self, model: Any, device: torch.device) -> None:
        super().__init__()
        self.model, self.device = model, device

    def forward(self, **inputs: Tensor) -> Tensor:
        logits: Tensor = self.model(**{name: send(tensor, self.device) for name, tensor in inputs.items()}).logits
        return logits


class LeanClassifier(nn.Module):
    """Skips the padding, and all but the first token after the last attention. It never waits for the device."""

    def __init__(self, model: Any, device: torch.device) -> None:
        super().__init__()
        base, encoder = model.base_model, model.base_model.encoder
        self.device = device
        self.embeddings = base.embeddings
        self.widening = getattr(base, "embeddings_project", nn.Identity())  # ELECTRA's embeddings may be narrow
        self.convolution = getattr(encoder, "conv", None)
        pooler = getattr(model, "pooler", None) or getattr(base, "pooler", None) or nn.Identity()
        self.head = nn.Sequential(pooler, model.classifier)
        # Loaded weights are views of the mapped file, all of which stays in memory while any one is in use.
        for weight in (tensor for name, tensor in model.named_parameters() if not _is_product(name)):
            weight.data = weight.data.clone()

        table = encoder.get_rel_embedding() if getattr(encoder, "relative_attention", False) else None
        self._span = 0 if table is None else len(table) // 2  # distance 0 is in the middle of the table
        self._bucket_distances = None if table is None else encoder.get_rel_pos
        self.layers: Any = nn.ModuleList()
        while encoder.layer:  # one at a time, so that no more than a layer's weights are held twice
            is_last = len(encoder.layer) == 1
            self.layers.append(Layer(encoder.layer.pop(0), table, device, first_only=is_last))
            release_freed_memory()

    def forward(self, attention_mask: Tensor, **ids: Tensor) -> Tensor:
        layout = self._lay_out(attention_mask)
        embedded = self.widening(self.embeddings(**{name: send(tensor, self.device) for name, tensor in ids.items()}))
        states = layout.unpad(embedded)
        for layer in self.layers:
            states = layer(states, layout)
            if self.convolution is not None and layer is self.layers[0]:
                mask = send(attention_mask, self.device)
                states = layout.unpad(self.convolution(embedded * mask[..., None], layout.pad(states), mask))
        logits: Tensor = self.head(states[:, None])
        return logits

    def _lay_out(self, mask: Tensor) -> Layout:
        """Worked out on the host, since its sizes depend on the mask's values."""
        distances, reach = None, slice(0)
        if self._bucket_distances is not None:
            rows = (self._bucket_distances(mask[..., None])[0] + self._span).clamp(0, 2 * self._span - 1)
            reach = slice(int(rows.min()), int(rows.max()) + 1)
            distances = send(rows - reach.start, self.device)
        return Layout(
            real=send(mask.flatten().nonzero()[:, 0], self.device),
            sources=send((mask.flatten().cumsum(0) - 1).clamp(min=0).view_as(mask), self.device),
            blocked=send(torch.where(mask.bool(), 0.0, -torch.inf)[:, None, None], self.device),
            distances=distances,
            reach=reach,
        )


def _is_product(name: str) -> bool:
    """Whether `Layer` copies this parameter itself."""
    return ".layer." in name and "LayerNorm" not in name
