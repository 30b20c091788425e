"""Labels as files spell them."""

import difflib
import re
from collections.abc import Sequence
from typing import Any

from ..errors import InputError, unknown_choice
from ..labels import CONTRADICTION, ENTAILMENT, LABELS, NEUTRAL, NOT_ENTAILMENT
from .cells import key_text

UNKNOWN = "unknown"

_SPELLINGS = {
    ENTAILMENT: ("e", "entail", "entails", "entailed", "supports", "supported"),
    NEUTRAL: ("n", "not_enough_info", "nei"),
    CONTRADICTION: ("c", "contradict", "contradicts", "contradicted", "contradictory", "refutes", "refuted"),
    NOT_ENTAILMENT: ("non_entailment", "no_entailment", "nonentailment", "not_entailed", "not_entails"),
    None: ("", "-", "-1", "hidden"),  # no label; MultiNLI's test files say "hidden"
}
_ALIASES: dict[str, str | None] = {
    **{label: label for label in (*LABELS, NOT_ENTAILMENT)},
    **{spelling: label for label, spellings in _SPELLINGS.items() for spelling in spellings},
}


def label_key(value: Any) -> str:
    """`Not Entailment` as not_entailment, `Neutral.` as neutral, and `1.0` as 1."""
    text = re.sub(r"(?<=\w)[\s-]+(?=\w)", "_", key_text(value)[:100].casefold())
    text = re.sub(r"(?<=[a-z])\.$", "", text)
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", text)


def is_label_name(value: Any) -> bool:
    return _ALIASES.get(label_key(value)) is not None


class LabelNames:
    """`--label-map` comes first, then the names that the file gives its integers, then the usual spellings."""

    def __init__(self, label_map: str | None, class_names: Sequence[str] = ()) -> None:
        self._labels = _ALIASES | (_parse_map(label_map) if label_map is not None else {})
        self._class_names = {str(index): name for index, name in enumerate(class_names)}
        for index, name in self._class_names.items():
            self._labels.setdefault(index, self._labels.get(label_key(name), UNKNOWN))

    def read(self, value: Any) -> str | None:
        """One of LABELS, NOT_ENTAILMENT, None for a row with no label, or UNKNOWN."""
        if isinstance(value, str) and value in self._labels:
            return self._labels[value]
        return self._labels.get(label_key(value), UNKNOWN)

    def explain(self, value: Any) -> str:
        """The end of a sentence about a value that is UNKNOWN."""
        text = key_text(value)[:40]
        text = self._class_names.get(text, text)
        if label_key(text).isdecimal():
            return (
                f"the number {text}, and nothing says what it stands for. Give --label-map snli "
                "(0 entailment, 1 neutral, 2 contradiction) or your own, such as 1=entailment,0=not_entailment"
            )
        nearest = difflib.get_close_matches(label_key(text), (*LABELS, NOT_ENTAILMENT), n=1, cutoff=0.8)
        advice = f"If it means {nearest[0]}, correct it; or give" if nearest else "Give"
        return (
            f"{text!r}, which is not an NLI label. {advice} --label-map VALUE=LABEL,... "
            f"with {', '.join(LABELS)}, {NOT_ENTAILMENT} or - (no label), or another --label-column"
        )


def _parse_map(text: str) -> dict[str, str | None]:
    entries = list(LABELS) if text.strip().casefold() == "snli" else text.split(",")
    named = ["=" in entry for entry in entries]
    if any(named) != all(named) or (len(entries) == 1 and not named[0]):
        raise InputError(
            f"Cannot read --label-map {text!r}. Give snli, or pairs such as 0=entailment,1=not_entailment, "
            "or the labels of 0, 1, 2 in order."
        )
    mapping: dict[str, str | None] = {}
    for index, entry in enumerate(entries):
        value, _, name = entry.rpartition("=") if named[0] else (str(index), "", entry)
        if not name.strip() or label_key(name) not in _ALIASES:
            raise unknown_choice("label in --label-map", name.strip(), (*LABELS, NOT_ENTAILMENT, "-"))
        if label_key(value) in mapping:
            raise InputError(f"--label-map gives {value.strip()!r} twice. Remove one of them.")
        mapping[label_key(value)] = _ALIASES[label_key(name)]
    return mapping
