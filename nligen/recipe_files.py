"""Finding and reading YAML recipes, for training and for augmentation."""

import difflib
from collections.abc import Iterator, Sequence
from importlib import resources
from pathlib import Path
from typing import Any, TypeVar, get_args

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError

from .errors import InputError, unknown_choice

BAD_OPTION = "Bad option"  # the origin of settings that came as flags


class Strict(BaseModel):
    """Settings that refuse unknown keys, so that a typo cannot pass for a default."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


Settings = TypeVar("Settings", bound=BaseModel)


def read_recipe(kind: str, name: str | Path, overrides: Sequence[str] = ()) -> dict[str, Any]:
    """The keys of a recipe file, or of the bundled `recipes/KIND/NAME.yaml`, after `a.b=value` overrides.

    A recipe holds only what differs from the one that its `extends` key names.
    """
    keys = _read_chain(kind, str(name), Path(), ())
    for override in overrides:
        dotted, equals, text = override.partition("=")
        if not equals:
            raise InputError(f"--set takes KEY=VALUE, such as optimizer.learning_rate=0.001; got {override!r}.")
        value = _parse(text, f"--set {dotted}")
        for key in reversed(dotted.split(".")):
            value = {key: value}
        keys = _merge(keys, value)
    return keys


def validate(settings: type[Settings], keys: Any, origin: str) -> Settings:
    """Check `keys` against a settings class; the first fault becomes a one-line error."""
    try:
        return settings.model_validate(keys)
    except ValidationError as error:
        # A misspelt key comes first, as it is also why a required one is missing.
        fault = min(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
        key = ".".join(str(part) for part in fault["loc"])
        if fault["type"] == "extra_forbidden":
            meant = _nearest_key(settings, [part for part in fault["loc"] if isinstance(part, str)])
            fix = f"Did you mean {meant!r}?" if meant else "Remove it or correct its spelling."
            raise InputError(f"{origin}: unknown key {key!r}. {fix}") from error
        if origin == BAD_OPTION and key:
            key = "-n" if key == "n" else f"--{key.split('.')[0].replace('_', '-')}"
        problem = fault["msg"].removeprefix("Value error, ")
        raise InputError(f"{origin}: {key + ': ' if key else ''}{problem}.") from error


def _nearest_key(settings: type[BaseModel], given: Sequence[str]) -> str | None:
    """The key whose own name is most like the given one: in the same section if it can be, or else in another."""
    keys = sorted(_key_paths(settings), key=lambda path: list(path[:-1]) != list(given[:-1]))
    nearest = difflib.get_close_matches("".join(given[-1:]).lower(), [path[-1] for path in keys], n=1, cutoff=0.7)
    return next((".".join(path) for path in keys if path[-1] in nearest), None)


def _key_paths(kind: Any) -> Iterator[tuple[str, ...]]:
    for inner in get_args(kind):  # an optional section
        yield from _key_paths(inner)
    for name, field in getattr(kind, "model_fields", {}).items():
        yield (name,)
        yield from ((name, *path) for path in _key_paths(field.annotation))


def _read_chain(kind: str, name: str, beside: Path, seen: tuple[Path, ...]) -> dict[str, Any]:
    path = beside / name
    if not path.is_file():
        folder = Path(str(resources.files("nligen.recipes"))) / kind
        bundled = {file.stem: file for file in sorted(folder.glob("*.yaml"))}
        if name not in bundled:
            raise unknown_choice("recipe name or file", name, bundled)
        path = bundled[name]
    if path.resolve() in seen:
        raise InputError(f"The recipe {path} extends itself. Remove an `extends` key.")
    keys = _parse(path.read_bytes(), str(path)) or {}
    if not isinstance(keys, dict):
        raise InputError(f"{path} is not a recipe. Write it as `key: value` lines.")
    if "extends" not in keys:
        return keys
    return _merge(_read_chain(kind, str(keys.pop("extends")), path.parent, (*seen, path.resolve())), keys)


def _parse(text: str | bytes, origin: str) -> Any:
    try:
        return yaml.safe_load(text)
    except yaml.YAMLError as error:
        raise InputError(f"{origin} is not valid YAML: {' '.join(str(error).split())}") from error


def _merge(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in changes.items():
        both_nested = isinstance(value, dict) and isinstance(base.get(key), dict)
        merged[key] = _merge(base[key], value) if both_nested else value
    return merged
