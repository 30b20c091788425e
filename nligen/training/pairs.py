"""Choosing the pairs to train on. The model imitates them, so this is where its habits are set."""

import itertools
import math
import random
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from .. import text
from ..labels import CONTRADICTION, ENTAILMENT, LABELS, NEUTRAL
from ..models.traits import Traits, traits_of
from ..progress import OnProgress, Progress, ignore_progress
from .recipe import PairChoice
from .verdicts import Verdicts

_JUDGED_AT_ONCE = 512


class Pair(NamedTuple):
    premise: str
    hypothesis: str
    label: str


class Example(NamedTuple):
    premise: str
    hypothesis: str
    label: str
    traits: Traits


class Candidate(NamedTuple):
    premise: str
    hypothesis: str
    labels: tuple[str, ...]  # those it may have; a judge decides where there are several
    traits: Traits


def choose_pairs(
    files: Sequence[Sequence[Pair]],
    choice: PairChoice,
    verdicts: Verdicts | None = None,
    on_progress: OnProgress = ignore_progress,
    deadline: float = math.inf,
) -> list[Example]:
    """Take pairs from the files in turn, closest first, until the quotas are full. Judges no more than it needs."""
    queues = [_candidates(pairs, choice) for pairs in files]
    in_turn = (candidate for turn in itertools.zip_longest(*queues) for candidate in turn if candidate)
    quotas = _Quotas(choice)
    wanted = (one for one in in_turn if any(quotas.has_room(label, one.traits) for label in one.labels))
    chosen: dict[tuple[str, str], Example] = {}
    while chunk := list(itertools.islice(wanted, _JUDGED_AT_ONCE)):
        texts = [(one.premise, one.hypothesis) for one in chunk]
        labels = verdicts.confident_labels(texts, choice.min_prob) if verdicts else [one.labels[0] for one in chunk]
        for one, key, label in zip(chunk, texts, labels, strict=True):
            if label and label in one.labels and key not in chosen and quotas.has_room(label, one.traits):
                quotas.count(label, one.traits)
                chosen[key] = Example(*key, label, one.traits)
        on_progress(Progress("Choosing pairs", len(chosen)))
        if verdicts and time.monotonic() > deadline:
            break
    return list(chosen.values())


def _candidates(pairs: Iterable[Pair], choice: PairChoice) -> list[Candidate]:
    ranked = []
    jitter = random.Random(0)
    for premise, hypothesis, labels in _directions(pairs, choice):
        if not (fits_choice(premise, choice) and fits_choice(hypothesis, choice)):
            continue
        if text.shared_content(premise, hypothesis) < choice.min_shared_content:
            continue
        premise_words, hypothesis_words = len(text.words(premise)), len(text.words(hypothesis))
        if premise_words < choice.min_length_ratio * hypothesis_words:
            continue
        traits = traits_of(premise, hypothesis)
        changed = text.words_changed(premise, hypothesis) / max(premise_words, hypothesis_words)
        if traits.style == "rich":
            ranked.append((jitter.random(), Candidate(premise, hypothesis, labels, traits)))
        elif 0 < changed <= choice.max_changed:
            ranked.append((changed, Candidate(premise, hypothesis, labels, traits)))
    return [candidate for _, candidate in sorted(ranked)]


def _directions(pairs: Iterable[Pair], choice: PairChoice) -> Iterator[tuple[str, str, tuple[str, ...]]]:
    for premise, hypothesis, label in pairs:
        yield premise, hypothesis, LABELS if choice.relabel and choice.judge else (label,)
        if choice.both_ways and label == CONTRADICTION:
            yield hypothesis, premise, (CONTRADICTION,)
        elif choice.both_ways and choice.judge:
            yield hypothesis, premise, (ENTAILMENT, NEUTRAL)


def fits_choice(sentence: str, choice: PairChoice) -> bool:
    if not choice.min_words <= len(text.words(sentence)) <= choice.max_words:
        return False
    return not choice.whole_sentences or (sentence[0].isupper() and sentence.rstrip("\"'”)").endswith("."))


class _Quotas:
    """Room for each (label, style), and within it for each shortcut."""

    def __init__(self, choice: PairChoice) -> None:
        self._choice = choice
        self._counts: Counter[tuple[str, str, str]] = Counter()

    def has_room(self, label: str, traits: Traits) -> bool:
        taken = self._counts[label, traits.style, "all"]
        if taken >= self._choice.per_label.get(traits.style, math.inf):
            return False
        # A shortcut's share is held at every point, so it also holds where the pairs run out early.
        shares = self._shortcuts(label, traits).items()
        return all(self._counts[label, traits.style, name] < share * (taken + 1) for name, share in shares)

    def count(self, label: str, traits: Traits) -> None:
        self._counts.update((label, traits.style, name) for name in ("all", *self._shortcuts(label, traits)))

    def _shortcuts(self, label: str, traits: Traits) -> dict[str, float]:
        choice = self._choice
        found = {
            "negating": (traits.negates, choice.max_negating),
            "quoting": (traits.quotes, choice.max_quoting),
            "near_copy": (label == ENTAILMENT and traits.changed == 0, choice.max_near_copies),
        }
        return {name: share for name, (present, share) in found.items() if present}
