"""Generate, judge and trace NLI premises. The names in `__all__` are the whole public interface."""

import importlib
from typing import Any

from .errors import InputError, NligenError

__version__ = "0.1.0"

# One function a command, each in the module of its name under `api`. They load on first use, so importing is quick.
_FUNCTIONS = ("audit", "augment", "evaluate", "export", "filter", "generate", "mi", "train", "uplift", "verify")

__all__ = ["InputError", "NligenError", "__version__", *_FUNCTIONS]


def __getattr__(name: str) -> Any:
    if name in _FUNCTIONS:
        return getattr(importlib.import_module(f".api.{name}", __name__), name)
    raise AttributeError(f"module 'nligen' has no attribute {name!r}")
