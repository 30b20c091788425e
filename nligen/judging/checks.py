"""Cheap checks that reject a pair before a judge sees it, each with a named reason. Imports no torch."""

import itertools
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable

from ..errors import unknown_choice
from ..labels import CONTRADICTION, NEUTRAL
from ..text import shared_content, words

EMPTY = "empty"
TOO_LONG = "too_long"
UNFINISHED = "unfinished"
COPY = "copy"
REPETITION = "repetition"
OFF_TOPIC = "off_topic"
DUPLICATE = "duplicate"
REASONS = (EMPTY, TOO_LONG, UNFINISHED, COPY, REPETITION, OFF_TOPIC, DUPLICATE)  # in the order they are tried

MAX_CHARACTERS = 5000  # a pair; about twice what a 512-token judge reads
MIN_SHARED_CONTENT = 1 / 3
_LOOP_WORDS = 4
_STUTTER_WORDS = 3
_ARTICLES = ("a", "an", "the")

_MINUS = re.compile(r"(?<![\w)%-])[-–](?=[$€£¥]?\.?\d)")  # "-5", but not the hyphen of "3-5" or "COVID-19"
_TOKEN = re.compile(
    r"""
      (?: (?<![\w.]) \. )? \d+ (?: [.,:/] \d+ )*   # a number with its separators: 2.5, .5, 1,000, 10:30, 1/2
    | [^\W\d_]+                                   # letters
    | != | \S                                     # any other mark
    """,
    re.VERBOSE,
)
_MEANINGFUL_PUNCTUATION = "%‰#&@*"


def duplicate_key(text: str) -> str:
    """Equal for texts that differ only in case, spacing and punctuation. Signs, symbols and decimal marks count."""
    return " ".join(_tokens(text))


def failed_check(
    premise: str, hypothesis: str, label: str | None, *, finished: bool = True, allow: Collection[str] = ()
) -> str | None:
    """The first reason to reject the pair, if any. `duplicate` is left to the caller, who knows the other rows."""
    if EMPTY not in allow and not (_says_something(premise) and _says_something(hypothesis)):
        return EMPTY
    if TOO_LONG not in allow and len(premise) + len(hypothesis) > MAX_CHARACTERS:
        return TOO_LONG
    if UNFINISHED not in allow and not finished:
        return UNFINISHED
    if COPY not in allow and is_copy(premise, hypothesis):
        return COPY
    if REPETITION not in allow and repeats_itself(premise) and not repeats_itself(hypothesis):
        return REPETITION
    # An entailment has to earn its label from the judge, but judges call any two unrelated sentences one of these.
    if OFF_TOPIC not in allow and label in (NEUTRAL, CONTRADICTION) and not is_on_topic(premise, hypothesis):
        return OFF_TOPIC
    return None


def parse_allow(names: Iterable[str]) -> frozenset[str]:
    """The reasons that `--allow` names; `off-topic` is `off_topic`."""
    reasons = frozenset(name.strip().lower().replace("-", "_") for name in names)
    for reason in sorted(reasons):
        if reason not in REASONS:
            raise unknown_choice("check for --allow", reason, REASONS)
    return reasons


def is_copy(premise: str, hypothesis: str) -> bool:
    """Whether the two differ only as duplicates do, or in their articles."""
    first, second = ([token for token in _tokens(text) if token not in _ARTICLES] for text in (premise, hypothesis))
    return first == second


def is_on_topic(premise: str, hypothesis: str) -> bool:
    return shared_content(premise, hypothesis) >= MIN_SHARED_CONTENT


def repeats_itself(text: str) -> bool:
    """Whether a run of four words comes twice, or one word three times in a row."""
    sequence = words(text)
    runs = Counter(tuple(sequence[start : start + _LOOP_WORDS]) for start in range(len(sequence) - _LOOP_WORDS + 1))
    if any(count > 1 for count in runs.values()):
        return True
    return any(word.isalpha() and len(list(run)) >= _STUTTER_WORDS for word, run in itertools.groupby(sequence))


def _says_something(text: str) -> bool:
    return any(character.isalnum() for character in text)


def _tokens(text: str) -> list[str]:
    # NFC, since NFKC would make "10²" into "102".
    plain = _MINUS.sub("−", unicodedata.normalize("NFC", text).casefold())
    return [token for token in _TOKEN.findall(plain) if len(token) > 1 or _is_meaningful(token)]


def _is_meaningful(character: str) -> bool:
    """Letters, their combining marks, digits and symbols (+, <, $, °). A backtick is only a kind of quote."""
    return (unicodedata.category(character)[0] in "LMNS" and character != "`") or character in _MEANINGFUL_PUNCTUATION
