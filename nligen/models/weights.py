"""Loading and saving the tensors and tokenizer of a model folder. Nothing is ever unpickled."""

from collections.abc import Mapping
from pathlib import Path

import safetensors.torch
from torch import Tensor

from ..errors import InputError
from ..hub import fetch_checkpoint
from ..io.atomic import write_bytes
from .caae import CAAE
from .config import Architecture, ModelConfig
from .folder import CONFIG_FILE, TOKENIZER_FILE, WEIGHTS_FILE, ModelFolder
from .tokenizers import StandInTokenizer, Tokenizer


def backbone_tokenizer(size: Architecture) -> Tokenizer:
    path = fetch_checkpoint(size.backbone, size.backbone_revision) / "spiece.model"
    if not path.is_file():
        raise InputError(f"{size.backbone} has no spiece.model. Use a T5 checkpoint such as google/flan-t5-base.")
    return StandInTokenizer(path.read_bytes())


def load_model(folder: ModelFolder) -> tuple[CAAE, Tokenizer]:
    size = folder.config.architecture
    model = CAAE(size)
    try:
        restore(model, safetensors.torch.load_file(folder.path / WEIGHTS_FILE))
        own_tokenizer = Tokenizer((folder.path / TOKENIZER_FILE).read_bytes()) if size.backbone == "lstm" else None
    except (safetensors.SafetensorError, RuntimeError, ValueError) as error:
        raise InputError(f"The files in {folder.path} are damaged or mixed. Copy the whole folder again.") from error
    return model.eval(), own_tokenizer or backbone_tokenizer(size)


def restore(model: CAAE, stored: Mapping[str, Tensor]) -> None:
    tensors = model.trained_tensors()
    if {name: value.shape for name, value in tensors.items()} != {name: value.shape for name, value in stored.items()}:
        raise ValueError("the stored tensors do not fit the architecture")
    for name, tensor in tensors.items():
        tensor.copy_(stored[name])


def save_model(path: Path, config: ModelConfig, model: CAAE, tokenizer: Tokenizer) -> None:
    """Weights are stored in half precision. The config comes last, as it marks the folder as a model."""
    tensors = {
        name: (value.half() if value.is_floating_point() else value).cpu()
        for name, value in model.trained_tensors().items()
    }
    write_bytes(path / WEIGHTS_FILE, safetensors.torch.save(tensors))
    if config.architecture.backbone == "lstm":
        write_bytes(path / TOKENIZER_FILE, tokenizer.model)
    save_config(path, config)


def save_config(path: Path, config: ModelConfig) -> None:
    write_bytes(path / CONFIG_FILE, f"{config.model_dump_json(indent=2)}\n".encode())
