"""What a finished run says about itself: the model card, and its curves."""

import textwrap
from collections.abc import Sequence
from pathlib import Path

import yaml

from .. import __version__
from ..io.atomic import atomic_write
from ..io.source import Source
from ..models.config import ModelConfig
from ..models.folder import ModelFolder
from .checkpoints import Position
from .recipe import Recipe


def model_card(
    config: ModelConfig,
    recipe: Recipe,
    sources: Sequence[Source],
    init: ModelFolder | None,
    pairs: int,
    position: Position,
) -> str:
    """Everything that a user typed stands in code blocks, where Markdown leaves it alone."""
    facts = {
        "name": config.name,
        "licence": config.licence,
        "started_from": init.identity if init else config.architecture.backbone,
        "data": [{"file": Path(one.name).name, "rows": len(one), "sha256": one.sha256} for one in sources],
        "pairs_chosen": pairs,
        "pairs_seen": position.pairs_seen,
        "minutes": round(position.seconds / 60, 1),
        "kept_weights": {name: round(value, 4) for name, value in position.best_scores.items()},
    }
    return (
        f"# Model card\n\nA conditional adversarial autoencoder, trained by nligen {__version__}. It writes premises "
        "for hypotheses like those it was trained on, and repeats that data's biases. Judge its output before use."
        f"\n\n## Training\n\n{_block(facts)}\n## Recipe\n\n{_block(recipe.model_dump(mode='json'))}"
    )


def plot_history(path: Path, history: Sequence[dict[str, float]]) -> None:
    """The losses, beside the three precisions of the paper's Figure 4."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 4), layout="constrained")
    losses, precisions = figure.subplots(1, 2)
    for name in dict.fromkeys(name for entry in history for name in entry if name != "pairs_seen"):
        points = [(entry["pairs_seen"], entry[name]) for entry in history if name in entry]
        axes = precisions if name.endswith("precision") else losses
        axes.plot(*zip(*points, strict=True), marker=".", label=name.replace("_", " "))
    for axes, title in ((losses, "Losses"), (precisions, "The classifier's precision")):
        axes.set(title=title, xlabel="pairs seen")
        axes.legend()
    with atomic_write(path) as temporary:
        figure.savefig(temporary, format="png")


def _block(facts: object) -> str:
    return textwrap.indent(yaml.safe_dump(facts, sort_keys=False, allow_unicode=True), "    ")
