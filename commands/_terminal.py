"""Writing to the terminal. Results go to standard output; progress, logs and errors to standard error."""

import dataclasses
import json
import logging
import re
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from nligen.progress import OnProgress, Progress

# Control characters (escape sequences begin with one), line separators, text-direction overrides and lone surrogates.
_UNSAFE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_SECONDS_BETWEEN_LOG_LINES = 15


def plain(text: object) -> str:
    """Text that cannot act on a terminal: each control character is spelled out."""
    return _UNSAFE.sub(lambda match: match[0].encode("unicode_escape").decode(), str(text))


def say(line: str = "", *, result: bool = False) -> None:
    """Print one line as plain text: on standard error, or on standard output if it is the command's `result`."""
    stream = sys.stdout if result else sys.stderr
    encoding = stream.encoding or "utf-8"
    stream.write(plain(line).encode(encoding, "backslashreplace").decode(encoding) + "\n")
    stream.flush()


def counted(number: int, noun: str) -> str:
    """Such as "1 row" or "1,200 rows"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]], *, result: bool = True) -> None:
    """Print a table of plain text, with its first column to the left and the others to the right."""
    lines = [[plain(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        others = (cell.rjust(width) for cell, width in zip(line[1:], widths[1:], strict=True))
        say("  ".join([line[0].ljust(widths[0]), *others]).rstrip(), result=result)


def print_json(summary: Any) -> None:
    """Print what `--json` asks for: a dict, a dataclass or a pydantic model, as one line of standard output."""
    sys.stdout.write(json.dumps(summary, default=_jsonable) + "\n")


def _jsonable(value: Any) -> Any:
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json")
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return str(value)


class _TerminalHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        for line in (prefix + record.getMessage()).split("\n"):
            say(line)


@contextmanager
def logging_to_terminal(debug: bool) -> Iterator[None]:
    """Show the library's notices on standard error."""
    logger, handler = logging.getLogger("nligen"), _TerminalHandler()
    level = logger.level
    logger.setLevel(logging.DEBUG if debug else logging.INFO)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)


@contextmanager
def show_progress(rows_on_stdout: bool = False) -> Iterator[OnProgress]:
    """A listener for `on_progress`: a bar on a terminal, and now and then a line in a log."""
    if sys.stderr.isatty() and not (rows_on_stdout and sys.stdout.isatty()):  # a bar would draw over the rows
        with _progress_bar() as listener:
            yield listener
        return
    last_line = time.monotonic()

    def log(progress: Progress) -> None:
        nonlocal last_line
        if time.monotonic() - last_line >= _SECONDS_BETWEEN_LOG_LINES:
            last_line = time.monotonic()
            say(f"{progress.stage}: {_count(progress)} {progress.detail}".rstrip())

    yield log


@contextmanager
def _progress_bar() -> Iterator[OnProgress]:
    from rich import console, progress

    bar = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(bar_width=20),
        progress.TextColumn("{task.fields[count]}", markup=False),
        progress.TimeRemainingColumn(),
        progress.TextColumn("{task.fields[detail]}", markup=False),
        console=console.Console(stderr=True),
        transient=True,
        redirect_stdout=False,
        speed_estimate_period=600,  # a shard can take minutes
    )

    def draw(update: Progress) -> None:
        stage = plain(update.stage)
        if not bar.tasks or bar.tasks[0].description != stage:
            for task in bar.task_ids:
                bar.remove_task(task)
            bar.add_task(stage, total=update.total, completed=int(update.done), count="", detail="")
        fields: dict[str, Any] = {"count": _count(update), "detail": plain(update.detail)}
        bar.update(bar.task_ids[0], completed=update.done, total=update.total, **fields)

    with bar:
        yield draw


def _count(progress: Progress) -> str:
    return f"{progress.done:,.0f}" + (f"/{progress.total:,.0f}" if progress.total is not None else "")
