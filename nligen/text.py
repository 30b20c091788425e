"""Word-level comparisons of a premise with its hypothesis, shared by checks, training and evaluation. English only."""

import difflib
import functools
import re
from collections import Counter

NEGATION_WORDS = ("no", "not", "never", "none", "nobody", "nothing", "neither", "nor", "cannot", "without", "unable")
_NEGATION = re.compile(rf"\b(?:{'|'.join(NEGATION_WORDS)}|fail(?:s|ed)? to)\b|n['’]t\b", re.IGNORECASE)
_WORD = re.compile(r"\w+")
_STEM_LENGTH = 5  # a crude stemmer: "reduces" and "reduction" meet at "reduc"


def words(text: str) -> list[str]:
    return _WORD.findall(text.lower())


@functools.cache
def _stop_words() -> frozenset[str]:
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS  # a second to import, so only when needed

    return frozenset(ENGLISH_STOP_WORDS)


def _stems(text: str) -> list[str]:
    stop_words = _stop_words()
    return [word[:_STEM_LENGTH] for word in words(text) if word not in stop_words]


def content_stems(text: str) -> set[str]:
    return set(_stems(text))


def echoes(premise: str, hypothesis: str) -> bool:
    """Whether the premise repeats a content word, and has it more often than the hypothesis does."""
    given = Counter(_stems(hypothesis))
    return any(count > max(given[stem], 1) for stem, count in Counter(_stems(premise)).items())


def dangles(premise: str, hypothesis: str) -> bool:
    """Whether the premise ends in a stop word that the hypothesis does not end in. "Falls down" counts too."""
    last = words(premise)[-1:]
    return last != words(hypothesis)[-1:] and _stop_words().issuperset(last)


def shared_content(premise: str, hypothesis: str) -> float:
    """The share of the hypothesis's content words that the premise has too; 1 where it has none."""
    wanted = content_stems(hypothesis)
    return len(wanted & content_stems(premise)) / len(wanted) if wanted else 1.0


def covers(premise: str, hypothesis: str) -> bool:
    """Whether the premise has every content word of the hypothesis."""
    return shared_content(premise, hypothesis) == 1


def word_edits(premise: str, hypothesis: str) -> list[tuple[int, int]]:
    """For each stretch that differs: the index of its first hypothesis word, and how many words it changes."""
    matcher = difflib.SequenceMatcher(a=words(hypothesis), b=words(premise))
    return [
        (start, max(stop - start, new_stop - new_start))
        for kind, start, stop, new_start, new_stop in matcher.get_opcodes()
        if kind != "equal"
    ]


def words_changed(premise: str, hypothesis: str) -> int:
    return sum(size for _, size in word_edits(premise, hypothesis))


def is_near_copy(premise: str, hypothesis: str) -> bool:
    return words_changed(premise, hypothesis) <= 1


def quotes(premise: str, hypothesis: str) -> bool:
    """Whether the premise holds the whole hypothesis, word for word."""
    whole, part = words(premise), words(hypothesis)
    return any(whole[start : start + len(part)] == part for start in range(len(whole) - len(part) + 1))


def adds_negation(premise: str, hypothesis: str) -> bool:
    return len(_NEGATION.findall(premise)) > len(_NEGATION.findall(hypothesis))
