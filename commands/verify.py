"""`nligen verify`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

import nligen

from . import _options as opt
from ._terminal import counted, print_json, say

_SHOWN_FAULTS = 5


def verify(
    path: Annotated[Path, Argument(metavar="PATH", help="A dataset folder, or a file that nligen wrote.")],
    as_json: opt.Json = False,
) -> None:
    """Check an output against its manifest."""
    result = nligen.verify(path)
    if as_json:
        print_json(result)
    elif result.ok:
        say(f"{result.path} matches its manifest ({counted(result.files, 'file')} checked).", result=True)
    if not result.ok:
        more = len(result.faults) - _SHOWN_FAULTS
        faults = result.faults[:_SHOWN_FAULTS] + [f"and {more} more"] * (more > 0)
        raise nligen.NligenError(f"{result.path} fails the check: {'; '.join(faults)}.")
