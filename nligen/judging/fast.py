"""`--fast`: a judge that scores in int8, and scores again exactly the pairs whose verdict rounding could change."""

import math
from collections.abc import Collection, Sequence

import torch

from ..errors import NligenError
from ..kernels import has_int8_kernel, has_packed_kernel
from .classifier import LeanClassifier
from .int8 import int8_twin
from .judge import Judge
from .mutual import Scores
from .trial_pairs import FITTING, TRYING

INT8_MARK = "+int8"  # after the judge's name in a row, so that no later job takes the row's scores for exact ones

# In log-odds. The error is the root mean square, over the trial pairs, of the most that two labels' odds moved.
_MAX_ERROR = 0.5
_ERRORS_IN_MARGIN = 2
_MIN_MARGIN = 0.2


class Int8Refused(NligenError):
    """This judge has to run exactly here. The message is the reason, as a clause."""


class FastJudge:
    def __init__(self, exact: Judge) -> None:
        """Fit the int8 model and try it against the exact one. Nothing is timed, so the outcome is repeatable."""
        model = exact.encoder.model
        if exact.encoder.device.type != "cpu" or not (has_int8_kernel() and has_packed_kernel()):
            raise Int8Refused("int8 needs an x86 CPU as the device")
        if not isinstance(model, LeanClassifier):
            raise Int8Refused(f"there is no int8 form of a {exact.encoder.config.model_type} model")
        self.exact = exact
        self.identity = exact.identity + INT8_MARK
        try:
            self._twin = int8_twin(model, lambda: exact.score(FITTING))
            error = _typical_error(exact.score_with(self._twin, TRYING), exact.score(TRYING))
        except (NligenError, RuntimeError) as failure:
            raise Int8Refused("it failed to run in int8 on this machine") from failure
        if not error <= _MAX_ERROR:
            raise Int8Refused(f"int8 moved its log-odds by {error:.2f} on trial pairs, and the limit is {_MAX_ERROR}")
        self.margin = max(_ERRORS_IN_MARGIN * error, _MIN_MARGIN)

    def score(self, pairs: Sequence[tuple[str, str]], thresholds: Collection[float] = ()) -> list[Scores | None]:
        """As `Judge.score`. Exact where the top label is a close call, or a probability is near a threshold."""
        rough = self.exact.score_with(self._twin, pairs)
        lines = [_log_odds(threshold) for threshold in thresholds if 0 < threshold < 1]
        close = [pair for pair, scores in zip(pairs, rough, strict=True) if scores and self._is_close(scores, lines)]
        again = dict(zip(close, self.exact.score(close), strict=True))
        return [again.get(pair, scores) for pair, scores in zip(pairs, rough, strict=True)]

    def _is_close(self, scores: Scores, lines: Sequence[float]) -> bool:
        _, second, first = sorted(scores)
        return first < second * math.exp(self.margin) or any(
            abs(_log_odds(score) - line) < self.margin for score in scores for line in lines
        )


def _log_odds(probability: float) -> float:
    bounded = min(max(probability, 1e-7), 1 - 1e-7)
    return math.log(bounded / (1 - bounded))


def _typical_error(rough: Sequence[Scores | None], exact: Sequence[Scores | None]) -> float:
    both = torch.tensor([pair for pair in zip(rough, exact, strict=True) if None not in pair]).view(-1, 2, 3)
    moves = both.clamp(min=1e-30).log().diff(dim=1)  # (pairs, 1, labels)
    return float((moves.amax(-1) - moves.amin(-1)).square().mean().sqrt())
