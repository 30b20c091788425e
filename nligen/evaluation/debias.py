"""Z-filtering (Wu, Gardner, Stenetorp and Dasigi, 2022): drop generated rows that would strengthen a shortcut.

The original rows are accepted first. A generated row is then accepted unless it has one of the features that, among
the rows accepted so far, are most tied to its own label.
"""

import zlib
from collections.abc import Callable, Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from ..labels import LABELS
from ..rows import ORIGINAL, Row
from .features import pair_features, z_scores

TOP_FEATURES = 20  # for each label
MIN_Z = 3.0  # a weaker tie may be chance, so a set with no shortcut keeps nearly all its rows
_ROWS_BETWEEN_RANKINGS = 12
_BUCKETS = 1 << 21  # features are counted by hash in a table of fixed size: 50 MB for any number of rows


def biased_rows(read_rows: Callable[[], Iterable[Row]]) -> Iterator[bool]:
    """For each row in order, whether to drop it. Original rows are never dropped.

    `read_rows` is called twice and must give the same rows, with `premise`, `hypothesis`, `label` and `origin`.
    """
    counts = np.zeros((_BUCKETS, len(LABELS)), dtype=np.int64)
    label_counts = np.zeros(len(LABELS))
    for row in read_rows():
        if row["label"] in LABELS:
            label_counts[LABELS.index(row["label"])] += 1
            if row["origin"] == ORIGINAL:
                counts[_buckets(row), LABELS.index(row["label"])] += 1
    # The paper expects a third each. The set's own shares also serve a run that asked for fewer labels.
    shares = label_counts / max(label_counts.sum(), 1)

    watched, top = _rank(counts, np.flatnonzero(counts.any(axis=1)), shares)
    accepted: list[list[int]] = []
    for row in read_rows():
        if row["origin"] == ORIGINAL or row["label"] not in LABELS:
            yield False
            continue
        buckets, label = _buckets(row), LABELS.index(row["label"])
        biased = not top[label].isdisjoint(buckets)
        yield biased
        if not biased:
            counts[buckets, label] += 1
            accepted.append(buckets)
        if len(accepted) == _ROWS_BETWEEN_RANKINGS:
            # Only the features of the new rows have moved, so no other can have joined those above MIN_Z.
            watched, top = _rank(counts, np.union1d(watched, np.concatenate(accepted)), shares)
            accepted.clear()


def _buckets(row: Row) -> list[int]:
    features = pair_features(row["premise"], row["hypothesis"])
    return list({zlib.crc32(feature.encode("utf-8", "replace")) % _BUCKETS for feature in features})


def _rank(
    counts: NDArray[np.int64], buckets: NDArray[np.intp], shares: NDArray[np.float64]
) -> tuple[NDArray[np.intp], list[set[int]]]:
    """Of `buckets` (sorted, so that ties break alike in every run): those above MIN_Z, and each label's top ones."""
    scores = z_scores(counts[buckets], shares)
    tied = scores.max(axis=1) >= MIN_Z
    buckets, scores = buckets[tied], scores[tied]
    top = []
    for column in scores.T:
        best = np.argsort(-column, kind="stable")[:TOP_FEATURES]
        top.append(set(buckets[best[column[best] >= MIN_Z]].tolist()))
    return buckets, top
