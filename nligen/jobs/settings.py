"""The settings of generate, filter and augment, with their defaults. Each key is named as its flag."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Self, TypeVar

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from ..errors import unknown_choice
from ..io.source import ReadOptions
from ..judging.catalog import DEFAULT_JUDGE
from ..judging.checks import parse_allow
from ..labels import LABELS
from ..models.folder import DEFAULT_MODEL
from ..recipe_files import BAD_OPTION, Strict, read_recipe, validate
from ..rows import GOLD, PARAPHRASE

_ASKABLE = (*LABELS, PARAPHRASE, GOLD)


def _one_or_many(value: Any) -> Any:
    return [value] if isinstance(value, str | Path) else value


def _whole_path(value: Any) -> Any:
    """A Path is a folder, even one named as a bundled model is."""
    return value.absolute() if isinstance(value, Path) else value


def _known_labels(names: tuple[str, ...]) -> tuple[str, ...]:
    asked = [part.strip().lower() for name in names for part in name.split(",")]
    for name in asked:
        if name not in _ASKABLE:
            raise unknown_choice("label", name, _ASKABLE)
    return tuple(name for name in _ASKABLE if name in asked) or LABELS


Name = Annotated[str, BeforeValidator(lambda value: str(value) if isinstance(value, Path | int) else value)]
Names = Annotated[tuple[Name, ...], BeforeValidator(_one_or_many)]
Share = Annotated[float, Field(ge=0, le=1)]


class Reading(Strict):
    column: Name | None = None
    premise_column: Name | None = None
    label_column: Name | None = None
    label_map: str | None = None
    encoding: str | None = None
    exclude: Names = ()

    @property
    def read_options(self) -> ReadOptions:
        return ReadOptions(**self.model_dump(include=set(Reading.model_fields) - {"exclude"}))


class Running(Reading):
    fast: bool = False


class Generating(Running):
    model: Annotated[Name, BeforeValidator(_whole_path)] = DEFAULT_MODEL
    label: Annotated[Names, AfterValidator(_known_labels)] = LABELS
    seed: int = Field(default=0, ge=0, lt=2**63)
    style: str | None = None
    temperature: float | None = None
    guidance: float | None = None


class Judging(Running):
    judge: Name = DEFAULT_JUDGE
    judge_labels: str | None = None
    min_prob: Share = 0.8
    max_prob: Share = 1.0
    mutual: bool = False
    allow: Annotated[Names, AfterValidator(lambda names: tuple(sorted(parse_allow(names))))] = ()

    @model_validator(mode="after")
    def _leave_room(self) -> Self:
        if self.min_prob > self.max_prob:
            raise ValueError(f"--min-prob {self.min_prob} is above --max-prob {self.max_prob}. Lower --min-prob")
        return self


# With the default models on a CPU, a shard of each default size takes two to eight minutes of one core.


class GenerateSettings(Generating):
    n: int = Field(default=1, ge=1)
    shard_size: int = Field(default=128, ge=1)


class FilterSettings(Judging):
    shard_size: int = Field(default=1024, ge=1)


class AugmentSettings(Generating, Judging):
    keep: int = Field(default=1, ge=1)
    max_attempts: int = Field(default=8, ge=1)  # for each premise wanted
    max_negating: Share = 0.35
    max_quoting: Share = 0.10
    max_near_copies: Share = 0.20
    max_covering: Share | None = None
    debias: bool = False
    complete: bool = False
    shard_size: int = Field(default=128, ge=1)


Settings = TypeVar("Settings", bound=Reading)


def read_settings(kind: type[Settings], arguments: Mapping[str, Any], recipe: str | Path | None = None) -> Settings:
    """Settings from those of a function's `arguments` that are not None, over a recipe's, over the defaults."""
    keys = {}
    if recipe is not None:
        keys = read_recipe("augment", recipe)
        validate(kind, keys, f"The recipe {recipe}")
    given = {name: arguments[name] for name in kind.model_fields if arguments[name] is not None}
    return validate(kind, keys | given, BAD_OPTION)
