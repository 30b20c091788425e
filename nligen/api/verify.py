"""`nligen.verify`."""

from dataclasses import dataclass
from pathlib import Path

from ..errors import InputError
from ..io.manifest import MANIFEST_NAME, manifest_beside, read_manifest
from ..jobs.destination import Destination
from ..jobs.verifying import find_faults


@dataclass(frozen=True)
class Verification:
    path: Path
    ok: bool
    files: int
    faults: list[str]


def verify(path: str | Path) -> Verification:
    """Check a dataset folder, or a file, against the manifest that nligen wrote with it."""
    path = Path(path)
    if path.name == MANIFEST_NAME:
        path = path.parent
    elif path.name.endswith(f".{MANIFEST_NAME}"):
        path = path.with_name(path.name.removesuffix(f".{MANIFEST_NAME}"))
    manifest_path = path / MANIFEST_NAME if path.is_dir() else manifest_beside(path)
    if manifest := read_manifest(manifest_path):
        faults = find_faults(path, manifest)
        return Verification(path, not faults, len(manifest.outputs), faults)
    if manifest_path.exists():
        return Verification(path, False, 0, [f"{manifest_path} is damaged, or is not a manifest of nligen's"])
    if Destination(path, is_folder=path.is_dir()).unfinished():
        return Verification(path, False, 0, ["the job is unfinished, and its command will go on with it"])
    if not path.exists():
        raise InputError(f"There is no {path}. Give a file or a dataset folder that nligen wrote.")
    raise InputError(
        f"There is no {manifest_path} to check against. Give a dataset folder, or the file that -o named: "
        "its check covers --rejects too. Review workbooks and models have no manifest."
    )
