"""The command line: one thin Typer file a command."""
