"""`nligen.evaluate`: how good a model's premises are."""

import logging
import random
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import torch

from .. import __version__
from ..devices import pick_device
from ..errors import InputError
from ..evaluation import prior_plot
from ..evaluation.diversity import BLEU_SIGNATURE, overused_words, symmetric_bleu
from ..evaluation.fluency import Fluency
from ..evaluation.pairs import Pair, read_pairs, sample_of
from ..evaluation.quality import Evaluation, Quality, measure_quality
from ..io.source import ReadOptions, Source, open_source
from ..jobs.destination import check_not_an_input
from ..judging.catalog import MEASURING_JUDGE
from ..judging.checks import MAX_CHARACTERS
from ..judging.judge import Judge
from ..labels import LABELS
from ..models.config import Sampling
from ..models.folder import DEFAULT_MODEL, ModelFolder, locate_model
from ..models.generator import Generator, Request
from ..progress import OnProgress, Progress, ignore_progress

logger = logging.getLogger(__name__)

_ROWS_BETWEEN_PROGRESS = 256


def evaluate(
    source: str | Path,
    *,
    model: str | Path | Sequence[str | Path] = (),
    judge: str | None = None,
    judge_labels: str | None = None,
    limit: int = 1000,
    seed: int = 0,
    style: str | None = None,
    temperature: float | None = None,
    guidance: float | None = None,
    plot_prior: str | Path | None = None,
    column: str | None = None,
    premise_column: str | None = None,
    label_column: str | None = None,
    label_map: str | None = None,
    encoding: str | None = None,
    device: str = "auto",
    threads: int | None = None,
    on_progress: OnProgress = ignore_progress,
) -> Evaluation:
    """Have each model write premises for a sample of at most `limit` rows of a test set, and measure them unfiltered.

    A labelled row is asked for its own label, and a bare hypothesis for all three. `plot_prior` names a picture of each
    model's prior draws for one pair, as chosen and not chosen by the auxiliary loss.
    """
    if limit < 1:
        raise InputError("--limit must be at least 1.")
    if plot_prior is not None:
        prior_plot.check_plot_name(plot_prior)
    names = [model] if isinstance(model, str | Path) else list(model) or [DEFAULT_MODEL]
    folders = [locate_model(name) for name in names]
    samplings = [folder.sampling(seed, temperature, guidance, style) for folder in folders]
    options = ReadOptions(
        column=column, premise_column=premise_column, label_column=label_column, label_map=label_map, encoding=encoding
    )
    rows = open_source(source, options)
    tests = _test_pairs(rows, limit)
    real = [pair.premise for pair in tests] if all(pair.premise for pair in tests) else None

    place = pick_device(device, threads)
    if plot_prior is not None:
        check_not_an_input(Path(plot_prior), [rows.path] if rows.path else [])
        _plot_prior(plot_prior, list(zip(map(str, names), folders, strict=True)), tests, seed, place, on_progress)
    measurer, fluency = Judge.load(judge or MEASURING_JUDGE, place, judge_labels), Fluency(place)
    common = (
        f"data:{rows.sha256[:12]}|rows:{len(tests)}|judge:{measurer.identity}|fluency:{fluency.identity}"
        f"|bleu:{BLEU_SIGNATURE}|nligen:{__version__}"
    )

    def measure(name: str, settings: str, premises: Sequence[str]) -> Quality:
        pairs = [pair._replace(premise=premise) for pair, premise in zip(tests, premises, strict=True)]
        losses = fluency.losses(text for pair in pairs for text in (pair.premise, pair.hypothesis))
        verdicts = _verdicts(measurer, pairs, f"Judging {name}", on_progress)
        return measure_quality(name, f"{settings}|{common}", pairs, verdicts, losses)

    models = []
    for name, folder, sampling in zip(map(str, names), folders, samplings, strict=True):
        firsts, seconds = _two_draws(Generator(folder, place), sampling, tests, name, on_progress)
        settings = "|".join(f"{key}:{value}" for key, value in sampling.model_dump(exclude_none=True).items())
        models.append(
            replace(
                measure(name, f"model:{folder.identity}|{settings}", firsts),
                bleu_rs=symmetric_bleu(real, firsts) if real else None,
                bleu_ss=symmetric_bleu(firsts, seconds),
                overused_words=overused_words(firsts, real or [pair.hypothesis for pair in tests]),
            )
        )
    controls = []
    if real:
        permuted = random.Random(0).sample(real, len(real))
        controls.append(measure("real", "control:real", real))
        controls.append(replace(measure("random", "control:random", permuted), bleu_rs=symmetric_bleu(real, permuted)))
    return Evaluation(**vars(models[0]), models=models, controls=controls)


