"""How good a set of premises is. A copy entails and "not" contradicts, so label accuracy is only one of the figures."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from ..judging.checks import is_copy, is_on_topic
from ..labels import CONTRADICTION, ENTAILMENT, LABELS
from ..text import adds_negation, is_near_copy, quotes, words
from .intervals import percent, proportion_interval
from .pairs import Pair
from .probes import reference_premise_only

MAX_EXTRA_LOSS = 1.0  # how much more surprising than its hypothesis a fluent premise may be, in nats a token


@dataclass(frozen=True, kw_only=True)
class Quality:
    """The figures of one model or control, in percent. None stands for one that these rows cannot give."""

    name: str
    signature: str
    rows: int
    label_accuracy: float
    label_accuracy_interval: tuple[float, float]
    label_accuracy_by_label: dict[str, float | None]
    confusion: dict[str, dict[str, int]]  # the label asked for, then the judge's verdict: rows
    unjudged: int  # rows with no premise, or too long for the judge: they count as wrong
    usable: float  # right, new, on topic and fluent
    usable_interval: tuple[float, float]
    usable_by_label: dict[str, float | None]
    new: float | None
    on_topic: float | None
    fluent: float | None
    distinct: float
    entailments_quoting: float | None
    entailments_near_copy: float | None
    contradictions_negating: float | None
    premise_only: float | None
    bleu_rs: float | None = None
    bleu_ss: float | None = None
    overused_words: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Evaluation(Quality):
    """The first model's figures, with those of every model and of the controls."""

    models: list[Quality]
    controls: list[Quality]  # `real` and `random`, where the test set has premises


def measure_quality(
    name: str, signature: str, pairs: Sequence[Pair], verdicts: Sequence[str | None], losses: Mapping[str, float]
) -> Quality:
    """The figures for `pairs`, given the judge's verdict on each and a language model's loss on each sentence."""
    right = [verdict == pair.label for pair, verdict in zip(pairs, verdicts, strict=True)]
    new = [not is_copy(pair.premise, pair.hypothesis) for pair in pairs]
    on_topic = [is_on_topic(pair.premise, pair.hypothesis) for pair in pairs]
    fluent = [_is_fluent(pair, losses) for pair in pairs]
    usable = list(map(all, zip(right, new, on_topic, fluent, strict=True)))
    places = {label: [index for index, pair in enumerate(pairs) if pair.label == label] for label in LABELS}
    texts = [(pair.premise, pair.hypothesis) for pair in pairs]
    accuracy, usable_share = (proportion_interval(sum(flags), len(pairs)) for flags in (right, usable))
    return Quality(
        name=name,
        signature=signature,
        rows=len(pairs),
        label_accuracy=round(accuracy.value, 1),
        label_accuracy_interval=(round(accuracy.low, 1), round(accuracy.high, 1)),
        label_accuracy_by_label={label: percent(right[index] for index in places[label]) for label in LABELS},
        confusion={
            label: {said: sum(verdicts[index] == said for index in places[label]) for said in LABELS}
            for label in LABELS
        },
        unjudged=verdicts.count(None),
        usable=round(usable_share.value, 1),
        usable_interval=(round(usable_share.low, 1), round(usable_share.high, 1)),
        usable_by_label={label: percent(usable[index] for index in places[label]) for label in LABELS},
        new=percent(new),
        on_topic=percent(on_topic),
        fluent=percent(fluent),
        distinct=round(100 * len(set(texts)) / len(texts), 1),
        entailments_quoting=percent(quotes(*texts[index]) for index in places[ENTAILMENT]),
        entailments_near_copy=percent(is_near_copy(*texts[index]) for index in places[ENTAILMENT]),
        contradictions_negating=percent(adds_negation(*texts[index]) for index in places[CONTRADICTION]),
        premise_only=reference_premise_only(pairs),
    )


def _is_fluent(pair: Pair, losses: Mapping[str, float]) -> bool:
    if not pair.premise or (_loops(pair.premise) and not _loops(pair.hypothesis)):
        return False
    return losses[pair.premise] <= losses[pair.hypothesis] + MAX_EXTRA_LOSS


def _loops(text: str) -> bool:
    """Whether four words in a row come twice. Narrower than the `repetition` check, which is free to grow stricter."""
    found = words(text)
    runs = [" ".join(found[start : start + 4]) for start in range(len(found) - 3)]
    return len(set(runs)) < len(runs)
