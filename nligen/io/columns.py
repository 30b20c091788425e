"""Which column is the hypothesis, the premise, the label and the id."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from ..errors import InputError

# Usual names as `plain_name` spells them, in ranks. The first rank with a match decides; two in it are an error.
_HYPOTHESIS = (
    ("hypothesis", "hypotheses"),
    ("sentence2", "sentenceb", "sent2", "text2", "textb", "2string", "string2", "question2", "s2"),
    ("claim", "claims", "statement", "statements", "sentence", "sentences", "text"),
)
_PREMISE = (
    ("premise", "premises"),
    ("sentence1", "sentencea", "sent1", "text1", "texta", "1string", "string1", "question1", "s1"),
)
_MAYBE_PREMISE = ("context", "evidence", "text")  # only in a file of pairs; elsewhere they are the user's own columns
_LABEL = (("goldlabel",), ("label", "labels"), ("gold", "entailmentlabel", "entailmentjudgment", "nlilabel"))
_ID = ("id", "uid", "pairid", "guid", "idx")
_KNOWN = frozenset(name for rank in (*_HYPOTHESIS, *_PREMISE, *_LABEL, _ID) for name in rank)

# The column in which a person marks the rows of `export --as review`.
REVIEW_COLUMN = "reviewed_label"
REVIEW_KEEP = "ok"
REVIEW_DROP = "drop"

GIVE_PAIRS = "Give a file of pairs; `nligen generate` writes one."
_NAMES_SHOWN = 20


@dataclass(frozen=True)
class ReadOptions:
    """How to read an input, where that cannot be told from it. A column is a name, or a number from 1."""

    column: str | None = None
    premise_column: str | None = None
    label_column: str | None = None
    label_map: str | None = None
    encoding: str | None = None


def plain_name(name: str) -> str:
    """A name without its case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", name.casefold())


def is_known_name(name: str) -> bool:
    return plain_name(name) in _KNOWN


def names_sentences(name: str) -> bool:
    return any(plain_name(name) in rank for rank in (*_HYPOTHESIS, *_PREMISE, _MAYBE_PREMISE))


def names_hypothesis(name: str, options: ReadOptions) -> bool:
    """Whether a header cell shows that its row is the header."""
    plain = plain_name(name)
    if options.column and not options.column.isdecimal() and plain and plain == plain_name(options.column):
        return True
    return any(plain in rank for rank in _HYPOTHESIS)


def find_columns(
    source: str, names: Sequence[str], options: ReadOptions, *, pairs: bool, labels: bool
) -> dict[str, str]:
    """The column for each role that the input has: hypothesis, premise, label, id and review."""
    flags = {"hypothesis": "--column", "premise": "--premise-column", "label": "--label-column"}
    given = {"hypothesis": options.column, "premise": options.premise_column, "label": options.label_column}
    listing = ", ".join(repr(name[:40]) for name in names[:_NAMES_SHOWN]) + (", ..." * (len(names) > _NAMES_SHOWN))
    found: dict[str, str] = {}

    for role, wanted in given.items():
        if wanted is None:
            continue
        name = _named(str(wanted), names)
        if name is None:
            raise InputError(f"{source} has no column {wanted!r}. Give {flags[role]} one of: {listing}.")
        if name in found.values():
            raise InputError(f"The column {name!r} is given twice. Give {flags[role]} another of: {listing}.")
        found[role] = name

    def look_for(role: str, ranks: Sequence[Collection[str]], *, required: bool) -> None:
        if role in found:
            return
        free = [name for name in names if name not in found.values()]
        # A repeated header, which `header` renames to "name (2)", is as good a match as the first.
        ranked = ([name for name in free if plain_name(re.sub(r" \(\d+\)$", "", name)) in rank] for rank in ranks)
        matches = next(filter(None, ranked), free if role == "hypothesis" and len(names) == 1 else [])
        if len(matches) == 1:
            found[role] = matches[0]
        elif required or matches:
            problem = f"{' and '.join(map(repr, matches))} could each be" if matches else "no column is named as"
            raise InputError(
                f"In {source}, {problem} the {role}. Give {flags[role]} the name or number of one of: {listing}."
            )

    if {*flags, "origin"} <= set(names):  # nligen's own rows, beside which a user's gold_label may have travelled
        found |= {role: role for role in flags if role not in found and role not in found.values()}
    look_for("hypothesis", _HYPOTHESIS, required=True)
    if pairs and len(names) == 1:
        raise InputError(f"{source} has only one column, so no premises. {GIVE_PAIRS}")
    premise_names = (*_PREMISE, *((name,) for name in _MAYBE_PREMISE))
    if pairs:  # before the label, whose absence would be the lesser fault
        look_for("premise", premise_names, required=True)
    look_for("label", _LABEL, required=labels)
    look_for("premise", premise_names if "label" in found else _PREMISE, required=False)
    free = {plain_name(name): name for name in reversed(names) if name not in found.values()}
    if identifier := next((free[name] for name in _ID if name in free), None):
        found["id"] = identifier
    if "label" in found and plain_name(REVIEW_COLUMN) in free:
        found["review"] = free[plain_name(REVIEW_COLUMN)]
    return found


def _named(wanted: str, names: Sequence[str]) -> str | None:
    if wanted in names:
        return wanted
    if wanted.isdecimal():
        return names[int(wanted) - 1] if 1 <= int(wanted) <= len(names) else None
    alike = [name for name in names if plain_name(name) == plain_name(wanted)]
    return alike[0] if len(alike) == 1 else None
