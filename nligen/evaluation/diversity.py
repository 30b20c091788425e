"""How alike premises are: to each other, and to those that people wrote."""

from collections import Counter
from collections.abc import Sequence
from importlib.metadata import version
from statistics import fmean

from sacrebleu.metrics.bleu import BLEU
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from ..text import words

BLEU_SIGNATURE = f"sacrebleu-{version('sacrebleu')},lc,13a,add-1"
_OVERUSED_WORDS = 5


def symmetric_bleu(firsts: Sequence[str], seconds: Sequence[str]) -> float:
    """Equation 36 of Shen et al. (2018), averaged over rows: sentence BLEU both ways round, with add-one smoothing."""
    bleu = BLEU(lowercase=True, smooth_method="add-k", smooth_value=1, effective_order=True)
    scores = (
        (bleu.sentence_score(first, [second]).score + bleu.sentence_score(second, [first]).score) / 2
        for first, second in zip(firsts, seconds, strict=True)
    )
    return round(fmean(scores), 1)


def overused_words(premises: Sequence[str], references: Sequence[str]) -> dict[str, float]:
    """The content words that most exceed their share of `references`, with the excess in points of all rows."""
    own, usual = (
        Counter(word for text in texts for word in sorted({*words(text)})) for texts in (premises, references)
    )
    excess = [(word, count) for word, count in (own - usual).most_common() if word not in ENGLISH_STOP_WORDS]
    return {word: round(100 * count / len(premises), 1) for word, count in excess[:_OVERUSED_WORDS]}
