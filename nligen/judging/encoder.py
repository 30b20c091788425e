"""Running a transformers model on texts or pairs of texts: loading, tokenising and batching."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor

from ..devices import batches_by_length, run_halving, side_by_side
from ..errors import InputError
from ..hub import quiet_libraries
from .classifier import LeanClassifier, as_classifier

Result = TypeVar("Result")
Tokens = dict[str, list[int]]  # one row's input_ids, attention_mask and perhaps token_type_ids
Inputs = dict[str, Tensor]  # the same for a batch, on the host, each (batch, tokens)

# Padded tokens in a batch. On a CPU small batches are as fast a token, and stay in its cache.
_BATCH_TOKENS = {"cpu": 512, "mps": 4096, "cuda": 32768}
_ROWS_TOKENISED = 1024  # at once. A GPU works on their batches while the host tokenises the next rows
_BATCHES_FOR_LANES = 8  # with fewer, a lane that idles through the last one loses more than the lanes gain
_DEFAULT_WINDOW = 512
_MAX_CHARACTERS_A_TOKEN = 64  # longer texts are too long without tokenising them


class Encoder:
    """A checkpoint's tokenizer and model. With `head`, the model is its trained classifier, and gives logits."""

    def __init__(self, folder: Path, name: str, device: torch.device, *, head: bool = True) -> None:
        self.device = device
        self.tokenizer, model = _load(folder, name, head)
        self.config = model.config
        self.window = _window(self.tokenizer, model)
        self.model: Any = as_classifier(model, device) if head else model.to(device).eval()
        self.batch_tokens = _BATCH_TOKENS[device.type]
        # SentencePiece vocabularies hold "[SEP]" as a piece, which `split_special_tokens` does not reach.
        marks = [mark for mark in self.tokenizer.all_special_tokens if mark in self.tokenizer.tokenize(mark)]
        self._marks = re.compile("|".join(map(re.escape, marks))) if marks else None

    def run(self, rows: Sequence[Sequence[str]], read: Callable[[Inputs], list[Result]]) -> list[Result | None]:
        """Call `read` on length-sorted batches of rows, each one text or two. None where a row is too long."""

        def run_batch(batch: Sequence[Tokens]) -> list[Result]:
            with torch.inference_mode():
                return read(self._pad(batch))

        sizes = [sum(map(len, row)) for row in rows]
        limit = self.window * _MAX_CHARACTERS_A_TOKEN
        order = sorted((index for index, size in enumerate(sizes) if size <= limit), key=sizes.__getitem__)
        results: dict[int, Result] = {}
        for start in range(0, len(order), _ROWS_TOKENISED):
            part = order[start : start + _ROWS_TOKENISED]
            encoded = dict(zip(part, self._encode([rows[index] for index in part]), strict=True))
            fitting = [index for index in part if len(encoded[index]["input_ids"]) <= self.window]
            places = batches_by_length([len(encoded[index]["input_ids"]) for index in fitting], self.batch_tokens)
            batches = [[encoded[fitting[place]] for place in batch] for batch in places]
            with side_by_side(partial(run_halving, run_batch), batches, self._lanes(len(batches))) as found:
                for batch, outputs in zip(places, found, strict=True):
                    results.update(zip((fitting[place] for place in batch), outputs, strict=True))
        return [results.get(index) for index in range(len(rows))]

    def _lanes(self, batches: int) -> int:
        """Cores that share a batch wait for each other after every operation. Other models may not be thread-safe."""
        can_split = self.device.type == "cpu" and torch.get_num_threads() % 2 == 0
        return 2 if can_split and isinstance(self.model, LeanClassifier) and batches >= _BATCHES_FOR_LANES else 1

    def _encode(self, rows: Sequence[Sequence[str]]) -> list[Tokens]:
        columns = [[self._as_text(text) for text in column] for column in zip(*rows, strict=True)]
        fields = self.tokenizer(*columns, truncation=False, padding=False, return_attention_mask=True, verbose=False)
        return [dict(zip(fields, row, strict=True)) for row in zip(*fields.values(), strict=True)]

    def _as_text(self, text: str) -> str:
        return self._marks.sub(lambda mark: f"{mark[0][0]} {mark[0][1:]}", text) if self._marks else text

    def _pad(self, rows: Sequence[Tokens]) -> Inputs:
        padded = self.tokenizer.pad(rows, verbose=False)
        return {key: torch.from_numpy(np.array(values, dtype=np.int64)) for key, values in padded.items()}


def _load(folder: Path, name: str, head: bool) -> tuple[Any, Any]:
    options: dict[str, Any] = {"local_files_only": True, "trust_remote_code": False}
    with quiet_libraries():
        from transformers import AutoModel, AutoModelForSequenceClassification, AutoTokenizer

        loader = AutoModelForSequenceClassification if head else AutoModel
        try:
            tokenizer = AutoTokenizer.from_pretrained(folder, split_special_tokens=True, **options)
            # Some configs ask for fp16, which is slow and inexact on a CPU.
            model, report = loader.from_pretrained(folder, dtype=torch.float32, output_loading_info=True, **options)
        except Exception as error:  # damaged files surface as a dozen types, some of them from Rust
            cause = (str(error).strip().splitlines() or [type(error).__name__])[0]
            raise InputError(f"{name} could not be loaded ({cause}). Fetch or save it again.") from error
    missing = sorted(key for key in report["missing_keys"] if head or not key.startswith("pooler."))
    if missing:
        raise InputError(f"{name} has no trained weights for {missing[0]}. Give a checkpoint fine-tuned for this task.")
    if tokenizer.pad_token is None:
        raise InputError(f"The tokenizer of {name} has no padding token. Set `pad_token` in its tokenizer_config.json.")
    return tokenizer, model


def _window(tokenizer: Any, model: Any) -> int:
    """The longest input in tokens. A tokenizer with no config reports 1e30."""
    positions: int | None = getattr(model.config, "max_position_embeddings", None)
    table = getattr(getattr(model.base_model, "embeddings", None), "position_embeddings", None)
    if positions and getattr(table, "padding_idx", None) is not None:
        positions -= model.config.pad_token_id + 1  # RoBERTa counts positions from after its padding index
    known = [size for size in (positions, tokenizer.model_max_length) if size and 0 < size < 1e9]
    return int(min(known, default=_DEFAULT_WINDOW))
