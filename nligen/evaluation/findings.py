"""What an audit finds, and the plain warnings that follow from it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field

from ..labels import CONTRADICTION, ENTAILMENT, LABELS, NOT_ENTAILMENT
from ..rows import GENERATED
from .profile import Profile, TiedWord

# docs/audit.md lists these thresholds.
_MAX_LABEL_RATIO = 2
_MAX_POINTS_OVER_CHANCE = 10
_MAX_Z = 5
_MAX_POINTS_OVER_EXPECTED = 25
_MAX_LENGTH_RATIO = 1.5
_MAX_HABIT_PERCENT = 30
_MIN_ROWS = 30  # for a warning about a mean or a share


@dataclass(frozen=True)
class Overlap:
    """How many rows have their pair, their premise or their hypothesis in a held-out set."""

    pairs: int
    premises: int
    hypotheses: int


@dataclass(frozen=True)
class Audit(Profile):
    """The profile of a sample of the rows, and counts over all of them."""

    rows: int
    labels: dict[str, int]
    origins: dict[str, int]
    distinct_premises: int
    distinct_hypotheses: int
    duplicates: int  # rows that repeat an earlier row's pair
    conflicts: int  # pairs that have labels which cannot both hold
    conflict_rows: list[int]  # the first few rows of those
    excluded: dict[str, Overlap]
    by_origin: dict[str, Profile]  # empty unless there are both original and generated rows
    skipped: dict[str, int] = field(default_factory=dict)  # rows that could not be read as labelled pairs, by reason
    warnings: list[str] = field(default_factory=list)


def warnings_about(audit: Audit) -> list[str]:
    warnings = [*_count_warnings(audit), *_shortcut_warnings(audit)]
    if audit.chance is None and len(audit.labels) > 1:
        warnings.append("There are too few rows to test whether one sentence alone gives the label away.")
    # Original rows can dilute a generator's habits until the whole set looks clean.
    generated = audit.by_origin.get(GENERATED)
    prefix = "Among the generated rows, " if generated else ""
    return warnings + [prefix + habit for habit in _habit_warnings(generated or audit)]


def _count_warnings(audit: Audit) -> Iterator[str]:
    expected = (ENTAILMENT,) if NOT_ENTAILMENT in audit.labels else LABELS
    if missing := [label for label in expected if label not in audit.labels]:
        yield f"No row is labelled {' or '.join(missing)}."
    if audit.labels:
        by_size = sorted((count, label) for label, count in audit.labels.items())
        (few, rarest), (many, commonest) = by_size[0], by_size[-1]
        if many > _MAX_LABEL_RATIO * few:
            yield f"The labels are unbalanced: {commonest} {many:,}, {rarest} {few:,}."
    if audit.duplicates:
        yield f"Rows that repeat an earlier pair: {audit.duplicates:,}."
    if audit.conflicts:
        rows = ", ".join(map(str, audit.conflict_rows))
        yield f"Pairs with conflicting labels: {audit.conflicts:,}. See rows {rows}."
    for name, overlap in audit.excluded.items():
        if overlap.pairs:
            yield f"Rows whose pair is also in {name}: {overlap.pairs:,}. Remove them before testing on it."
        elif overlap.premises or overlap.hypotheses:
            yield f"Rows with a sentence from {name}: {overlap.premises:,} premises, {overlap.hypotheses:,} hypotheses."


def _shortcut_warnings(part: Profile) -> Iterator[str]:
    if part.chance is not None:
        # Three standard errors, so that a small set is not blamed for luck.
        margin = max(_MAX_POINTS_OVER_CHANCE, 3 * math.sqrt(part.chance * (100 - part.chance) / part.sampled))
        for side, accuracy in (("hypothesis", part.hypothesis_only), ("premise", part.premise_only)):
            if accuracy is not None and accuracy > part.chance + margin:
                yield f"The {side} alone gives the label away: {accuracy:.0f}% right; chance is {part.chance:.0f}%."
    for label, tied in part.tied_words.items():
        if word := next(filter(_gives_away, tied), None):
            yield (
                f'"{word.text}" in the {word.side} points to {label}: '
                f"{word.share:.0f}% of the {word.sentences:,} sentences with it, but {word.expected:.0f}% of all."
            )
    shapes = {label: shape for label, shape in part.by_label.items() if shape.rows >= _MIN_ROWS}
    for side in ("premise", "hypothesis") if shapes else ():
        lengths = sorted((getattr(shape, f"{side}_words"), label) for label, shape in shapes.items())
        (short, short_label), (long, long_label) = lengths[0], lengths[-1]
        if long > _MAX_LENGTH_RATIO * short:
            yield f"The {side}'s length is a cue: {long:.0f} words for {long_label}, {short:.0f} for {short_label}."


def _gives_away(word: TiedWord) -> bool:
    return word.z >= _MAX_Z and word.share >= word.expected + _MAX_POINTS_OVER_EXPECTED


def _habit_warnings(part: Profile) -> Iterator[str]:
    """Each begins with a number, so that it can also follow a prefix."""
    habits = (
        (ENTAILMENT, "quoting", "quote the hypothesis word for word"),
        (ENTAILMENT, "near_copies", "differ from the hypothesis by one word at most"),
        (CONTRADICTION, "premise_negating", "add a negation"),
    )
    for label, figure, habit in habits:
        shape = part.by_label.get(label)
        if shape and shape.rows >= _MIN_ROWS and getattr(shape, figure) > _MAX_HABIT_PERCENT:
            yield f"{getattr(shape, figure):.0f}% of {label} premises {habit}."
    for word, share in part.added_words.items():
        if part.sampled >= _MIN_ROWS and share > _MAX_HABIT_PERCENT:
            yield f'{share:.0f}% of premises add the word "{word}".'
