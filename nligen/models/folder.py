"""Finding a model folder and reading its description. Imports no torch, so a bad call fails at once."""

import hashlib
import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ..errors import InputError, unknown_choice
from ..recipe_files import BAD_OPTION, validate
from .config import FORMAT_VERSION, ModelConfig, Sampling

DEFAULT_MODEL = "caae-open"
CONFIG_FILE, WEIGHTS_FILE, TOKENIZER_FILE, CARD_FILE = (
    "config.json",
    "model.safetensors",
    "tokenizer.model",
    "README.md",
)
_BUNDLED = Path(__file__).parent.parent / "pretrained"


@dataclass(frozen=True)
class ModelFolder:
    path: Path
    config: ModelConfig

    @cached_property
    def identity(self) -> str:
        with (self.path / WEIGHTS_FILE).open("rb") as weights:
            return f"{self.config.name}@{hashlib.file_digest(weights, 'sha256').hexdigest()[:12]}"

    @property
    def licence(self) -> str:
        return self.config.licence

    def sampling(
        self, seed: int = 0, temperature: float | None = None, guidance: float | None = None, style: str | None = None
    ) -> Sampling:
        """The model's own decoding settings, overridden by those that are given."""
        if style is not None and not self.config.architecture.traits:
            raise InputError(f"{self.config.name} was trained without traits, so it has no styles. Leave out --style.")
        given = {"seed": seed, "temperature": temperature, "guidance": guidance, "style": style}
        keys = self.config.decoding.model_dump() | {key: value for key, value in given.items() if value is not None}
        return validate(Sampling, keys, BAD_OPTION)


def locate_model(name: str | Path) -> ModelFolder:
    """A bundled model by its name, or a folder that `nligen train` wrote. `./NAME` is always a folder."""
    bundled = {config.parent.name: config.parent for config in sorted(_BUNDLED.glob(f"*/{CONFIG_FILE}"))}
    path = bundled.get(name, Path(name)) if isinstance(name, str) else name
    if not path.is_dir():
        raise unknown_choice("model name or folder", str(name), bundled)
    config = _read_config(path)
    needed = [WEIGHTS_FILE, TOKENIZER_FILE] if config.architecture.backbone == "lstm" else [WEIGHTS_FILE]
    for file in needed:
        if not (path / file).is_file():
            raise InputError(f"The model folder {path} has no {file}. Copy the whole folder again.")
    return ModelFolder(path, config)


def _read_config(path: Path) -> ModelConfig:
    try:
        keys = json.loads((path / CONFIG_FILE).read_bytes())
        too_new = keys["format_version"] > FORMAT_VERSION
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is not an nligen model. Give a folder that `nligen train` wrote.") from error
    if too_new:
        raise InputError(f"The model in {path} was written by a newer nligen. Upgrade nligen to use it.")
    return validate(ModelConfig, keys, str(path / CONFIG_FILE))
