"""Learnt similarity scores of a candidate sentence to its reference: BERTScore and BLEURT."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from ..errors import InputError, NligenError
from .catalog import Checkpoint
from .encoder import Encoder, Inputs

Pairs = Sequence[tuple[str, str]]  # (reference, candidate)


class BertScore:
    """The F1 of Zhang et al. (2020), with no idf weights and no rescaling."""

    def __init__(self, checkpoint: Checkpoint, layer: int, device: torch.device) -> None:
        self._encoder = Encoder(checkpoint.folder, checkpoint.identity, device, head=False)
        self._name, self._layer = checkpoint.identity, layer
        model, tokenizer = self._encoder.model, self._encoder.tokenizer
        if model.config.is_encoder_decoder:
            raise InputError(f"{self._name} has a decoder. Give --bertscore-model an encoder such as RoBERTa.")
        if layer > (depth := model.config.num_hidden_layers):
            raise InputError(f"{self._name} has {depth} layers. Give --bertscore-model a layer from 1 to {depth}.")
        if hasattr(getattr(model, "encoder", None), "layer"):
            del model.encoder.layer[layer:]  # never read
        markers = [marker for marker in (tokenizer.cls_token_id, tokenizer.sep_token_id) if marker is not None]
        self._markers = torch.tensor(markers)

    def score(self, pairs: Pairs) -> list[float | None]:
        """None where a sentence is too long."""
        sentences = list(dict.fromkeys(sentence for pair in pairs for sentence in pair))
        embedded = dict(zip(sentences, self._encoder.run([[text] for text in sentences], self._embed), strict=True))
        scores = []
        for reference, candidate in pairs:
            first, second = embedded[reference], embedded[candidate]
            scores.append(None if first is None or second is None else _finite(_f1(first, second), self._name))
        return scores

    def _embed(self, inputs: Inputs) -> list[tuple[Tensor, Tensor]]:
        """For each sentence: unit vectors (tokens, width), and which tokens are its own (tokens,)."""
        sent = {name: tensor.to(self._encoder.device) for name, tensor in inputs.items()}
        states = self._encoder.model(**sent, output_hidden_states=True).hidden_states[self._layer]
        vectors = torch.nn.functional.normalize(states, dim=-1).cpu()
        own = ~torch.isin(inputs["input_ids"], self._markers)
        return [(vectors[row, real], own[row, real]) for row, real in enumerate(inputs["attention_mask"].bool())]


class Bleurt:
    """A regression model over (reference, candidate), as in Sellam et al. (2020)."""

    def __init__(self, checkpoint: Checkpoint, device: torch.device) -> None:
        self._encoder = Encoder(checkpoint.folder, checkpoint.identity, device)
        self._name = checkpoint.identity
        if self._encoder.config.num_labels != 1:
            raise InputError(f"{self._name} is a classifier. Give --bleurt-model a model with one output.")
        if "-128@" in self._name:  # BLEURT's names end in the length they were trained on, which configs do not hold
            self._encoder.window = min(self._encoder.window, 128)

    def score(self, pairs: Pairs) -> list[float | None]:
        """None where a pair is too long."""
        return self._encoder.run(pairs, self._read)

    def _read(self, inputs: Inputs) -> list[float]:
        return [_finite(score, self._name) for score in self._encoder.model(**inputs)[:, 0].tolist()]


def _f1(reference: tuple[Tensor, Tensor], candidate: tuple[Tensor, Tensor]) -> float:
    """Each token takes its best match. The start and end markers can be matched, but are not scored themselves."""
    (reference_vectors, reference_own), (candidate_vectors, candidate_own) = reference, candidate
    if not reference_own.any() or not candidate_own.any():
        return 0.0
    cosines = candidate_vectors @ reference_vectors.T
    precision = float(cosines.amax(1)[candidate_own].mean())
    recall = float(cosines.amax(0)[reference_own].mean())
    return 2 * precision * recall / (precision + recall) if precision + recall else 0.0


def _finite(score: float, model: str) -> float:
    if not math.isfinite(score):
        raise NligenError(f"{model} gave a score that is not a number. Try --device cpu or another model.")
    return score
