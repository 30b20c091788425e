"""The `nligen` program: finds the commands, and turns errors into one line and an exit code."""

import importlib
import os
import pkgutil
import sys
import traceback
from collections.abc import Sequence
from typing import Annotated

import typer

from nligen import InputError, NligenError, __version__

from ._terminal import logging_to_terminal, say

FAILED, BAD_CALL, INTERRUPTED = 1, 2, 130

app = typer.Typer(add_completion=False, rich_markup_mode=None, context_settings={"help_option_names": ["-h", "--help"]})


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(f"nligen {__version__}")
        raise typer.Exit


@app.callback(epilog="Add --debug to any command for tracebacks and detailed logs.")
def _program(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Generate, judge and trace NLI premises."""


# Each public module here holds one command: the function of its name.
for _module in pkgutil.iter_modules(importlib.import_module(__package__ or "").__path__):
    if not _module.name.startswith("_") and _module.name != "main":
        app.command(_module.name)(getattr(importlib.import_module(f".{_module.name}", __package__), _module.name))


def run(arguments: Sequence[str]) -> int:
    """Run one command line in this process and return its exit code."""
    debug = "--debug" in arguments
    arguments = [argument for argument in arguments if argument != "--debug"] or ["--help"]
    command = typer.main.get_command(app)
    try:
        with logging_to_terminal(debug), command.make_context("nligen", arguments) as context:
            command.invoke(context)
            sys.stdout.flush()
    except typer.Exit as stop:
        return stop.exit_code
    except KeyboardInterrupt:
        say("Interrupted.")
        return INTERRUPTED
    except BrokenPipeError:  # the reader, such as `head`, has all that it wants
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return FAILED
    except Exception as error:
        if debug:
            traceback.print_exc()
        message, code = _explain(error)
        say("Error: " + " ".join(line.strip() for line in message.splitlines()))
        return code
    return 0


def _explain(error: Exception) -> tuple[str, int]:
    if isinstance(error, typer.TyperException):
        message = error.format_message().rstrip(".")
        return f"{message}{'' if message.endswith('?') else '.'} See --help.", BAD_CALL
    if isinstance(error, NligenError):
        return str(error), BAD_CALL if isinstance(error, InputError) else FAILED
    if isinstance(error, OSError):
        return str(error), FAILED
    return f"{type(error).__name__}: {error}. Run again with --debug for the traceback.", FAILED


def main() -> None:
    sys.exit(run(sys.argv[1:]))


if __name__ == "__main__":
    main()
