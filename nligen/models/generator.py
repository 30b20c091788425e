"""From requests to premises: draws each row's randomness, batches by length, and decodes."""

import hashlib
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import torch

from ..devices import batches_by_length, run_halving, side_by_side
from ..errors import InputError
from ..kernels import release_freed_memory
from ..labels import ENTAILMENT, LABELS
from ..text import words
from .caae import CAAE, Condition
from .config import Sampling
from .cpu_t5 import forget_sentences
from .decoding import Decoder, Draws, Pieces
from .folder import ModelFolder
from .layers import END, pad
from .precision import mixed_precision, precision_of, prepare_to_write
from .tokenizers import Tokenizer
from .traits import BIN_COUNTS, Traits, longest_length
from .weights import load_model

_PARAPHRASE = "paraphrase"
# Hypothesis tokens in a batch, counting each of guidance's three views. T5 keeps about 0.12 MB for each.
_BATCH_TOKENS = {"lstm": 8192, "t5": 6144}
_CUDA_BATCH_FACTOR = 16
_MOST_LANES = 4  # an LSTM's operations are too small to share between cores. More lanes would queue for Python's lock
_LEAST_LANE_TOKENS = 512
_CHEAP_ROWS = {"cpu": 24, "mps": 96, "cuda": 384}  # about where arithmetic overtakes reading the weights from memory
_MAX_CHARACTERS_A_TOKEN = 32
_STRATA = (0, 0.5, 0.25, 0.75)  # in this order, so that any first few lie far apart


class Request(NamedTuple):
    hypothesis: str
    label: str  # one of LABELS, or "paraphrase"
    sample: int


class Draft(NamedTuple):
    premise: str
    finished: bool


class _Try(NamedTuple):
    request: Request
    number: int  # 0, then one for each redraw


class _Attempt(NamedTuple):
    confidence: float  # below 0 for a copy or an unfinished premise
    draft: Draft


