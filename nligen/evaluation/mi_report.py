"""The page of `mi --report`: verdicts against each similarity score, and the pairs on which the two disagree."""

from array import array
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ..jobs.mi_similarity import METRICS, sentence_bleu
from ..judging.mutual import MUTUAL, VERDICTS
from .mi_table import MiResult, Row, cell_number, table_cells
from .pages import write_page

BINS = 100
TAIL_PERCENT = 5
LISTED_PAIRS = 50


@dataclass(frozen=True)
class Disagreement:
    bound: float  # the percentile that its scores lie beyond
    count: int
    listed: list[tuple[int, float]]  # the most extreme: the pair's place among the judged ones, and its score


@dataclass(frozen=True)
class Comparison:
    """The paper's Figure 1, Table 2 and Table 3 for one score."""

    low: float
    high: float
    bins: list[list[int]]  # (BINS, VERDICTS)
    mutual_but_low: Disagreement
    high_but_not_mutual: Disagreement


def compare(scores: NDArray[np.float64], verdicts: NDArray[np.int8]) -> Comparison:
    """`scores` is NaN where a pair has none; `verdicts` are indices into VERDICTS."""
    present = scores[~np.isnan(scores)]
    low, high = float(present.min()), float(present.max())
    bins = [np.histogram(scores[verdicts == index], BINS, (low, high))[0] for index in range(len(VERDICTS))]
    bottom, top = np.percentile(present, [TAIL_PERCENT, 100 - TAIL_PERCENT])
    mutual = verdicts == VERDICTS.index(MUTUAL)

    def disagreement(bound: float, chosen: NDArray[np.bool_], sign: int) -> Disagreement:
        places = np.flatnonzero(chosen & (low < high))  # where all scores are equal, none is low or high
        extreme = places[np.argsort(sign * scores[places], kind="stable")[:LISTED_PAIRS]]
        return Disagreement(float(bound), len(places), [(int(place), float(scores[place])) for place in extreme])

    return Comparison(
        low,
        high,
        np.stack(bins, axis=1).tolist(),
        disagreement(bottom, mutual & (scores <= bottom), 1),
        disagreement(top, ~mutual & (scores >= top), -1),
    )


def write_report(path: str | Path, name: str, result: MiResult, read_rows: Callable[[], Iterable[Row]]) -> None:
    """Reads the rows twice, holding only their numbers and then only the sentences that are listed."""

    def judged_rows() -> Iterable[Row]:
        return (row for row in read_rows() if row.get("judge"))

    scores = {metric: array("d") for metric in result.similarity or ["bleu"]}
    verdicts = array("b")
    for row in judged_rows():
        verdicts.append(VERDICTS.index(row["verdict"]))
        for metric, column in scores.items():
            # Without --sts there is no such column, but BLEU costs next to nothing.
            value = cell_number(row[metric]) if result.similarity else sentence_bleu(row["premise"], row["hypothesis"])
            column.append(np.nan if value is None else value)
    comparisons = {
        METRICS[metric]: compare(np.asarray(column), np.asarray(verdicts))
        for metric, column in scores.items()
        if column
    }
    tails = [tail for each in comparisons.values() for tail in (each.mutual_but_low, each.high_but_not_mutual)]
    listed = {place for tail in tails for place, _ in tail.listed}
    header, cells = table_cells(result)
    write_page(
        path,
        "mi.html",
        title=f"Mutual implication: {name}",
        result=result,
        header=header,
        cells=cells,
        verdicts=VERDICTS,
        tail_percent=TAIL_PERCENT,
        comparisons=comparisons,
        rows={place: row for place, row in enumerate(judged_rows()) if place in listed},
    )
