"""The `nligen` program."""

import importlib
import pkgutil

import typer

app = typer.Typer(add_completion=False, no_args_is_help=True, help="Generate, judge and trace NLI premises.")

# Each public module here holds one command: the function of its name.
for module in pkgutil.iter_modules(importlib.import_module(__package__ or "").__path__):
    if not module.name.startswith("_") and module.name != "main":
        app.command(module.name)(getattr(importlib.import_module(f".{module.name}", __package__), module.name))


def main() -> None:
    app()
