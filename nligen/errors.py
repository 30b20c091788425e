"""Errors meant for users: each message is one line that names the fix."""

import difflib
from collections.abc import Iterable


class NligenError(Exception):
    """The work failed (exit code 1)."""


class InputError(NligenError):
    """The call or its input is wrong (exit code 2)."""


def unknown_choice(kind: str, given: str, choices: Iterable[str]) -> InputError:
    """The error for a name that is not among `choices`, with the nearest one as a hint."""
    names = list(choices)
    nearest = difflib.get_close_matches(given, names, n=1)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    return InputError(f"Unknown {kind} {given!r}.{hint} Choose from: {', '.join(names)}.")
