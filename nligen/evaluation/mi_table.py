"""Table 1 of the mutual-implication paper, from scored rows. It keeps only counts, so any number of rows fits."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from sacrebleu.metrics.bleu import BLEU
from scipy import stats

from ..io.cells import key_text
from ..jobs.mi_similarity import METRICS, SENTENCE_BLEU
from ..judging.checks import TOO_LONG
from ..judging.mutual import BACKWARD_ONLY, FORWARD_ONLY, MUTUAL, VERDICTS
from .intervals import Estimate, proportion_interval

Row = Mapping[str, Any]  # as read back from any output format, so a number may be text

FIGURES = {"forward": "s1→s2", "backward": "s2→s1", "mutual": "both", "asymmetry": "asymmetry"}  # key -> heading
_NO_VALUE = "(empty)"


@dataclass(frozen=True)
class Shares:
    """One row of the table. The four figures are in percent of `pairs`, and None where there are no pairs."""

    pairs: int
    forward: float | None
    backward: float | None
    mutual: float | None
    asymmetry: float | None  # forward minus backward
    intervals: dict[str, tuple[float, float]]  # 95%, by figure
    too_long: int  # not among `pairs`
    similarity: dict[str, float]  # the mean of each similarity score
    corpus_bleu: float | None  # for a system
    p_value: float | None  # for a system after the first: whether its mutual share differs from the first one's


@dataclass(frozen=True)
class MiResult(Shares):
    """The figures over all pairs, then the same for each value of `by` or each system."""

    groups: dict[str, Shares]
    signature: str


def cell_number(value: Any) -> float | None:
    return None if value is None or value == "" else float(value)


def asymmetry_interval(forward_only: int, backward_only: int, total: int) -> Estimate:
    """A difference of paired shares. Agresti and Min add half a pair to each verdict, so it is never a point."""
    padded, gap = total + 2, forward_only - backward_only
    margin = stats.norm.ppf(0.975) * math.sqrt(forward_only + backward_only + 1 - gap**2 / padded)
    low, high = (100 * float(gap + side) / padded for side in (-margin, margin))
    return Estimate(100 * gap / total, max(low, -100.0), min(high, 100.0))


def paired_p_value(wins: int, losses: int) -> float:
    """McNemar's exact test, two-sided, from the lines on which just one of two systems is mutual."""
    return float(stats.binomtest(wins, wins + losses).pvalue) if wins + losses else 1.0


class _Counts:
    def __init__(self) -> None:
        self.verdicts: Counter[str] = Counter()
        self.sums: defaultdict[str, float] = defaultdict(float)
        self.scored: Counter[str] = Counter()
        self.bleu = [0] * 10  # matched 1- to 4-grams, all 1- to 4-grams, the output's length, the reference's
        self.wins = self.losses = 0

    def add(self, row: Row) -> None:
        self.verdicts[row["verdict"]] += 1
        for metric in METRICS:
            if (value := cell_number(row.get(metric))) is not None:
                self.sums[metric] += value
                self.scored[metric] += 1

    def add_bleu(self, row: Row) -> None:
        line = SENTENCE_BLEU.sentence_score(row["hypothesis"] or "", [row["premise"]])
        found = [*line.counts, *line.totals, line.sys_len, line.ref_len]
        self.bleu = [before + more for before, more in zip(self.bleu, found, strict=True)]

    def shares(self, *, is_system: bool = False, is_tested: bool = False) -> Shares:
        total = sum(self.verdicts[verdict] for verdict in VERDICTS)
        mutual, forward_only, backward_only = (self.verdicts[each] for each in (MUTUAL, FORWARD_ONLY, BACKWARD_ONLY))
        figures: dict[str, Estimate] = {}
        if total:
            figures = {
                "forward": proportion_interval(mutual + forward_only, total),
                "backward": proportion_interval(mutual + backward_only, total),
                "mutual": proportion_interval(mutual, total),
                "asymmetry": asymmetry_interval(forward_only, backward_only, total),
            }
        bleu = BLEU.compute_bleu(self.bleu[:4], self.bleu[4:8], self.bleu[8], self.bleu[9], smooth_method="exp")
        return Shares(
            pairs=total,
            **{key: figures[key].value if total else None for key in FIGURES},
            intervals={key: (figure.low, figure.high) for key, figure in figures.items()},
            too_long=self.verdicts[TOO_LONG],
            similarity={metric: self.sums[metric] / self.scored[metric] for metric in METRICS if self.scored[metric]},
            corpus_bleu=bleu.score if is_system else None,
            p_value=paired_p_value(self.wins, self.losses) if is_tested else None,
        )


def summarise(rows: Iterable[Row], signature: str, by: str | None = None, systems: Sequence[str] = ()) -> MiResult:
    """With `systems`, each line's rows must come together and in that order."""
    overall = _Counts()
    groups: defaultdict[str, _Counts] = defaultdict(_Counts)
    first_verdict = TOO_LONG
    for place, row in enumerate(rows):
        overall.add(row)
        if by is not None:
            groups[key_text(row[by]) or _NO_VALUE].add(row)
        elif systems:
            system, verdict = groups[systems[place % len(systems)]], row["verdict"]
            system.add(row)
            system.add_bleu(row)
            if place % len(systems) == 0:
                first_verdict = verdict
            elif TOO_LONG not in (verdict, first_verdict):
                system.wins += verdict == MUTUAL and first_verdict != MUTUAL
                system.losses += verdict != MUTUAL and first_verdict == MUTUAL
    shares = {
        name: groups[name].shares(is_system=bool(systems), is_tested=name in systems[1:])
        for name in systems or sorted(groups)
    }
    return MiResult(**vars(overall.shares()), groups=shares, signature=signature)


def table_cells(result: MiResult) -> tuple[list[str], list[list[str]]]:
    """The header and rows, as text, for the terminal and the report."""
    of_systems = any(group.corpus_bleu is not None for group in result.groups.values())
    tested = any(group.p_value is not None for group in result.groups.values())
    header = ["", "pairs", *FIGURES.values(), *["p"] * tested, *["corpus BLEU"] * of_systems]
    header += [f"mean {METRICS[metric]}" for metric in result.similarity]
    rows = []
    for name, shares in [*result.groups.items(), *([] if of_systems else [("all", result)])]:
        cells = [name, f"{shares.pairs:,}"]
        for key in FIGURES:
            interval = shares.intervals.get(key)
            cells.append(f"{getattr(shares, key):.2f} ({interval[0]:.1f} to {interval[1]:.1f})" if interval else "-")
        cells += [_formatted(shares.p_value, ".2g")] * tested + [_formatted(shares.corpus_bleu, ".1f")] * of_systems
        cells += [
            _formatted(shares.similarity.get(key), ".1f" if key == "bleu" else ".3f") for key in result.similarity
        ]
        rows.append(cells)
    return header, rows


def _formatted(value: float | None, style: str) -> str:
    return "-" if value is None else format(value, style)
