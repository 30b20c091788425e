"""An NLI classifier that has shown it knows which of its outputs is which label."""

import itertools
import logging
import re
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from ..devices import uses_bf16
from ..errors import InputError, NligenError
from ..labels import CONTRADICTION, ENTAILMENT, LABELS, NEUTRAL
from .catalog import judge_identity, locate_judge
from .encoder import Encoder, Inputs
from .mutual import Scores

__all__ = ["PROBE", "Judge", "judge_identity"]

logger = logging.getLogger(__name__)

# (premise, hypothesis, label). A judge may miss one; a wrong label order misses at least four.
PROBE = (
    ("A girl is eating a red apple.", "A girl is eating fruit.", ENTAILMENT),
    ("Two men are playing chess.", "People are playing a game.", ENTAILMENT),
    ("A woman is reading.", "A woman is reading a letter from her brother.", NEUTRAL),
    ("A boy is running.", "A boy is running because he is late.", NEUTRAL),
    ("The shop is open.", "The shop is closed.", CONTRADICTION),
    ("A dog is swimming.", "No animal is swimming.", CONTRADICTION),
)
_BF16_TOLERANCE = 0.02
_SPELLINGS = {
    ENTAILMENT: ("e", "entailment", "entails", "entailed", "entail"),
    NEUTRAL: ("n", "neutral"),
    CONTRADICTION: ("c", "contradiction", "contradicts", "contradictory", "contradict"),
}


class Judge:
    def __init__(self, encoder: Encoder, identity: str, order: Sequence[str]) -> None:
        self.encoder = encoder
        self.identity = identity
        self.bf16 = False
        self.columns = [order.index(label) for label in LABELS]  # the output for each label

    @classmethod
    def load(cls, name: str, device: torch.device, labels: str | None = None) -> "Judge":
        """Load a named judge, a hub name or a folder. `labels` names its outputs in order, such as "c,n,e"."""
        given = None if labels is None else _label_order(labels.split(","))
        if labels is not None and given is None:
            raise InputError(
                f"--judge-labels takes each label once, in the judge's order, as in {','.join(LABELS)}; got {labels!r}."
            )
        checkpoint = locate_judge(name)
        encoder = Encoder(checkpoint.folder, name, device)
        names = [str(label) for _, label in sorted(encoder.config.id2label.items())]
        if len(names) != len(LABELS):
            outputs = "one output" if len(names) == 1 else f"{len(names)} outputs"
            raise InputError(f"{name} has {outputs}, and a judge needs three. Give --judge a three-way NLI model.")
        order = given or _label_order(names)
        judge = cls(encoder, checkpoint.identity, order or LABELS)
        exact = judge._probe()
        fitting = judge._order_shown_by(exact)
        if fitting is None:
            raise InputError(
                f"{name} gets obvious NLI pairs wrong in any label order. Give --judge a trained NLI model."
            )
        if order != fitting:
            claim = "--judge-labels says" if given else "Its config names them"
            raise InputError(
                f"The outputs of {name} act as {', '.join(fitting)} on obvious pairs. "
                f"{claim} {', '.join(given or names)}. To use it, give --judge-labels {','.join(fitting)}."
            )
        if uses_bf16(device):
            judge.try_bf16()
        return judge

    def score(self, pairs: Sequence[tuple[str, str]]) -> list[Scores | None]:
        """Probabilities for each (premise, hypothesis), in the order of LABELS; None where a pair is too long."""
        return self.score_with(self.encoder.model, pairs)

    def score_with(self, model: nn.Module, pairs: Sequence[tuple[str, str]]) -> list[Scores | None]:
        """The same from another form of this judge's model."""
        distinct = list(dict.fromkeys(pairs))
        scores = dict(zip(distinct, self._run(model, distinct), strict=True))
        return [scores[pair] for pair in pairs]

    def try_bf16(self) -> None:
        """Switch matrix products to bf16, unless that moves the probe's scores."""
        exact = self._probe()
        self.bf16 = True
        try:
            self.bf16 = bool((self._probe() - exact).abs().max() <= _BF16_TOLERANCE)
        except (NligenError, RuntimeError):  # an overflow, or an operation with no bf16 kernel
            self.bf16 = False
        if not self.bf16:
            logger.info("%s is not accurate in bf16, so it runs in fp32.", self.identity)

    def _run(self, model: nn.Module, pairs: Sequence[tuple[str, str]]) -> list[Scores | None]:
        def read(inputs: Inputs) -> list[Tensor]:
            with torch.autocast(self.encoder.device.type, torch.bfloat16, enabled=self.bf16):
                return list(model(**inputs))

        rows = self.encoder.run(pairs, read)
        fitting = [row for row in rows if row is not None]
        if not fitting:
            return [None] * len(pairs)
        logits = torch.stack(fitting).float().cpu()  # (pairs, 3); the only wait for a GPU
        if not logits.isfinite().all():
            raise NligenError(
                f"The judge {self.identity} gave a score that is not a number. Try --device cpu or another --judge."
            )
        scores = ((e, n, c) for e, n, c in logits.softmax(-1)[:, self.columns].tolist())
        return [None if row is None else next(scores) for row in rows]

    def _probe(self) -> Tensor:
        scores = self.score([(premise, hypothesis) for premise, hypothesis, _ in PROBE])
        if None in scores:
            raise InputError(f"{self.identity} reads only {self.encoder.window} tokens. Give another --judge.")
        return torch.tensor(scores)  # (pairs, 3)

    def _order_shown_by(self, scores: Tensor) -> tuple[str, ...] | None:
        """The order of the model's outputs under which it passes the probe. At most one can."""
        outputs = [self.columns[best] for best in scores.argmax(-1).tolist()]
        for order in itertools.permutations(LABELS):
            if sum(order[output] != label for output, (*_, label) in zip(outputs, PROBE, strict=True)) <= 1:
                return order
        return None


def _label_order(names: Sequence[str]) -> tuple[str, ...] | None:
    """The labels that `names` spell, if they are the three, each once."""
    plain = [re.sub(r"\W", "", name.lower()) for name in names]
    order = tuple(label for name in plain for label, spellings in _SPELLINGS.items() if name in spellings)
    return order if len(names) == len(LABELS) and sorted(order) == sorted(LABELS) else None
