"""The manifest: what a job was asked to do, what it counted, and the hashes of what it wrote."""

import hashlib
import json
import platform
from importlib import metadata
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from .. import __version__
from ..errors import InputError

FORMAT_VERSION = 1
MANIFEST_NAME = "manifest.json"
TOTAL = "total"  # in each stage of the counts: the sum of the others

Counts = dict[str, dict[str, int]]  # stage -> what became of its items -> how many


class InputFile(BaseModel):
    name: str
    sha256: str
    sheet: str | None = None  # where one was named; the hash is of the whole workbook


class OutputFile(BaseModel):
    path: str  # relative to the manifest's folder
    sha256: str
    bytes: int
    rows: int | None = None


class JobSpec(BaseModel):
    """Everything that decides a job's rows. Where it runs is no part of it."""

    format_version: int = FORMAT_VERSION
    command: str
    settings: dict[str, Any]
    inputs: dict[str, InputFile]  # by role, such as "input"
    models: dict[str, str]  # role -> name@hash

    def fingerprint(self) -> str:
        return hashlib.sha256(json.dumps(self._facts(), sort_keys=True).encode()).hexdigest()[:16]

    def changes_since(self, earlier: "JobSpec") -> list[str]:
        """Each difference, in words."""
        old, new = earlier._facts(), self._facts()
        if old["the command"] != new["the command"]:
            return [f"the command was {earlier.command}"]
        files = {f"the {role}" for role in self.inputs | earlier.inputs}
        return [
            f"{name} changed" if name in files else f"{name} was {old.get(name, 'unset')}, now {new.get(name, 'unset')}"
            for name in old | new
            if old.get(name) != new.get(name)
        ]

    def _facts(self) -> dict[str, str]:
        settings = self.model_dump(mode="json")["settings"]
        return {
            "the command": self.command,
            "the format": str(self.format_version),
            **{f"the {role}": file.sha256 for role, file in self.inputs.items()},  # a renamed file is the same input
            **{f"the sheet of the {role}": file.sheet for role, file in self.inputs.items() if file.sheet},
            **{f"the {role}": identity for role, identity in self.models.items()},
            **{f"--{key.replace('_', '-')}": str(value) for key, value in settings.items() if value is not None},
        }


class Manifest(JobSpec):
    versions: dict[str, str]
    devices: list[str]
    precision: list[str] = []  # what the models really ran in, such as "judge: int8"
    counts: Counts
    set_aside: dict[str, list[int]]  # reason -> the first input rows that it befell
    outputs: list[OutputFile]


def manifest_beside(file: Path) -> Path:
    return file.with_name(f"{file.name}.{MANIFEST_NAME}")


def read_manifest(path: Path) -> Manifest | None:
    """The manifest at `path`; None if there is no such file, or it is not one that nligen wrote."""
    if not path.is_file():
        return None
    try:
        manifest = Manifest.model_validate_json(path.read_bytes())
    except ValidationError:
        return None
    if manifest.format_version > FORMAT_VERSION:
        raise InputError(f"{path} was written by a newer nligen. Upgrade nligen to use it.")
    return manifest


def describe_output(file: Path, listed_as: str, rows: int | None = None) -> OutputFile:
    with file.open("rb") as stream:
        sha256 = hashlib.file_digest(stream, "sha256").hexdigest()
    return OutputFile(path=listed_as, sha256=sha256, bytes=file.stat().st_size, rows=rows)


def library_versions() -> dict[str, str]:
    libraries = {name: metadata.version(name) for name in ("torch", "transformers", "pyarrow")}
    return {"nligen": __version__, "python": platform.python_version(), **libraries}