class Writer:
    """Writes premises with a model that is already in memory."""

    def __init__(self, model: CAAE, tokenizer: Tokenizer) -> None:
        self._model, self._tokenizer = model, tokenizer
        self._device = model.trait_counts.device
        self._pieces = Pieces.of(tokenizer, model.backbone.vocabulary, self._device)
        self.precision = precision_of(model)
        self._cheap_rows = _CHEAP_ROWS[self._device.type]
        self._trait_pools: dict[tuple[str, Sampling], tuple[np.ndarray, np.ndarray]] = {}

    def fits(self, hypothesis: str) -> bool:
        limit = self._model.size.max_tokens
        return (
            len(hypothesis) <= limit * _MAX_CHARACTERS_A_TOKEN
            and len(ids := self._tokenizer.encode(hypothesis, hypothesis)) <= limit
            and self._tokenizer.unknown not in ids
        )

    def forget(self) -> None:
        """Drop the hypotheses' kept encodings, whose last digits depend on the batches that they were made in."""
        forget_sentences(self._model.backbone)

    def generate(
        self, requests: Sequence[Request], sampling: Sampling, report: Callable[[int], None] = lambda done: None
    ) -> list[Draft]:
        """A draft for each request: its first that the model is sure of, or else its surest.

        `report` hears after each batch how many requests have their draft.
        """
        best = [_Attempt(-math.inf, Draft("", finished=False))] * len(requests)
        doubtful, numbers = list(range(len(requests))), list(range(sampling.redraws + 1))
        done: set[Request] = set()

        def count(attempts: Iterable[tuple[_Try, _Attempt]]) -> None:
            for (request, number), attempt in attempts:
                if number == sampling.redraws or attempt.confidence >= sampling.min_confidence:
                    done.add(request)
            report(len(done))

        while doubtful and numbers:
            # A pass over a few rows costs nearly as much as over one, so their redraws are written ahead of need.
            now = numbers if len(doubtful) * len(numbers) <= self._cheap_rows else numbers[:1]
            tries = [_Try(requests[row], number) for row in doubtful for number in now]
            attempts = self._attempt(tries, sampling, count)
            for row, new in zip((row for row in doubtful for _ in now), attempts, strict=True):
                if best[row].confidence < min(sampling.min_confidence, new.confidence):
                    best[row] = new
            doubtful = [row for row in doubtful if best[row].confidence < sampling.min_confidence]
            numbers = numbers[len(now) :]
        return [draft for _, draft in best]

    def _attempt(
        self, tries: Sequence[_Try], sampling: Sampling, on_batch: Callable[[Iterable[tuple[_Try, _Attempt]]], None]
    ) -> list[_Attempt]:
        tokens = {text: self._tokenizer.encode(text, text) for text in {one.request.hypothesis for one in tries}}
        batches, lanes = self._plan([len(tokens[one.request.hypothesis]) for one in tries], sampling)
        unread: dict[int, tuple[list[int], float]] = {}
        attempts: dict[int, _Attempt] = {}

        def read_back() -> None:
            if unread:
                attempts.update({row: self._read_back(*unread[row], tries[row].request.hypothesis) for row in unread})
                on_batch((tries[row], attempts[row]) for row in unread)
                unread.clear()

        # The host turns a batch into text while a GPU, or the lanes, work on the next.
        write = partial(self._write, tokens=tokens, sampling=sampling, meanwhile=read_back if lanes == 1 else _idle)
        with side_by_side(lambda rows: run_halving(write, [tries[row] for row in rows]), batches, lanes) as results:
            for rows, written in zip(batches, results, strict=True):
                unread.update(zip(rows, written, strict=True))
                if lanes > 1:
                    read_back()
        read_back()
        return [attempts[row] for row in range(len(tries))]

    def _plan(self, lengths: Sequence[int], sampling: Sampling) -> tuple[list[list[int]], int]:
        """The batches, and how many of them to write at a time."""
        is_lstm = self._model.size.backbone == "lstm"
        budget = _BATCH_TOKENS["lstm" if is_lstm else "t5"]
        budget *= _CUDA_BATCH_FACTOR if self._device.type == "cuda" else 1
        budget //= len(LABELS) if sampling.guidance else 1
        if not is_lstm or self._device.type != "cpu":
            return batches_by_length(lengths, budget), 1
        lanes = max(1, min(_MOST_LANES, torch.get_num_threads(), sum(lengths) // _LEAST_LANE_TOKENS))
        return batches_by_length(lengths, budget if lanes == 1 else min(budget, sum(lengths) // lanes)), lanes

    def _write(
        self, tries: Sequence[_Try], tokens: dict[str, list[int]], sampling: Sampling, meanwhile: Callable[[], None]
    ) -> list[tuple[list[int], float]]:
        """Each premise's tokens, and guidance's confidence in its label."""
        requests = [one.request for one in tries]
        places = {text: place for place, text in enumerate(dict.fromkeys(request.hypothesis for request in requests))}
        limits = [self._limit(len(tokens[request.hypothesis])) for request in requests]
        draw = _stratified_uniforms if sampling.stratified else _uniforms
        uniforms = draw(tries, sampling.seed, 1 + self._model.size.noise_size + max(limits))
        for_traits, for_noise, for_tokens = np.split(uniforms, [1, 1 + self._model.size.noise_size], axis=1)
        columns = (
            [places[request.hypothesis] for request in requests],
            [LABELS.index(_trained_label(request.label)) for request in requests],
            self._draw_traits(requests, sampling, for_traits[:, 0]),
            for_noise,
            for_tokens,
            limits,
        )
        place, labels, bins, noise, *rest = (torch.from_numpy(np.array(one)).to(self._device) for one in columns)
        draws = Draws(place, Condition(labels, bins), (2 * noise - 1).erfinv() * 2**0.5, *rest)
        hypotheses = pad([tokens[text] for text in places], self._device)
        with torch.inference_mode(), mixed_precision(self._device, self.precision == "bf16"):
            written = Decoder(self._model, hypotheses, draws, sampling, self._pieces).finish(meanwhile)
        if self._model.size.backbone != "lstm":
            release_freed_memory()  # of the batch's caches
        rows = zip(written.tokens.tolist(), written.confidence.tolist(), limits, strict=True)
        return [(ids[:limit], confidence) for ids, confidence, limit in rows]

    def _read_back(self, ids: list[int], confidence: float, hypothesis: str) -> _Attempt:
        draft = self._draft(ids, hypothesis)
        is_useless = not draft.finished or words(draft.premise) == words(hypothesis)
        return _Attempt(-1.0 if is_useless else confidence, draft)

    def _limit(self, hypothesis_tokens: int) -> int:
        return min(2 * hypothesis_tokens + 32, 2 * self._model.size.max_tokens)

    def _draft(self, ids: list[int], hypothesis: str) -> Draft:
        finished = END in ids
        premise = self._tokenizer.decode(ids[: ids.index(END)] if finished else ids, hypothesis)
        if "\ufffd" in premise and "\ufffd" not in hypothesis:  # the bytes of a character were left incomplete
            return Draft(premise.replace("\ufffd", ""), finished=False)
        return Draft(premise, finished and not self._tokenizer.loses_characters(premise, hypothesis))

    def _draw_traits(self, requests: Sequence[Request], sampling: Sampling, uniforms: np.ndarray) -> np.ndarray:
        bins = np.zeros((len(requests), len(BIN_COUNTS)), np.int64)
        alike: dict[tuple[str, int], list[int]] = defaultdict(list)
        for row, (hypothesis, label, _) in enumerate(requests if self._model.size.traits else ()):
            alike[label, len(hypothesis.split())].append(row)
        for (label, size), rows in alike.items():
            if (label, sampling) not in self._trait_pools:
                self._trait_pools[label, sampling] = self._trait_pool(label, sampling)
            choices, counts = self._trait_pools[label, sampling]
            # The shortest traits always stay, so that --style rich has some for a long hypothesis.
            fitting = choices[:, 0] <= max(longest_length(size, sampling.max_words), choices[:, 0].min())
            cumulative = np.cumsum(counts * fitting)
            bins[rows] = choices[np.searchsorted(cumulative, uniforms[rows] * cumulative[-1], side="right")]
        return bins

    def _trait_pool(self, label: str, sampling: Sampling) -> tuple[np.ndarray, np.ndarray]:
        counts = self._model.trait_counts[LABELS.index(_trained_label(label))].cpu().numpy()
        choices = [Traits(*bins) for bins in np.argwhere(counts).tolist()]
        choices = [one for one in choices if one.keeps(sampling.min_length_ratio, sampling.min_shared_content)]
        style = sampling.style
        if label == _PARAPHRASE:
            choices = [traits for traits in choices if traits.suits_paraphrase]
        elif style:
            choices = [traits for traits in choices if traits.style == style]
        if not choices:
            kind = f"{style} {label}" if style and label != _PARAPHRASE else label
            raise InputError(f"The model was trained on no {kind} pairs. Ask for another --style or --label.")
        return np.array(choices), np.array([counts[traits] for traits in choices])


class Generator(Writer):
    """Writes premises with a model folder."""

    def __init__(self, folder: ModelFolder, device: torch.device, fast: bool = False) -> None:
        model, tokenizer = load_model(folder)
        super().__init__(prepare_to_write(model, device, fast), tokenizer)


def _idle() -> None:
    """A lane has nothing else to do between steps."""


def _trained_label(label: str) -> str:
    return ENTAILMENT if label == _PARAPHRASE else label


def _uniforms(tries: Sequence[_Try], seed: int, count: int) -> np.ndarray:
    """(B, count) in (0, 1). A row's numbers are a hash of its request, and asking for more only adds to their end."""
    keys = (f"{seed} {number} {sample} {label} {hypothesis}".encode() for (hypothesis, label, sample), number in tries)
    digests = b"".join(hashlib.shake_128(key).digest(2 * count) for key in keys)
    return (np.frombuffer(digests, "<u2").reshape(-1, count).astype(np.float32) + 0.5) / 2**16


def _stratified_uniforms(tries: Sequence[_Try], seed: int, count: int) -> np.ndarray:
    """As `_uniforms`, but four samples share their numbers, each shifted round (0, 1). One alone is just as random."""
    shared = [_Try(request._replace(sample=request.sample // len(_STRATA)), number) for request, number in tries]
    shifts = np.array([[_STRATA[request.sample % len(_STRATA)]] for request, _ in tries], np.float32)
    uniforms: np.ndarray = (_uniforms(shared, seed, count) + shifts) % 1
    return uniforms
