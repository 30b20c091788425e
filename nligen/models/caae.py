"""The conditional adversarial autoencoder (section 3.1), on either backbone."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor, nn

from ..labels import LABELS
from .backbone import Backbone, DecoderState, Query, Shortlist
from .config import Architecture
from .layers import BiLSTM, Compression, Retrieval, Sentences, masked_max, masked_mean, mlp, mlp_beside_each_token
from .lstm import CopyingBackbone, PaperBackbone
from .t5 import T5Backbone
from .traits import BIN_COUNTS


class Condition(NamedTuple):
    labels: Tensor  # (B,)
    traits: Tensor  # (B, traits)

    def rows(self, which: Tensor | slice) -> "Condition":
        return Condition(self.labels[which], self.traits[which])

    def shifted(self, shifts: Tensor) -> "Condition":
        """The same traits under the label that stands `shifts` (B,) places further on: 0, 1 and 2 give all three."""
        return Condition((self.labels + shifts) % len(LABELS), self.traits)


class ConditionEmbedding(nn.Module):
    """e_l of equations 8 and 18, plus a vector for each trait where the model uses them."""

    def __init__(self, size: Architecture) -> None:
        super().__init__()
        self.labels = nn.Embedding(len(LABELS), size.width)
        self.traits = nn.ModuleList(nn.Embedding(bins, size.width) for bins in BIN_COUNTS if size.traits)

    def forward(self, condition: Condition) -> Tensor:
        vector: Tensor = self.labels(condition.labels)
        for index, trait in enumerate(self.traits):
            vector = vector + 0.5 * trait(condition.traits[:, index])
        return vector


class Comparer(nn.Module):
    """Equations 13-17: token features -> MLP -> RNN_refine -> max and mean -> MLP."""

    def __init__(self, size: Architecture, features: int, outputs: int) -> None:
        super().__init__()
        self.mix = mlp(features * size.width, size.width, size.width)
        self.refine = BiLSTM(size.width, size.layers)
        self.decide = mlp(2 * size.width, size.width, outputs)

    def forward(self, features: Tensor, mask: Tensor) -> Tensor:
        refined = self.refine(self.mix(features), mask)
        logits: Tensor = self.decide(torch.cat([masked_max(refined, mask), masked_mean(refined, mask)], -1))
        return logits


class Discriminator(nn.Module):
    """Gives the logit that z was drawn from the prior. It shares no trained parameter with the rest."""

    def __init__(self, size: Architecture, encoder: nn.Module) -> None:
        super().__init__()
        self.encoder = encoder
        self.condition = ConditionEmbedding(size)
        self.retrieval = Retrieval(size.width, _matrices(size))
        self.comparer = Comparer(size, features=3, outputs=1)

    def forward(self, zs: Tensor, read: Sentences, condition: Condition) -> Tensor:
        """K sets of z for the same hypotheses, (K, B, W) -> (K, B)."""
        sets = zs.size(0)
        states = self.encoder(read).repeat(sets, 1, 1)
        retrieved = self.retrieval(self.retrieval.prepare(zs.flatten(0, 1)), states)
        embedded = self.condition(condition).repeat(sets, 1)
        features = torch.cat([states, retrieved, embedded[:, None].expand_as(states)], -1)  # equation 18
        logits: Tensor = self.comparer(features, read.mask.repeat(sets, 1))
        return logits.view(sets, -1)


class CAAE(nn.Module):
    trait_counts: Tensor  # (labels, *BIN_COUNTS): the prior over traits

    def __init__(self, size: Architecture) -> None:
        super().__init__()
        self.size = size
        self.backbone = _make_backbone(size)
        self.encoder = self.backbone.new_encoder(shared=True)  # of the autoencoder, the prior and the classifier
        self.compression = Compression(size.width, _matrices(size))  # of the autoencoder and the prior
        noisy = size.prior == "noisy"
        # Of the autoencoder and the classifier. The baseline's decoder takes z as it is (equation 34).
        self.retrieval = Retrieval(size.width, _matrices(size) if noisy else 0)
        self.condition = ConditionEmbedding(size)
        self.prior_mix = mlp(2 * size.width + (size.noise_size if noisy else 0), size.width, size.width)
        self.prior_refine = BiLSTM(size.width, size.layers) if noisy else None
        self.classifier = Comparer(size, features=4, outputs=len(LABELS))
        self.discriminator = Discriminator(size, self.backbone.new_encoder(shared=False))
        self.register_buffer("trait_counts", torch.zeros(len(LABELS), *BIN_COUNTS, dtype=torch.int32))

    def encode(self, read: Sentences) -> Sentences:
        """Equations 2, 7 and 11."""
        return Sentences(read.tokens, self.encoder(read))

    def posterior(self, premise: Sentences) -> Tensor:
        """The z of an encoded premise: equation 3."""
        z: Tensor = self.compression(premise.states, premise.mask)
        return z

    def prior(self, hypothesis: Sentences, condition: Condition, noise: Tensor) -> Tensor:
        """A z for an encoded hypothesis: equations 8-10, or 32-33 for the baseline, which takes no noise."""
        embedded = self.condition(condition)
        if self.prior_refine is None:
            z: Tensor = self.prior_mix(torch.cat([self.posterior(hypothesis), embedded], -1))
            return z
        mixed = mlp_beside_each_token(self.prior_mix, hypothesis.states, torch.cat([embedded, noise], -1))
        return self.posterior(Sentences(hypothesis.tokens, self.prior_refine(mixed, hypothesis.mask)))

    def classify(self, z: Tensor, hypothesis: Sentences) -> Tensor:
        """Label logits (B, 3): equations 12-17."""
        states = hypothesis.states
        retrieved = self.retrieval(self.retrieval.prepare(z), states)
        features = torch.cat([states, retrieved, (states - retrieved).abs(), states * retrieved], -1)
        logits: Tensor = self.classifier(features, hypothesis.mask)
        return logits

    def start(self, memory: DecoderState, z: Tensor, condition: Condition, views: int = 1) -> DecoderState:
        """A decoder's state before the first token. Each row of `memory` has `views` adjacent rows of z."""
        z, embedded = (tensor.unflatten(0, (-1, views)) for tensor in (z, self.condition(condition)))
        return {**memory, **self.backbone.steer(z, embedded), "z": self.retrieval.prepare(z)}

    def predict(self, previous: Tensor, candidates: Tensor, state: DecoderState) -> Tensor:
        return self.backbone.predict(previous, candidates, state, lambda keys: self.retrieval(state["z"][:, 0], keys))

    def step(self, query: Query, state: DecoderState) -> Shortlist:
        return self.backbone.step(query, state, lambda keys: self.retrieval(state["z"], keys[:, :, None])[:, :, 0])

    def generative_parameters(self) -> Iterator[nn.Parameter]:
        parts = (part for part in self.children() if part is not self.discriminator)
        parameters = dict.fromkeys(itertools.chain.from_iterable(part.parameters() for part in parts))
        return (parameter for parameter in parameters if parameter.requires_grad)

    def trained_tensors(self) -> dict[str, Tensor]:
        """All that a model folder stores: each shared tensor once, and nothing of a frozen backbone."""
        trained = {name: value.data for name, value in self.named_parameters() if value.requires_grad}
        return {**trained, "trait_counts": self.trait_counts}


def _matrices(size: Architecture) -> int:
    return size.mosm_matrices if size.compression == "mosm" else 0


def _make_backbone(size: Architecture) -> Backbone:
    if size.backbone != "lstm":
        return T5Backbone(size)
    return CopyingBackbone(size) if size.decoder == "copying" else PaperBackbone(size)
