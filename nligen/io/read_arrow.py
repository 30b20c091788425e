"""Inputs that declare their types: Parquet files, dataset folders, and hub data sets."""

import contextlib
import hashlib
import json
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet as pq

from ..errors import InputError, NligenError, unknown_choice
from .content import Content
from .limits import MAX_HELD_BYTES, check_column_count
from .raw_table import RawRow, RawTable

_BATCH_ROWS = 256
_SPLIT_FILE = re.compile(r"(train|validation|dev|test)(_[a-z0-9_]*[a-z][0-9]*)?(?![a-z])")


def read_parquet(content: Content) -> RawTable:
    with _reading(content.name):
        schema = pq.read_schema(content.open())
    return _table(content.name, "Parquet", schema, lambda: _parquet_batches(content.name, content.open()))


def read_folder(folder: Path, split: str | None, name: str) -> tuple[RawTable, str]:
    """The rows of a dataset folder, and a hash of the files that hold them."""
    with _reading(name):
        files = _data_files(folder, split, name)
        digest = hashlib.sha256()
        schemas = []
        for file in files:
            with file.open("rb") as stream:
                digest.update(hashlib.file_digest(stream, "sha256").digest())
                stream.seek(0)
                schemas.append(
                    pq.read_schema(stream) if file.suffix == ".parquet" else pa.ipc.open_stream(stream).schema
                )
    for file, schema in zip(files, schemas, strict=True):
        if not schema.equals(schemas[0]) or _class_names(schema) != _class_names(schemas[0]):
            raise InputError(f"{file} and {files[0]} differ in their columns or labels. Give one file at a time.")

    def batches() -> Iterator[pa.RecordBatch]:
        for file in files:
            with file.open("rb") as stream:
                yield from _parquet_batches(name, stream) if file.suffix == ".parquet" else pa.ipc.open_stream(stream)

    return _table(name, "dataset folder", schemas[0], batches), digest.hexdigest()


def read_hub(name: str) -> tuple[RawTable, str]:
    """The rows of `hf:NAME[:CONFIG]:SPLIT`, and a hash of them. `datasets` caches them on disk and maps them."""
    repository, *parts = name.removeprefix("hf:").split(":")
    if not repository or len(parts) > 2 or not all(parts):
        raise InputError(f"Cannot read {name!r}. Write hf:NAME:SPLIT or hf:NAME:CONFIG:SPLIT.")
    import datasets  # slow to import

    had_bars = datasets.is_progress_bar_enabled()
    datasets.disable_progress_bars()
    try:
        loaded = datasets.load_dataset(repository, *parts[:-1], split=parts[-1] if parts else None)
    except Exception as error:  # of many types, from datasets, the hub client and the network
        cause = " ".join(str(error).split())[:400].rstrip(".")
        raise InputError(
            f"Cannot load {name}: {cause}. Check the name (hf:NAME[:CONFIG]:SPLIT) and the network, or give a file."
        ) from error
    finally:
        if had_bars:
            datasets.enable_progress_bars()
    dataset = (loaded if parts else loaded[_pick_split(name, list(loaded), None)]).with_format("arrow")
    table = _table(name, "hub data set", dataset.features.arrow_schema, lambda: dataset.iter(_BATCH_ROWS))
    digest = hashlib.sha256(repr(table.class_names).encode())
    for _, row in table.rows():
        digest.update(ascii(row).encode())
    return table, digest.hexdigest()


def _data_files(folder: Path, split: str | None, name: str) -> list[Path]:
    if (folder / "dataset_dict.json").is_file():  # both of these are from `save_to_disk`
        splits = json.loads((folder / "dataset_dict.json").read_bytes())["splits"]
        return _data_files(folder / _pick_split(name, splits, split), None, name)
    if (folder / "dataset_info.json").is_file() and (folder / "state.json").is_file():
        if split is not None:
            raise InputError(f"{folder} has no splits. Give the folder alone.")
        files = [
            folder / entry["filename"] for entry in json.loads((folder / "state.json").read_bytes())["_data_files"]
        ]
        if not files:
            raise InputError(f"{name} has no rows. Give a data set with at least one sentence.")
        return files
    if split == "rejected" and (rejected := sorted(folder.glob("rejected/*.parquet"))):
        return rejected
    by_split: dict[str, list[Path]] = {}
    for file in sorted(folder.glob("data/[!.]*.parquet")) or sorted(folder.glob("[!.]*.parquet")):
        match = _SPLIT_FILE.match(file.name)
        by_split.setdefault(match[0] if match else "train", []).append(file)
    if not by_split:
        raise InputError(
            f"{folder} is not a dataset folder: it has no Parquet files and is not from save_to_disk. "
            "Name a file in it, or if a job was writing it, run that job to its end."
        )
    return by_split[_pick_split(name, list(by_split), split)]


def _pick_split(name: str, splits: Sequence[str], wanted: str | None) -> str:
    if wanted is None:
        # Never `train` by default: given to --test or --exclude, it would quietly be the wrong rows.
        if len(splits) != 1:
            raise InputError(f"{name} has the splits {', '.join(splits)}. Name one, as in {name}:{splits[0]}.")
        return splits[0]
    if wanted not in splits:
        raise unknown_choice("split", wanted, splits)
    return wanted


def _parquet_batches(name: str, stream: IO[bytes]) -> Iterator[pa.RecordBatch]:
    file = pq.ParquetFile(stream, buffer_size=1 << 16, pre_buffer=False)
    for group in range(file.num_row_groups):
        if file.metadata.row_group(group).total_byte_size > MAX_HELD_BYTES:
            raise InputError(f"{name} has a row group of over {MAX_HELD_BYTES:,} bytes. Save it with smaller groups.")
        yield from file.iter_batches(_BATCH_ROWS, row_groups=[group], use_threads=False)


def _table(name: str, description: str, schema: pa.Schema, batches: Callable[[], Iterator[Any]]) -> RawTable:
    check_column_count(name, len(schema))
    if len(set(schema.names)) < len(schema):
        raise InputError(f"{name} has two columns of the same name. Rename one of them.")

    def rows() -> Iterator[RawRow]:
        with _reading(name):
            yield from enumerate((row for batch in batches() for row in batch.to_pylist()), 1)

    plain = pa.schema([(field.name, _plain_type(field.type)) for field in schema])
    return RawTable(description, schema.names, rows, plain, _class_names(schema))


def _plain_type(kind: pa.DataType) -> pa.DataType:
    """The type without the details of its storage, which would get in the way of writing it again."""
    if pa.types.is_dictionary(kind):
        return _plain_type(kind.value_type)
    return pa.string() if kind in (pa.null(), pa.large_string(), pa.string_view()) else kind


def _class_names(schema: pa.Schema) -> dict[str, list[str]]:
    """The names of each ClassLabel column, from the metadata that `datasets` stores with a schema."""
    try:
        features = json.loads(schema.metadata[b"huggingface"])["info"]["features"]
        return {
            column: [str(name) for name in feature["names"]]
            for column, feature in features.items()
            if isinstance(feature, dict) and feature.get("_type") == "ClassLabel"
        }
    except (AttributeError, KeyError, TypeError, ValueError):
        return {}


@contextlib.contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except (NligenError, PermissionError):
        raise
    except (pa.ArrowException, OSError, ValueError, KeyError, OverflowError) as error:
        cause = " ".join(str(error).split())[:200].rstrip(".")
        raise InputError(f"{name} is damaged or unfinished ({cause}). Copy or save it again.") from error
