"""A training run's whole state in one safetensors file, replaced atomically."""

from pathlib import Path

import safetensors.torch
import torch
from pydantic import BaseModel

from ..errors import InputError
from ..io.atomic import write_bytes
from ..models.caae import CAAE
from ..models.weights import restore

Optimizers = dict[str, torch.optim.Optimizer]


class Position(BaseModel):
    """Where a run stands. Each step seeds its own randomness, so there is no generator state to keep."""

    step: int = 0
    epoch: int = 0
    batch: int = 0  # within the epoch
    pairs_seen: int = 0
    seconds: float = 0.0
    progress: float = 0.0  # 0 to 1, by pairs or by the clock: what the learning rate follows
    best: int | None = None  # the entry of `history` whose weights are in the model folder
    history: list[dict[str, float]] = []  # one entry a validation

    @property
    def best_scores(self) -> dict[str, float]:
        return {} if self.best is None else self.history[self.best]


def save_checkpoint(path: Path, model: CAAE, optimizers: Optimizers, position: Position) -> None:
    tensors = {f"model/{name}": value for name, value in model.trained_tensors().items()}
    for phase, optimizer in optimizers.items():
        for index, moments in optimizer.state_dict()["state"].items():
            tensors |= {f"{phase}/{index}/{name}": value for name, value in moments.items()}
    write_bytes(path, safetensors.torch.save(tensors, {"position": position.model_dump_json()}))


def load_checkpoint(path: Path, model: CAAE, optimizers: Optimizers) -> Position:
    try:
        with safetensors.safe_open(path, "pt") as file:
            position = Position.model_validate_json(file.metadata()["position"])
        parts: dict[str, dict[str, torch.Tensor]] = {part: {} for part in ("model", *optimizers)}
        for key, value in safetensors.torch.load(path.read_bytes()).items():
            part, _, name = key.partition("/")
            parts[part][name] = value
        restore(model, parts["model"])
    except (safetensors.SafetensorError, ValueError, KeyError) as error:
        raise InputError(f"The checkpoint {path} is damaged. Give --overwrite to start again.") from error
    for phase, optimizer in optimizers.items():
        state: dict[int, dict[str, torch.Tensor]] = {}
        for key, value in parts[phase].items():
            index, name = key.split("/")
            state.setdefault(int(index), {})[name] = value
        optimizer.load_state_dict(optimizer.state_dict() | {"state": state})
    return position
