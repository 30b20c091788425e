"""The two inputs of `mi`, a table of pairs or line-aligned text files, as one kind of row."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import pyarrow as pa

from ..errors import InputError, unknown_choice
from ..io.cells import key_text
from ..io.columns import GIVE_PAIRS, plain_name
from ..io.content import Content
from ..io.formats import locate
from ..io.manifest import InputFile
from ..io.raw_table import Skipped
from ..io.source import ReadOptions, open_source
from ..io.tables import output_format
from ..io.text_file import TextFile
from ..rows import REVERSE_SCORES, Layout, Row
from .planning import describe_input

MAX_GROUPS = 200
_UNDECODED = re.compile("[\ud800-\udfff]")
_JOIN_TABLES = "To score several pair files as one, pipe them in: cat A B | nligen mi -"


class PairTable:
    """Any table of pairs. `reserved` are the names of the score columns, which the user's own give way to."""

    def __init__(self, src: str | Path, columns: str | None, encoding: str | None, reserved: Sequence[str]) -> None:
        names = [name.strip() for name in columns.split(",")] if columns is not None else []
        if columns is not None and (len(names) != 2 or not all(names)):
            raise InputError(f"--columns takes two names or numbers, such as sentence1,sentence2; got {columns!r}.")
        first, second = names or (None, None)
        try:
            source = open_source(src, ReadOptions(premise_column=first, column=second, encoding=encoding), pairs=True)
        except InputError as error:
            raise InputError(_in_terms_of_mi(str(error))) from error
        source.ignore_labels()  # a paraphrase corpus has 0 and 1
        self._source = source
        self.files = {"input": describe_input(source)}
        self.skipped = source.skipped
        self.systems: list[str] = []

        self._layout = Layout(source, keeps_pairs=True, judged=False)
        fields = [field for field in self._layout.schema if field.name not in REVERSE_SCORES]  # scored afresh
        taken = {*reserved, *self._layout.schema.names}
        self._renamed = {field.name: field.name for field in fields}
        for name in reserved:
            while self._renamed.get(name) in taken:
                self._renamed[name] = f"input_{self._renamed[name]}"
        self.schema = pa.schema([field.with_name(self._renamed[field.name]) for field in fields])

    def __iter__(self) -> Iterator[Row]:
        for record in self._source:
            row = self._layout.pair_row(record, record.label)
            yield {new: row.get(old) for old, new in self._renamed.items()}

    def group_column(self, by: str) -> str:
        """The output column that holds the input column `by`."""
        source, written = self._source, self.schema.names
        known = {name: f"input_{name}" if f"input_{name}" in written else name for name in source.extra_schema.names}
        known = {name: column for name, column in known.items() if column in written}
        if source.has_labels:
            known |= {"label": "label", source.columns["label"]: "label"}
        if not known:
            raise InputError(f"{source.name} has no column to group by. Leave out --by.")
        column = known.get(by) or {plain_name(name): column for name, column in known.items()}.get(plain_name(by))
        if column is None:
            raise unknown_choice("column for --by", by, known)
        values = set()
        for row in self:
            values.add(key_text(row[column]))
            if len(values) > MAX_GROUPS:
                raise InputError(f"The column {by!r} has more than {MAX_GROUPS} values. Give --by a coarser one.")
        return column


class AlignedFiles:
    """A reference and some systems' outputs. Every line counts, so nothing is taken for a header or a column."""

    def __init__(self, reference: str | Path, others: Sequence[str | Path], encoding: str | None) -> None:
        names = [str(name) for name in (reference, *others)]
        self.systems = names[1:]
        if names.count("-") > 1 or len(set(self.systems)) < len(self.systems):
            raise InputError("The same file is given twice. Name each system's output once.")
        roles = ["reference", *(f"output of system {number}" for number in range(1, len(names)))]
        contents = [_open_text(name) for name in names]
        self.files = {
            role: InputFile(name=content.name, sha256=content.sha256)
            for role, content in zip(roles, contents, strict=True)
        }
        self._texts = [TextFile(content, encoding) for content in contents]
        self.schema = pa.schema(
            {"premise": pa.string(), "hypothesis": pa.string(), "source_row": pa.int64(), "system": pa.string()}
        )

        lengths = [sum(1 for _ in _sentences(text)) for text in self._texts]
        for name, length in zip(names, lengths, strict=True):
            if length != lengths[0]:
                raise InputError(
                    f"{names[0]} has {lengths[0]:,} lines and {name} has {length:,}. "
                    f"Give files of equal length, one sentence a line. {_JOIN_TABLES}"
                )
        self.skipped = Skipped()
        for number, sentence in enumerate(_sentences(self._texts[0]), 1):
            if not sentence:
                self.skipped.add("empty", number)
        if self.skipped.total == lengths[0]:
            raise InputError(f"{names[0]} has no sentences. Give a file with one a line.")

    def __iter__(self) -> Iterator[Row]:
        """Line by line, and within a line in the order of the systems."""
        for number, (reference, *outputs) in enumerate(zip(*map(_sentences, self._texts), strict=True), 1):
            if reference:
                for system, output in zip(self.systems, outputs, strict=True):
                    yield {"premise": reference, "hypothesis": output, "source_row": number, "system": system}


def _open_text(name: str) -> Content:
    path, part = locate(name)
    if name != "-" and (path is None or part or path.is_dir() or output_format(path)):
        raise InputError(f"Line-aligned files are plain text, and {name} is a table or a folder. {_JOIN_TABLES}")
    try:
        return Content(path, name)
    except OSError as error:
        raise InputError(f"Cannot read {name}: {error.strerror}. Check the path and its permissions.") from error


def _sentences(text: TextFile) -> Iterator[str]:
    for number, line in text.lines():
        if _UNDECODED.search(line):
            raise InputError(f"Line {number} of {text.name} is not {text.encoding}. Mend it, or give --encoding.")
        yield line.strip()


def _in_terms_of_mi(message: str) -> str:
    """The reader's advice names the flags of the NLI commands; this one has `--columns` in their place."""
    message = message.replace("--column, --premise-column or --label-column", "--columns A,B")
    message = message.replace(GIVE_PAIRS, "Give a second, line-aligned file, or a table of pairs.")
    advice = "Give a second, line-aligned file, or --columns A,B with two of:"
    return re.sub(r"Give --(premise-)?column (the name or number of )?(one|another) of:", advice, message)
