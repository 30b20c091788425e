"""Which similarity scores `mi --sts` adds, and with which models."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from sacrebleu.metrics.bleu import BLEU

from ..errors import InputError, NligenError
from ..judging.catalog import Checkpoint, locate_checkpoint

if TYPE_CHECKING:
    import torch

logger = logging.getLogger(__name__)

METRICS = {"bleu": "BLEU", "bertscore": "BERTScore", "bleurt": "BLEURT"}  # column -> name
DEFAULT_BERTSCORE = "FacebookAI/roberta-large:17"  # the model and layer of the bert-score package for English
DEFAULT_BLEURT = "Elron/bleurt-base-128"
LEAVE_OUT = "none"

SENTENCE_BLEU = BLEU(effective_order=True)  # as `sacrebleu.sentence_bleu` sets it up

Metric = Callable[[Sequence[tuple[str, str]]], Sequence[float | None]]  # scores (reference, candidate) pairs


def sentence_bleu(reference: str, candidate: str) -> float:
    return SENTENCE_BLEU.sentence_score(candidate, [reference]).score


@dataclass(frozen=True)
class Similarity:
    bertscore: Checkpoint | None
    layer: int
    bleurt: Checkpoint | None

    @classmethod
    def locate(cls, bertscore: str | None, bleurt: str | None) -> "Similarity":
        """Find the models. A default one that cannot be had is left out with a warning; a named one is an error."""
        name, _, layer = (bertscore or DEFAULT_BERTSCORE).rpartition(":")
        if bertscore == LEAVE_OUT:
            name, layer = LEAVE_OUT, "0"
        elif not (name and layer.isdecimal() and int(layer)):
            raise InputError(f"--bertscore-model takes MODEL:LAYER, such as {DEFAULT_BERTSCORE}, or {LEAVE_OUT}.")
        return cls(
            _locate("bertscore", name, required=bool(bertscore)),
            int(layer),
            _locate("bleurt", bleurt or DEFAULT_BLEURT, required=bool(bleurt)),
        )

    @property
    def identities(self) -> dict[str, str]:
        """The learnt metrics in use, by column."""
        found = {}
        if self.bertscore:
            found["bertscore"] = f"{self.bertscore.identity}:{self.layer}"
        if self.bleurt:
            found["bleurt"] = self.bleurt.identity
        return found

    def load(self, device: "torch.device") -> dict[str, Metric]:
        from ..judging.similarity import BertScore, Bleurt

        metrics: dict[str, Metric] = {"bleu": lambda pairs: [sentence_bleu(*pair) for pair in pairs]}
        if self.bertscore:
            metrics["bertscore"] = BertScore(self.bertscore, self.layer, device).score
        if self.bleurt:
            metrics["bleurt"] = Bleurt(self.bleurt, device).score
        return metrics


def _locate(metric: str, name: str, *, required: bool) -> Checkpoint | None:
    if name == LEAVE_OUT:
        return None
    try:
        return locate_checkpoint(name)
    except NligenError as error:
        if required:
            raise
        logger.warning("%s is left out. %s Or name another with --%s-model.", METRICS[metric], error, metric)
        return None
