"""The one reader: any input as a stream of records.

Opening an input reads it through once. So every fault in it is reported before a model loads, and its types and
counts are known before the first row is used.
"""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa

from ..errors import InputError
from ..labels import LABELS
from .cells import UNWRITABLE, ColumnType, cell_text, key_text
from .columns import REVIEW_DROP, REVIEW_KEEP, ReadOptions, find_columns, names_sentences
from .formats import locate, open_table
from .label_names import UNKNOWN, LabelNames, label_key
from .limits import MAX_ROW_CHARS, MAX_SENTENCE_CHARS
from .raw_table import Skipped

__all__ = ["ReadOptions", "Record", "Skipped", "Source", "open_source"]

logger = logging.getLogger(__name__)

_STRAY_LABELS = 0.01  # up to this share of unknown labels are slips; more mean a scheme that needs --label-map


@dataclass(frozen=True, slots=True)
class Record:
    row: int  # from 1: the line in a text file, the row in a sheet, else the place among the rows
    id: str | None
    hypothesis: str
    premise: str | None
    label: str | None  # one of LABELS, NOT_ENTAILMENT or None
    extra: dict[str, Any]  # the other columns, as `Source.extra_schema` declares them


class Source:
    """An input that can be iterated any number of times in bounded memory. `len` counts its usable rows."""

    def __init__(self, src: str | Path, options: ReadOptions, *, pairs: bool, labels: bool) -> None:
        self.name = "standard input" if str(src) == "-" else str(src)
        self._needs_premise, self._needs_label = pairs, labels
        self.path, part = locate(src)
        self._table, self.sha256 = open_table(self.name, self.path, part, options)
        if not self._table.columns:
            raise InputError(f"{self.name} has no rows. Give a file with at least one sentence.")
        self.columns = find_columns(self.name, self._table.columns, options, pairs=pairs, labels=labels)
        self._labels = LabelNames(options.label_map, self._table.class_names.get(self.columns.get("label", ""), ()))

        self.label_problem = self._survey()
        self._must_warn = self.label_problem is not None
        if self.label_problem:
            if labels or options.label_column is not None or options.label_map is not None:
                raise InputError(self.label_problem)
            # Nobody asked for labels, and these are some other kind. They travel on as the user's own column.
            self.columns = {role: name for role, name in self.columns.items() if role not in ("label", "review")}
            self._survey()
        if not self._count:
            if self.skipped.total:
                raise InputError(
                    f"{self.name} has no usable rows: {self.skipped.describe()}. It was read as {self.description}. "
                    "Correct the rows, or name other columns with --column, --premise-column or --label-column."
                )
            raise InputError(f"{self.name} has no rows. Give a file with at least one sentence.")

    @property
    def has_premises(self) -> bool:
        return "premise" in self.columns

    @property
    def has_labels(self) -> bool:
        return "label" in self.columns

    @property
    def description(self) -> str:
        """How the input was read, in one line."""
        return f"{self._table.description}; " + ", ".join(f"{role} {name!r}" for role, name in self.columns.items())

    def ignore_labels(self) -> None:
        """For a caller that has no use for labels: do not warn that they are of an unknown kind."""
        self._must_warn = False

    def sentences(self) -> Iterator[str]:
        """Every premise and hypothesis, and the text of each other column that is named as one usually is."""
        self.ignore_labels()
        others = [name for name in self._others if names_sentences(name)]
        for record in self:
            texts = (record.hypothesis, record.premise, *(record.extra[name] for name in others))
            yield from (text for text in texts if text and isinstance(text, str))

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[Record]:
        if self._must_warn:  # only now, as a caller may rather raise the problem
            self._must_warn = False
            logger.warning("%s For now it is kept as an ordinary column, and no row has a label.", self.label_problem)
        count = 0
        for number, cells in self._table.rows():
            record = self._record(number, cells)
            if isinstance(record, Record):
                for name, kind in self._types.items():
                    record.extra[name] = kind.convert(record.extra[name])
                count += 1
                if count > self._count:
                    break
                yield record
        if count != self._count:
            raise InputError(f"{self.name} changed while it was being read. Run again once it is complete.")

    def _survey(self) -> str | None:
        """Count the rows and settle the types of the other columns. Returns what is wrong with the labels."""
        declared = self._table.schema
        self._others = [name for name in self._table.columns if name not in self.columns.values()]
        self._types = {name: ColumnType(name) for name in self._others} if declared is None else {}
        self.skipped = Skipped()
        self.unlabelled = 0  # usable rows with no label, in an input that has labels
        self._count = labelled = 0
        unknown = Skipped()
        problem = None
        for number, cells in self._table.rows():
            record = self._record(number, cells)
            if isinstance(record, str):
                self.skipped.add(record, number)
            else:
                self._count += 1
                labelled += record.label is not None
                self.unlabelled += record.label is None and self.has_labels
                for name, kind in self._types.items():
                    kind.see(record.extra[name])
            lacks_label = record == "unknown_label" if isinstance(record, str) else record.label is None
            if lacks_label and isinstance(cells, dict):
                column, value = self._label_cell(cells)
                if self._labels.read(value) == UNKNOWN:
                    unknown.add("unknown_label", number)
                    problem = problem or f"Line {number} of {self.name}: {self._explain_label(column, value)}."
        self.extra_schema: pa.Schema = pa.schema(
            [(name, self._types[name].arrow()) if declared is None else declared.field(name) for name in self._others]
        )
        if unknown.total > _STRAY_LABELS * (labelled + unknown.total):
            return problem
        if unknown.total and not self._needs_label:
            logger.warning("%s: read as unlabelled: %s.", self.name, unknown.describe())
        return None

    def _record(self, number: int, cells: dict[str, Any] | str) -> Record | str:
        """The row as a record, or the reason to set it aside."""
        if isinstance(cells, str):
            return cells
        whole = "".join([value if type(value) is str else cell_text(value) for value in cells.values() if value])
        if len(whole) > MAX_ROW_CHARS:
            return "too_long"
        if not whole.isascii() and UNWRITABLE.search(whole):
            return "bad_encoding"
        columns = self.columns
        hypothesis = _sentence(cells.get(columns["hypothesis"]))
        premise = _sentence(cells.get(columns["premise"])) if "premise" in columns else ""
        if hypothesis is None or (premise is None and self._needs_premise):
            return "not_text"
        if not hypothesis or (not premise and self._needs_premise):
            return "empty"
        if max(len(hypothesis), len(premise or "")) > MAX_SENTENCE_CHARS:
            return "too_long"
        if "review" in columns and label_key(cells.get(columns["review"])) == REVIEW_DROP:
            return "dropped_in_review"
        label = self._labels.read(self._label_cell(cells)[1]) if "label" in columns else None
        if self._needs_label and label in (None, UNKNOWN):
            return "unlabelled" if label is None else "unknown_label"
        return Record(
            row=number,
            id=(key_text(cells.get(columns["id"])) or None) if "id" in columns else None,
            hypothesis=hypothesis,
            premise=premise or None,
            label=None if label == UNKNOWN else label,
            extra={name: cells.get(name) for name in self._others},
        )

    def _explain_label(self, column: str | None, value: Any) -> str:
        if column == self.columns.get("review"):
            marks = ", ".join((REVIEW_KEEP, REVIEW_DROP, *LABELS))
            return f"the column {column!r} holds {key_text(value)[:40]!r}. Empty that cell, or write one of: {marks}"
        return f"the column {column!r} holds {self._labels.explain(value)}"

    def _label_cell(self, cells: dict[str, Any]) -> tuple[str | None, Any]:
        """The column and value that give a row's label. A reviewer's correction comes before the label itself."""
        review, label = self.columns.get("review"), self.columns.get("label")
        if review is not None and label_key(cells.get(review)) not in ("", REVIEW_KEEP):
            return review, cells[review]
        return label, None if label is None else cells.get(label)


def _sentence(value: Any) -> str | None:
    """A cell as a sentence: empty for a null, and None for a list or an object."""
    if isinstance(value, bytes):  # Parquet from tools that do not mark their strings
        value = value.decode(errors="surrogateescape")
        return None if UNWRITABLE.search(value) else value.strip()
    return None if isinstance(value, list | dict) else cell_text(value).strip()


def open_source(
    src: str | Path,
    options: ReadOptions = ReadOptions(),  # noqa: B008 (it is frozen)
    *,
    pairs: bool = False,
    labels: bool = False,
) -> Source:
    """Open a file, a dataset folder, `-` or `hf:NAME:SPLIT`.

    `pairs` requires a premise column and `labels` a label column; rows that lack the value are then set aside.
    """
    try:
        source = Source(src, options, pairs=pairs, labels=labels)
    except OSError as error:
        raise InputError(
            f"Cannot read {src}: {error.strerror or error}. Check the path and its permissions."
        ) from error
    if source.skipped.total:
        logger.warning("%s: set aside %s.", source.name, source.skipped.describe())
    return source
