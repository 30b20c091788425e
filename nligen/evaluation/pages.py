"""Self-contained HTML pages from the templates beside this file. Every value is escaped."""

import base64
import difflib
import functools
import hashlib
import re
from pathlib import Path
from typing import Any

import jinja2

from .. import __version__
from ..errors import InputError
from ..io.atomic import write_bytes

MAX_SHOWN_CHARACTERS = 400
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def clip(text: object, limit: int = MAX_SHOWN_CHARACTERS) -> str:
    """Users' text made fit to show: bounded, with control and direction characters spelled out."""
    whole = str(text)
    shown = _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], whole[:limit])
    return shown + "…" if len(whole) > limit else shown


def changed_words(text: str, other: str) -> list[tuple[str, bool]]:
    """`text`, clipped and cut into pieces, each with whether it differs from `other`."""
    pieces = re.split(r"(\w+)", clip(text))  # words stand at the odd places
    own, others = [word.lower() for word in pieces[1::2]], re.findall(r"\w+", clip(other).lower())
    marked: list[tuple[str, bool]] = []
    done = 0
    for kind, start, stop, _, _ in difflib.SequenceMatcher(a=own, b=others, autojunk=False).get_opcodes():
        if kind != "equal" and stop > start:
            marked += [
                ("".join(pieces[done : 2 * start + 1]), False),
                ("".join(pieces[2 * start + 1 : 2 * stop]), True),
            ]
            done = 2 * stop
    marked.append(("".join(pieces[done:]), False))
    return [piece for piece in marked if piece[0]]


def _figure(value: float | None, digits: int = 1) -> str:
    return "–" if value is None else f"{value:,.{digits}f}"


@functools.cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(clip=clip, changed_words=changed_words, figure=_figure)
    # The page's content policy lets this one script run and nothing load, whatever slips into the markup.
    script = environment.get_template("search.js").render()
    script_hash = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    environment.globals.update(version=__version__, script=script, script_hash=script_hash)
    return environment


def check_page_name(path: str | Path) -> None:
    """Refuse, before any work, a name that is not a page's: it may well be someone's data file."""
    if Path(path).suffix.lower() not in (".html", ".htm") or Path(path).is_dir():
        raise InputError(f"A report is one HTML file. Give --report a name that ends in .html, not {str(path)!r}.")


def write_page(path: str | Path, template: str, **context: Any) -> None:
    """Render a template that extends `base.html`, which wants a `title`."""
    page = _environment().get_template(template).render(context)
    write_bytes(Path(path), page.encode("utf-8", "replace"))
