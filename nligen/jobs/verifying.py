"""Checking an output against its manifest."""

from pathlib import Path

from ..io.manifest import TOTAL, Manifest, describe_output
from .destination import PART_FOLDERS

WRITTEN = "written"  # the stage that counts the rows of the data files


def find_faults(output: Path, manifest: Manifest) -> list[str]:
    """Each way in which a dataset folder or a file differs from its manifest."""
    if output.is_dir():
        files = [output / listed.path for listed in manifest.outputs]
        present = [file for name in PART_FOLDERS for file in sorted((output / name).rglob("[!.]*")) if file.is_file()]
        faults = [f"{file} is not in the manifest" for file in present if file not in files]
    else:
        # The first is the file itself, which may have been renamed along with its manifest.
        files = [output, *(output.parent / listed.path for listed in manifest.outputs[1:])]
        faults = []
    if not manifest.outputs:
        return ["the manifest lists no file"]
    for file, listed in zip(files, manifest.outputs, strict=True):
        if not file.is_file():
            faults.append(f"{file} is missing")
        elif file.stat().st_size != listed.bytes or describe_output(file, listed.path).sha256 != listed.sha256:
            faults.append(f"{file} has changed")
    for stage, outcomes in manifest.counts.items():
        if sum(number for outcome, number in outcomes.items() if outcome != TOTAL) != outcomes.get(TOTAL):
            faults.append(f"the manifest's counts of {stage} do not add up")
    if sum(listed.rows or 0 for listed in manifest.outputs) != manifest.counts.get(WRITTEN, {}).get(TOTAL):
        faults.append("the manifest's counts do not match its files")
    return faults
