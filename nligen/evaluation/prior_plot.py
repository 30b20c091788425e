"""The paper's Figure 5: draws from the prior for one pair, and which of them the auxiliary loss would train."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from matplotlib.figure import Figure
from numpy.typing import NDArray
from sklearn.manifold import TSNE

from ..errors import InputError
from ..io.atomic import atomic_write
from ..models.caae import CAAE
from ..models.folder import ModelFolder
from ..models.traits import traits_of
from ..models.weights import load_model
from ..training.batches import Batch, collate, tokenise
from ..training.losses import premise_nll
from ..training.pairs import Example
from .pairs import Pair

ROUNDS, SAMPLES = 100, 10  # the loss is worked out 100 times, with N = 10
_SUFFIXES = (".png", ".svg", ".pdf")


class PriorDraws(NamedTuple):
    pair: Pair
    z: NDArray[np.float32]  # (ROUNDS, SAMPLES, width)
    nll: NDArray[np.float32]  # (ROUNDS, SAMPLES): of the real premise, in nats

    @property
    def chosen(self) -> NDArray[np.bool_]:
        """In each round, the draw that the minimum of equation 26 picks."""
        chosen: NDArray[np.bool_] = np.eye(SAMPLES, dtype=np.bool_)[self.nll.argmin(1)]
        return chosen


def check_plot_name(path: str | Path) -> None:
    if Path(path).suffix.lower() not in _SUFFIXES or Path(path).is_dir():
        raise InputError(f"Give --plot-prior a file name that ends in one of {', '.join(_SUFFIXES)}, not {path}.")


def draw_from_prior(folder: ModelFolder, pairs: Sequence[Pair], seed: int, device: torch.device) -> PriorDraws:
    """For the first of `pairs` that the model can read and write. As in training, the traits are the real premise's."""
    model, tokenizer = load_model(folder)
    for pair in pairs:
        example = Example(pair.premise, pair.hypothesis, str(pair.label), traits_of(pair.premise, pair.hypothesis))
        if rows := tokenise([example], tokenizer, model.size.max_tokens):
            return PriorDraws(pair, *_draw(model.to(device), collate(rows * SAMPLES, device), seed))
    raise InputError(f"No pair of the test set is short enough for {folder.identity}. Leave out --plot-prior.")


@torch.no_grad()
def _draw(model: CAAE, batch: Batch, seed: int) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    read = model.backbone.read(batch.hypotheses)
    hypothesis = model.encode(read)
    memory = model.backbone.remember(read, hypothesis)
    noises = torch.randn(ROUNDS, SAMPLES, model.size.noise_size, generator=torch.Generator().manual_seed(seed))
    zs = [model.prior(hypothesis, batch.condition, noise) for noise in noises.to(batch.premises.device)]
    nlls = [premise_nll(model, memory, z, batch.condition, batch.premises) for z in zs]
    return torch.stack(zs).cpu().numpy(), torch.stack(nlls).cpu().numpy()


def plot_prior(path: str | Path, models: Sequence[tuple[str, PriorDraws]]) -> None:
    """One panel for each named model."""
    figure = Figure(figsize=(6 * len(models), 6), layout="constrained")
    for axes, (name, draws) in zip(figure.subplots(1, len(models), squeeze=False)[0], models, strict=True):
        axes.set(xticks=[], yticks=[])
        axes.set_title(f"{name}: row {draws.pair.row}, {draws.pair.label}", parse_math=False, wrap=True)
        z, chosen, nll = draws.z.reshape(ROUNDS * SAMPLES, -1), draws.chosen.ravel(), draws.nll.ravel()
        if np.allclose(z, z[0], atol=1e-5):  # t-SNE would make a shape out of rounding errors
            axes.text(0.5, 0.5, "Every draw gives the same z.", horizontalalignment="center")
            continue
        points = TSNE(random_state=0).fit_transform(z)
        for which, word, colour, size in ((~chosen, "not chosen", "#8fd19e", 12), (chosen, "chosen", "#1f4fbf", 22)):
            label = f"{which.sum()} {word}: mean NLL {nll[which].mean():.2f}"
            axes.scatter(points[which, 0], points[which, 1], s=size, c=colour, linewidths=0, label=label)
        axes.set_xlabel(f"t-SNE of z; the best of each {SAMPLES} draws is chosen")
        axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.05), ncols=2, frameon=False)
    with atomic_write(path) as temporary:
        figure.savefig(temporary, format=Path(path).suffix.lower()[1:])
