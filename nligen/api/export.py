"""`nligen.export`: hand a dataset to the next tool, or to a person."""

import contextlib
import logging
import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..errors import InputError, unknown_choice
from ..io.atomic import write_text
from ..io.export_files import provenance_beside, split_path, write_pairs, write_review, write_triplets
from ..io.export_rows import ExportRows, parse_split
from ..io.formats import locate
from ..io.manifest import TOTAL, Counts, InputFile, Manifest, describe_output, library_versions, manifest_beside
from ..io.source import ReadOptions, Record, Source, open_source
from ..io.tables import check_output_name, output_format
from ..jobs.destination import check_not_an_input, check_replaceable, stale_companions
from ..jobs.verifying import WRITTEN
from ..judging.checks import duplicate_key
from ..progress import OnProgress, Progress, ignore_progress

logger = logging.getLogger(__name__)

# Each kind of export, with the options that apply to it.
_KINDS = {"nli": ("ratio", "split"), "triplets": ("split",), "review": ("limit",)}


@dataclass(frozen=True)
class Export:
    files: dict[str, int]  # each data file, with its rows
    generated: int  # the input rows that went into them
    original: int
    left_out: int  # usable input rows that were not sampled, or are in no triplet
    set_aside: dict[str, int]  # unusable input rows, by reason


def export(
    source: str | Path,
    output: str | Path,
    *,
    as_: str = "nli",
    ratio: float | None = None,
    split: str | None = None,
    limit: int | None = None,
    seed: int = 0,
    column: str | None = None,
    premise_column: str | None = None,
    label_column: str | None = None,
    label_map: str | None = None,
    encoding: str | None = None,
    overwrite: bool = False,
    on_progress: OnProgress = ignore_progress,
) -> Export:
    """Write labelled pairs as `nli` (three columns), as `triplets`, or as a `review` workbook.

    `ratio` is the generated rows to keep for each original one. `split`, such as "80,10,10", writes a file for each
    split and keeps the rows of a hypothesis together. `limit` samples the rows to review.
    """
    path = Path(output)
    _check_options(as_, path, ratio, split, limit)
    shares = parse_split(split) if split is not None else {}
    paths = {name: split_path(path, name) for name in shares or [""]}
    location, _ = locate(source)
    for file in paths.values():
        for written in [*_files_of(as_, file), manifest_beside(file)]:
            check_not_an_input(written, [location] if location else [])
            check_replaceable(written, overwrite)

    options = ReadOptions(column, premise_column, label_column, label_map, encoding)
    pairs = open_source(source, options, pairs=True, labels=True)
    settings = {"as": as_, "ratio": ratio, "split": split, "seed": seed, **vars(options)}
    with contextlib.closing(ExportRows(_reporting(pairs, on_progress), duplicate_key, seed)) as rows:
        _select(rows, pairs.name, as_, ratio, limit)
        if shares:
            rows.assign_splits(shares)
        if as_ != "review" and "review" not in pairs.columns:  # a workbook for review carries no scores
            _warn_of_doubtful_labels(rows)
        used = {"generated": rows.count(generated=True), "original": rows.count(generated=False)}
        left_out = len(pairs) - rows.count()
        files: dict[str, int] = {}
        for name, file in paths.items():
            on_progress(Progress("Writing", len(files), len(paths), file.name))
            stale = stale_companions(file, _files_of(as_, file), [InputFile(name=pairs.name, sha256=pairs.sha256)])
            for earlier in (manifest_beside(file), *stale):  # they must never describe another file
                earlier.unlink(missing_ok=True)
            if as_ == "review":  # no manifest: the workbook is there to be changed
                files[str(file)] = write_review(file, rows.rows(), pairs.extra_schema.names)
                continue
            count = write_pairs(file, rows.rows(name)) if as_ == "nli" else write_triplets(file, rows.triplets(name))
            counts = {"input": {**used, "left_out": left_out, **pairs.skipped.counts}, WRITTEN: {as_: count}}
            _write_manifest(_files_of(as_, file), count, pairs, settings, counts)
            files[str(file)] = count
    if shares and "validation" not in shares and (unused := split_path(path, "validation")).exists():
        logger.warning("%s is not from this export, and may share rows with its splits.", unused)
    return Export(files, used["generated"], used["original"], left_out, pairs.skipped.counts)


def _check_options(kind: str, path: Path, ratio: float | None, split: str | None, limit: int | None) -> None:
    if kind not in _KINDS:
        raise unknown_choice("kind for --as", kind, _KINDS)
    for name, value in {"ratio": ratio, "split": split, "limit": limit}.items():
        if value is not None and name not in _KINDS[kind]:
            raise InputError(f"--{name} does not apply to --as {kind}. Leave it out.")
    if ratio is not None and not 0 <= ratio < math.inf:
        raise InputError("--ratio is the generated rows for each original one. Give 0 or more, such as 0.5 or 2.")
    if limit is not None and limit < 1:
        raise InputError("--limit must be at least 1.")
    if kind == "review" and output_format(path) != "xlsx":
        raise InputError("--as review writes a workbook. Give -o a name that ends in .xlsx.")
    check_output_name(path)


def _files_of(kind: str, file: Path) -> list[Path]:
    return [file, provenance_beside(file)] if kind == "triplets" else [file]


def _reporting(pairs: Source, on_progress: OnProgress) -> Iterator[Record]:
    for done, record in enumerate(pairs):
        if done % 5000 == 0:
            on_progress(Progress("Reading", done, len(pairs)))
        yield record


def _select(rows: ExportRows, name: str, kind: str, ratio: float | None, limit: int | None) -> None:
    if ratio is not None:
        original, generated = rows.count(generated=False), rows.count(generated=True)
        if not original:
            raise InputError(f"{name} has no original rows for --ratio to go by. Leave it out.")
        wanted = round(min(ratio * original, 2**62))
        if wanted > generated:
            logger.warning("--ratio %g asks for %d generated rows, but %s has %d.", ratio, wanted, name, generated)
        rows.keep_sample(wanted, generated=True)
    if limit is not None:
        rows.keep_sample(limit)
    if kind == "triplets":
        rows.keep_triplet_rows()
        if not rows.count():
            raise InputError(
                f"No hypothesis in {name} has both an entailment and a contradiction, so there are no triplets. "
                "Run nligen augment on it with both labels."
            )


def _warn_of_doubtful_labels(rows: ExportRows) -> None:
    unjudged, rejected = rows.count_doubtful()
    if unjudged:
        logger.warning("Generated rows that no judge has checked: %s. Run nligen filter first.", f"{unjudged:,}")
    if rejected:
        logger.warning("Rows that nligen rejected, exported with the labels that they failed: %s.", f"{rejected:,}")


def _write_manifest(files: list[Path], count: int, pairs: Source, settings: dict[str, Any], counts: Counts) -> None:
    manifest = Manifest(
        command="export",
        settings=settings,
        inputs={"input": InputFile(name=pairs.name, sha256=pairs.sha256)},
        models={},
        versions=library_versions(),
        devices=[],
        counts={stage: {**outcomes, TOTAL: sum(outcomes.values())} for stage, outcomes in counts.items()},
        set_aside=pairs.skipped.lines,
        outputs=[describe_output(file, file.name, count if file == files[0] else None) for file in files],
    )
    write_text(manifest_beside(files[0]), manifest.model_dump_json(indent=2) + "\n")
