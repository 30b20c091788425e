"""`nligen.audit`: what a set of NLI pairs gives away."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ..errors import InputError
from ..evaluation.audit import audit_pairs
from ..evaluation.findings import Audit
from ..evaluation.pages import check_page_name
from ..evaluation.pairs import read_pairs
from ..evaluation.report import Digest, write_report
from ..io.formats import locate
from ..io.source import ReadOptions, open_source
from ..jobs.destination import check_not_an_input
from ..progress import OnProgress, ignore_progress

DEFAULT_LIMIT = 200_000


def audit(
    source: str | Path,
    *,
    report: str | Path | None = None,
    exclude: str | Path | Sequence[str | Path] = (),
    limit: int | None = None,
    column: str | None = None,
    premise_column: str | None = None,
    label_column: str | None = None,
    label_map: str | None = None,
    encoding: str | None = None,
    on_progress: OnProgress = ignore_progress,
) -> Audit:
    """Look for shortcuts, repeats and overlap with the `exclude` sets, and write the page that `report` names.

    Counts cover every row. The other figures come from a sample of at most `limit` rows.
    """
    if limit is not None and limit < 1:
        raise InputError("--limit must be at least 1.")
    if report is not None:
        check_page_name(report)
        if location := locate(source)[0]:  # a dataset's own report.html is in its manifest
            check_not_an_input(Path(report), [location])
    options = ReadOptions(
        column=column, premise_column=premise_column, label_column=label_column, label_map=label_map, encoding=encoding
    )
    rows = open_source(source, options, pairs=True, labels=True)
    others = [exclude] if isinstance(exclude, str | Path) else exclude
    held_out = {str(other): read_pairs(open_source(other)) for other in others}
    kept = Digest()
    findings = audit_pairs(kept.watch(read_pairs(rows)), limit or DEFAULT_LIMIT, held_out, on_progress)
    if report is not None:
        folder = Path(source) if Path(source).is_dir() else None
        write_report(Path(report), Path(rows.name).resolve().name, findings, kept, folder)
    return replace(findings, skipped=dict(rows.skipped.counts))