def _test_pairs(source: Source, limit: int) -> list[Pair]:
    if source.has_premises and source.label_problem:
        raise InputError(source.label_problem)
    rows = list(read_pairs(source))
    fitting = [pair for pair in rows if len(pair.premise) + len(pair.hypothesis) <= MAX_CHARACTERS]
    labelled = [pair for pair in fitting if pair.label in LABELS]
    usable = labelled or fitting
    if not usable:
        raise InputError(f"{source.name} has no rows to test on. Give a file of hypotheses, each a sentence or two.")
    if len(usable) < len(rows):
        logger.info("Rows left out as too long, or as lacking one of the three labels: %d.", len(rows) - len(usable))
    if len(usable) > limit:
        logger.info("Testing on %s of %s rows; --limit changes that.", f"{limit:,}", f"{len(usable):,}")
    chosen = sample_of(usable, limit)
    return chosen if labelled else [Pair("", pair.hypothesis, label) for pair in chosen for label in LABELS]


def _plot_prior(
    path: str | Path,
    models: Sequence[tuple[str, ModelFolder]],
    tests: Sequence[Pair],
    seed: int,
    device: torch.device,
    on_progress: OnProgress,
) -> None:
    pairs = [pair for pair in tests if pair.premise]
    if not pairs:
        raise InputError("--plot-prior needs a real premise. Give a test set of labelled pairs.")
    panels: list[tuple[str, prior_plot.PriorDraws]] = []
    for name, folder in models:
        on_progress(Progress("Drawing from the prior", len(panels), len(models)))
        panels.append((name, prior_plot.draw_from_prior(folder, pairs, seed, device)))
    prior_plot.plot_prior(path, panels)
    logger.info("Wrote %s.", path)


def _two_draws(
    generator: Generator, sampling: Sampling, tests: Sequence[Pair], name: str, on_progress: OnProgress
) -> tuple[list[str], list[str]]:
    """Two premises for each row. Both are empty where the model cannot read the hypothesis."""
    wanted = [[Request(pair.hypothesis, str(pair.label), sample) for pair in tests] for sample in (0, 1)]
    unreadable = {text for text in {pair.hypothesis for pair in tests} if not generator.fits(text)}
    if unreadable:
        logger.warning("Hypotheses that %s cannot read, whose rows count as wrong: %d.", name, len(unreadable))
    requests = [request for request in dict.fromkeys(wanted[0] + wanted[1]) if request.hypothesis not in unreadable]
    premises: dict[Request, str] = {}
    for start in range(0, len(requests), _ROWS_BETWEEN_PROGRESS):
        on_progress(Progress(f"Writing with {name}", start, len(requests)))
        batch = requests[start : start + _ROWS_BETWEEN_PROGRESS]
        premises.update(zip(batch, (draft.premise for draft in generator.generate(batch, sampling)), strict=True))
    firsts, seconds = ([premises.get(request, "") for request in draw] for draw in wanted)
    return firsts, seconds


def _verdicts(judge: Judge, pairs: Sequence[Pair], stage: str, on_progress: OnProgress) -> list[str | None]:
    verdicts: list[str | None] = []
    for start in range(0, len(pairs), _ROWS_BETWEEN_PROGRESS):
        on_progress(Progress(stage, start, len(pairs)))
        batch = pairs[start : start + _ROWS_BETWEEN_PROGRESS]
        for pair, scores in zip(batch, judge.score([(pair.premise, pair.hypothesis) for pair in batch]), strict=True):
            verdicts.append(LABELS[scores.index(max(scores))] if scores and pair.premise else None)
    return verdicts
