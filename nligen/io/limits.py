"""How much input is too much. docs/input.md states the same figures."""

from ..errors import InputError

# A row past one of these is set aside, and the rest of the file runs.
MAX_SENTENCE_CHARS = 100_000
MAX_ROW_CHARS = 1_000_000
MAX_NESTING = 32

# A file past one of these is refused, because it cannot be read in bounded memory or time.
MAX_PIECE_CHARS = 32_000_000  # what is parsed in one go: a line, a quoted cell, a JSON value
MAX_COLUMNS = 2_000
MAX_UNPACKED_RATIO = 250  # text packs 3 to 30 times
ALWAYS_UNPACKED_BYTES = 64_000_000  # up to here the ratio is not looked at
MAX_HELD_BYTES = 1_000_000_000  # what a library unpacks in one go: a Parquet row group, a workbook's table of strings


def check_unpacked_size(name: str, packed: int, unpacked: int) -> None:
    if unpacked > max(ALWAYS_UNPACKED_BYTES, MAX_UNPACKED_RATIO * packed):
        raise InputError(
            f"{name} unpacks to more than {MAX_UNPACKED_RATIO} times its size. "
            "If it really is data, give it as an unpacked CSV or JSON Lines file."
        )


def check_column_count(name: str, count: int) -> None:
    if count > MAX_COLUMNS:
        raise InputError(f"{name} has more than {MAX_COLUMNS:,} columns. Keep those that you need, one sentence a row.")
