"""`nligen.train`"""

import logging
import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..errors import InputError
from ..io.source import ReadOptions, Source, open_source
from ..judging.catalog import judge_identity
from ..models.folder import ModelFolder, locate_model
from ..progress import OnProgress, ignore_progress
from ..recipe_files import read_recipe, validate
from ..training.recipe import Recipe
from ..training.run_folder import RunFolder

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Trained:
    model: str  # name and weights hash
    path: Path
    pairs_seen: int
    minutes: float
    scores: dict[str, float]  # of the weights that were kept


def train(
    source: str | Path | Sequence[str | Path],
    output: str | Path,
    *,
    recipe: str | Path | None = None,
    dev: str | Path | None = None,
    init: str | Path | None = None,
    set: Sequence[str] = (),
    max_minutes: float | None = None,
    column: str | None = None,
    premise_column: str | None = None,
    label_column: str | None = None,
    label_map: str | None = None,
    encoding: str | None = None,
    device: str = "auto",
    threads: int | None = None,
    overwrite: bool = False,
    on_progress: OnProgress = ignore_progress,
) -> Trained:
    """Train a CAAE on one or more files and write its model folder. The same call goes on after an interruption.

    `recipe` is a bundled name or a path: by default `caae-snli`, or `fine-tune` with `init`.
    `set` overrides its keys, as in `["optimizer.learning_rate=0.001"]`.
    """
    started = time.monotonic()
    if max_minutes is not None and not max_minutes > 0:
        raise InputError("--max-minutes must be above 0.")
    settings, start = _settle_recipe(recipe or ("fine-tune" if init else "caae-snli"), set, init)
    folder = RunFolder(Path(output))
    if start and start.path.resolve() == folder.path.resolve():
        raise InputError("-o names the model that training starts from. Give it a new folder.")
    options = ReadOptions(column, premise_column, label_column, label_map, encoding)
    names = [source] if isinstance(source, str | Path) else source
    sources = _open_training_files(names, options, settings)
    dev_source = None if dev is None else open_source(dev, options, pairs=True, labels=True)

    from ..devices import pick_device  # torch loads only once the call is known to be sound
    from ..training.run import Run

    # What does not shape the weights may change between calls. Self-training writes its pairs with `decoding`.
    free = {"checkpoint_seconds", "name", "licence", "" if settings.self_training else "decoding"}
    fingerprint = {
        # Without defaults, so that a run goes on under a later version that knows more keys.
        **settings.model_dump(mode="json", exclude=free, exclude_defaults=True),
        "init": start and start.identity,
        "judge revision": settings.pairs.judge and judge_identity(settings.pairs.judge),
        "--train": [[one.sha256, one.description] for one in sources],
        "--dev": dev_source and dev_source.sha256,
        "--label-map": label_map,
    }
    seconds = math.inf if max_minutes is None else 60 * max_minutes
    run = Run(folder, settings, sources, dev_source, start, pick_device(device, threads), started, seconds, on_progress)
    with folder.claim(fingerprint, overwrite):
        end = run.train()
    return Trained(locate_model(folder.path).identity, folder.path, end.pairs_seen, end.seconds / 60, end.best_scores)


def _settle_recipe(
    name: str | Path, overrides: Sequence[str], init: str | Path | None
) -> tuple[Recipe, ModelFolder | None]:
    """The recipe and the model it starts from, which fixes the architecture and lends its decoding settings."""
    recipe = validate(Recipe, read_recipe("train", name, overrides), f"Recipe {name}")
    init = init or recipe.init
    if init is None:
        if recipe.self_training:
            raise InputError("self_training needs a model to write the first premises. Give --init.")
        return recipe, None
    start = locate_model(init)
    if "model" in recipe.model_fields_set:
        logger.info("The architecture is that of %s; the recipe's `model` keys are not used.", start.config.name)
    decoding = start.config.decoding.model_copy(update=recipe.decoding.model_dump(exclude_unset=True))
    inherited = {"init": start.config.name, "model": start.config.architecture, "decoding": decoding}
    if "licence" not in recipe.model_fields_set:
        inherited["licence"] = f"{start.licence}; and that of the data it was fine-tuned on"
    return recipe.model_copy(update=inherited), start


def _open_training_files(names: Sequence[str | Path], options: ReadOptions, recipe: Recipe) -> list[Source]:
    if not names:
        raise InputError("There is nothing to train on. Give --train a file of NLI pairs.")
    sources = [open_source(name, options) for name in names]
    for source in sources:
        if source.has_premises and not source.has_labels:
            raise InputError(source.label_problem or f"{source.name} has no labels. Name them with --label-column.")
        if not (source.has_premises or recipe.self_training):
            raise InputError(
                f"{source.name} has no premises. Name them with --premise-column, "
                "or use the recipe `self-train`, which learns from plain sentences."
            )
    return sources
