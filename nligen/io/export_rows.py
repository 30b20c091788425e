"""Sampling, splitting and grouping the rows of an export. They wait in a temporary database, not in memory."""

import hashlib
import itertools
import json
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from ..errors import InputError
from ..labels import CONTRADICTION, ENTAILMENT
from ..rows import GENERATED, SCORES
from .cells import json_ready, key_text
from .source import Record

Row = dict[str, Any]

_PROVENANCE = (
    *("origin", "source_row", "source_id", "generator", "seed", "sample", "judge"),
    *SCORES,
    *("reason", "note"),
)
_SPLIT_NAMES = {2: ("train", "test"), 3: ("train", "validation", "test")}


def parse_split(text: str) -> dict[str, float]:
    """`90,10` or `0.8,0.1,0.1` as the share of each split."""
    try:
        sizes = [float(part.strip().removesuffix("%")) for part in text.split(",")]
    except ValueError:
        sizes = []
    total = sum(sizes)
    if len(sizes) not in _SPLIT_NAMES or min(sizes) <= 0 or not (abs(total - 1) < 1e-6 or abs(total - 100) < 1e-4):
        raise InputError(
            f"Cannot read --split {text!r}. Give shares that add up to 100: "
            "90,10 for train and test, or 80,10,10 for train, validation and test."
        )
    return {name: size / total for name, size in zip(_SPLIT_NAMES[len(sizes)], sizes, strict=True)}


class ExportRows:
    """Rows whose hypotheses have the same `key` are a family: they share a split, and make triplets together."""

    def __init__(self, records: Iterable[Record], key: Callable[[str], str], seed: int) -> None:
        def draw(*parts: object) -> bytes:  # a seeded random order that does not depend on the order of the rows
            return hashlib.blake2b(ascii((seed, *parts)).encode(), digest_size=16).digest()

        self._db = sqlite3.connect("")  # on disk, and gone when it is closed
        self._db.execute("CREATE TABLE rows (place INTEGER PRIMARY KEY, family, draw, generated, label, cells, split)")
        self._db.executemany(
            "INSERT INTO rows VALUES (NULL, ?, ?, ?, ?, ?, '')",
            (
                (
                    draw(key(record.hypothesis)),
                    draw(record.premise, record.hypothesis, record.label),
                    key_text(record.extra.get("origin")).lower() == GENERATED,
                    record.label,
                    json.dumps(_cells(record)),
                )
                for record in records
            ),
        )
        self._db.execute("CREATE INDEX by_family ON rows (family)")

    def close(self) -> None:
        self._db.close()

    def count(self, *, generated: bool | None = None) -> int:
        query = "SELECT COUNT(*) FROM rows WHERE generated = COALESCE(?, generated)"
        return int(self._db.execute(query, (generated,)).fetchone()[0])

    def count_doubtful(self) -> tuple[int, int]:
        """The generated rows that have no scores, and those that were rejected."""
        query = (
            "SELECT TOTAL(reason = '' AND score IS NULL), TOTAL(reason != '') FROM (SELECT "
            "COALESCE(json_extract(cells, '$.reason'), '') AS reason, json_extract(cells, '$.p_entailment') AS score "
            "FROM rows WHERE generated)"
        )
        unjudged, rejected = self._db.execute(query).fetchone()
        return int(unjudged), int(rejected)

    def keep_sample(self, size: int, *, generated: bool | None = None) -> None:
        """Keep `size` rows, or `size` of the generated rows. A larger sample holds every smaller one."""
        self._db.execute(
            "DELETE FROM rows WHERE place IN (SELECT place FROM rows WHERE generated = COALESCE(?, generated) "
            "ORDER BY draw, place LIMIT -1 OFFSET ?)",
            (generated, min(size, self.count())),
        )

    def keep_triplet_rows(self) -> None:
        """Keep the entailments and contradictions of the families that have both."""
        labels = (ENTAILMENT, CONTRADICTION)
        self._db.execute("DELETE FROM rows WHERE label NOT IN (?, ?)", labels)
        # A premise with both labels would be its own negative.
        self._db.execute(
            "DELETE FROM rows WHERE (family, json_extract(cells, '$.premise')) IN (SELECT family, "
            "json_extract(cells, '$.premise') FROM rows GROUP BY 1, 2 HAVING COUNT(DISTINCT label) > 1)"
        )
        self._db.execute(
            "DELETE FROM rows WHERE family IN (SELECT family FROM rows GROUP BY 1 HAVING COUNT(DISTINCT label) < 2)"
        )

    def assign_splits(self, shares: Mapping[str, float]) -> None:
        """Give each split its share of the families, and at least one."""
        families = self._db.execute("SELECT COUNT(DISTINCT family) FROM rows").fetchone()[0]
        first, *others = shares
        sizes = {name: max(1, round(shares[name] * families)) for name in others}
        sizes[first] = families - sum(sizes.values())
        if sizes[first] < 1:
            raise InputError(f"{families} hypotheses are too few for these splits. Change or leave out --split.")
        start = 0
        for name, size in sizes.items():
            self._db.execute(
                "UPDATE rows SET split = ? WHERE family IN "
                "(SELECT DISTINCT family FROM rows ORDER BY family LIMIT ? OFFSET ?)",
                (name, size, start),
            )
            start += size

    def rows(self, split: str = "") -> Iterator[Row]:
        """In the order of the input."""
        for (cells,) in self._db.execute("SELECT cells FROM rows WHERE split = ? ORDER BY place", (split,)):
            yield json.loads(cells)

    def triplets(self, split: str = "") -> Iterator[tuple[Row, Row]]:
        """An entailing and a contradicting row. Each premise is used; those of the rarer label take turns."""
        query = "SELECT family, cells FROM rows WHERE split = ? ORDER BY MIN(place) OVER (PARTITION BY family), place"
        for _, family in itertools.groupby(self._db.execute(query, (split,)), key=lambda found: found[0]):
            by_premise: dict[str, Row] = {}
            for _, cells in family:
                row = json.loads(cells)
                by_premise.setdefault(row["premise"], row)
            positives = [row for row in by_premise.values() if row["label"] == ENTAILMENT]
            negatives = [row for row in by_premise.values() if row["label"] == CONTRADICTION]
            for turn in range(max(len(positives), len(negatives))):
                yield positives[turn % len(positives)], negatives[turn % len(negatives)]


def _cells(record: Record) -> Row:
    return {
        "row": record.row,
        "id": record.id,
        "premise": record.premise,
        "hypothesis": record.hypothesis,
        "label": record.label,
        **{name: json_ready(record.extra[name]) for name in _PROVENANCE if name in record.extra},
    }
