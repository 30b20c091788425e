"""`nligen.uplift`: whether generated rows make a small classifier better."""

import logging
import math
from collections.abc import Sequence
from pathlib import Path

from .. import __version__
from ..devices import pick_device
from ..errors import InputError
from ..evaluation.pairs import Pair, fingerprint, read_pairs, sample_of
from ..evaluation.runs import Runner
from ..evaluation.student import BATCH_SIZE, Schedule
from ..evaluation.uplift import Uplift, compare, pair_key, refuse_leaks
from ..io.source import ReadOptions, open_source
from ..judging.catalog import locate_checkpoint
from ..progress import OnProgress, ignore_progress
from ..rows import GENERATED

logger = logging.getLogger(__name__)

DEFAULT_STUDENT = "cross-encoder/ms-marco-MiniLM-L6-v2"  # has read pairs of texts, but no NLI data
_MIN_TEST_ROWS = 10


def uplift(
    train: str | Path,
    augmented: str | Path,
    test: str | Path | Sequence[str | Path],
    *,
    student: str | Path | None = None,
    seeds: int = 3,
    steps: int = 600,
    learning_rate: float = 1e-4,
    limit: int | None = None,
    label_map: str | None = None,
    device: str = "auto",
    threads: int | None = None,
    overwrite: bool = False,
    on_progress: OnProgress = ignore_progress,
) -> Uplift:
    """Train a student on `train`, and on `train` with the generated rows of `augmented`; compare them on each `test`.

    Both take the same steps from the same seeds. Finished runs are kept in the user's cache folder and used again,
    unless `overwrite` is set.
    """
    names = [str(name) for name in ([test] if isinstance(test, str | Path) else test)]
    _check_settings(names, seeds, steps, learning_rate, limit)
    place = pick_device(device, threads)

    def read(source: str | Path) -> list[Pair]:
        return list(read_pairs(open_source(source, ReadOptions(label_map=label_map), pairs=True, labels=True)))

    originals, offered = read(train), read(augmented)
    added = [pair for pair in offered if pair.origin == GENERATED] or offered
    tests = {name: read(name) for name in names}
    refuse_leaks({str(augmented): added, str(train): originals}, tests)
    _check_rows(originals, added, tests, steps)
    tests = {name: sample_of(pairs, limit or len(pairs)) for name, pairs in tests.items()}

    checkpoint = locate_checkpoint(str(student or DEFAULT_STUDENT))
    runner = Runner(checkpoint, Schedule(steps, learning_rate), place, list(tests.values()), overwrite, on_progress)
    before, after = [], []  # (seeds, test sets, rows)
    for seed in range(seeds):
        before.append(runner.marks(originals, seed, f"Seed {seed + 1} of {seeds}, baseline"))
        after.append(runner.marks(originals + added, seed, f"Seed {seed + 1} of {seeds}, augmented"))

    hypotheses = {fingerprint(pair.hypothesis) for pair in originals + added}
    return Uplift(
        tests=[
            compare(name, pairs, hypotheses, [run[index] for run in before], [run[index] for run in after])
            for index, (name, pairs) in enumerate(tests.items())
        ],
        train_rows=len(originals),
        added_rows=len(added),
        signature=f"student:{checkpoint.identity}|seeds:{seeds}|steps:{steps}|batch:{BATCH_SIZE}"
        f"|lr:{learning_rate:g}|device:{place.type}|nligen:{__version__}",
    )


def _check_settings(tests: Sequence[str], seeds: int, steps: int, learning_rate: float, limit: int | None) -> None:
    if not tests:
        raise InputError("Give at least one --test set.")
    if seeds < 2:
        raise InputError("--seeds must be at least 2: one run cannot show how much of a gain is luck.")
    if steps < 1:
        raise InputError("--steps must be at least 1.")
    if not 0 < learning_rate < math.inf:
        raise InputError("--learning-rate must be a number above 0, such as 0.0001.")
    if limit is not None and limit < _MIN_TEST_ROWS:
        raise InputError(f"--limit must be at least {_MIN_TEST_ROWS}.")


def _check_rows(originals: list[Pair], added: list[Pair], tests: dict[str, list[Pair]], steps: int) -> None:
    for name, pairs in tests.items():
        if len(pairs) < _MIN_TEST_ROWS:
            raise InputError(f"{name} is too small to test on. Give --test at least {_MIN_TEST_ROWS} labelled pairs.")
        if any(pair.origin == GENERATED for pair in pairs):
            logger.warning("%s holds generated rows. Only rows that people labelled can show a real gain.", name)
    known = set(map(pair_key, originals))
    if repeats := sum(pair_key(pair) in known for pair in added):
        logger.warning("Added rows that repeat a training pair: %s of %s.", f"{repeats:,}", f"{len(added):,}")
    if steps < (one_pass := math.ceil((len(originals) + len(added)) / BATCH_SIZE)):
        logger.warning("The student will not see every row. One pass over them takes --steps %d.", one_pass)
