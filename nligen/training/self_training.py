"""Candidate pairs from plain sentences: the starting model writes a premise for each label."""

import itertools
import logging
import random
import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from .. import text
from ..judging.checks import failed_check
from ..labels import LABELS
from ..models.config import Sampling
from ..models.generator import Request, Writer
from ..progress import OnProgress, Progress
from .journal import append_to_journal, read_journal
from .pairs import Pair, fits_choice
from .recipe import Recipe, SelfTraining

logger = logging.getLogger(__name__)

_SENTENCES_AT_ONCE = 96


def draft_pairs(
    sentences: Sequence[str],
    writer: Writer,
    recipe: Recipe,
    settings: SelfTraining,
    journal: Path,
    on_progress: OnProgress,
    deadline: float,
) -> list[Pair]:
    """Unjudged pairs that pass the cheap checks. Finished chunks are journalled, so a resumed run skips them."""
    suitable = [sentence for sentence in dict.fromkeys(sentences) if fits_choice(sentence, recipe.pairs)]
    random.Random(recipe.seed).shuffle(suitable)
    chosen = list(itertools.islice(filter(writer.fits, suitable), settings.sentences))
    logger.info(
        "Drafting for %d of %d sentences: at most self_training.sentences, of those that fit `pairs` and the model.",
        len(chosen),
        len(sentences),
    )
    changes = settings.decoding.model_dump(exclude_unset=True) if settings.decoding else {}
    sampling = Sampling(seed=recipe.seed, **recipe.decoding.model_dump() | changes)
    done = {start: [Pair(*pair) for pair in pairs] for start, pairs in read_journal(journal)}
    for start in range(0, len(chosen), _SENTENCES_AT_ONCE):
        if start in done:
            continue
        if done and time.monotonic() > deadline:
            break
        chunk = chosen[start : start + _SENTENCES_AT_ONCE]
        requests = [Request(*keys) for keys in itertools.product(chunk, LABELS, range(settings.samples))]
        done[start] = [
            Pair(draft.premise, request.hypothesis, request.label)
            for request, draft in zip(requests, writer.generate(requests, sampling), strict=True)
            if not failed_check(draft.premise, request.hypothesis, request.label, finished=draft.finished)
        ]
        append_to_journal(journal, [[start, done[start]]])
        on_progress(Progress("Drafting premises", start + len(chunk), len(chosen)))
    pairs = [pair for start in sorted(done) for pair in done[start] if not _stammers(pair)]
    return [pair for pair in pairs if not (settings.drop_slips and (text.echoes(*pair[:2]) or text.dangles(*pair[:2])))]


def _stammers(pair: Pair) -> bool:
    """Whether the premise repeats two words that the hypothesis does not. A judge lets that pass; a reader does not."""
    premise, hypothesis = (Counter(itertools.pairwise(text.words(sentence))) for sentence in pair[:2])
    return any(count > max(hypothesis[words], 1) for words, count in premise.items())
