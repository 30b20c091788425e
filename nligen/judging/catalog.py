"""The named judges, and where a judge's files are. Imports no torch."""

import functools
import hashlib
from dataclasses import dataclass
from pathlib import Path

from ..errors import NligenError, unknown_choice
from ..hub import checkpoint_files, fetch_checkpoint

JUDGES = {
    "deberta-anli": "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli",
    "minilm": "cross-encoder/nli-MiniLM2-L6-H768",
    "roberta-anli": "ynie/roberta-large-snli_mnli_fever_anli_R1_R2_R3-nli",
    "roberta-mnli": "FacebookAI/roberta-large-mnli",
}
DEFAULT_JUDGE = "deberta-anli"
MEASURING_JUDGE = "roberta-mnli"


@dataclass(frozen=True)
class Checkpoint:
    folder: Path
    identity: str  # "owner/model@commit", or "folder@hash of its files"


def locate_checkpoint(name: str) -> Checkpoint:
    """Find a folder or a hub name, which may end in `@revision`."""
    if Path(name).expanduser().is_dir():
        folder = fetch_checkpoint(name).resolve()
        files = tuple((path, path.stat().st_mtime_ns) for path in checkpoint_files(folder))
        return Checkpoint(folder, f"{folder.name}@{_hash_files(files)}")
    repository, _, revision = name.partition("@")
    folder = fetch_checkpoint(repository, revision or None)
    return Checkpoint(folder, f"{repository}@{folder.name}")


def locate_judge(name: str) -> Checkpoint:
    """Find a named judge or any other checkpoint. One that cannot be had is an error, never a substitute."""
    short, at, revision = name.partition("@")
    if short not in JUDGES and "/" not in short and not (name and Path(name).expanduser().is_dir()):
        error = unknown_choice("judge", name, JUDGES)
        raise type(error)(f"{error} A folder or a hub name such as owner/model works too.")
    try:
        return locate_checkpoint(JUDGES[short] + at + revision if short in JUDGES else name)
    except NligenError as error:
        others = ", ".join(other for other in JUDGES if short not in (other, JUDGES[other]))
        raise type(error)(f"{error} Other judges: {others}.") from error


def judge_identity(name: str) -> str:
    """The `name@revision` stored with every score, without loading the model."""
    return locate_judge(name).identity


@functools.cache
def _hash_files(files: tuple[tuple[Path, int], ...]) -> str:
    """Modification times are in the cache's key only: the hash is of the contents."""
    digest = hashlib.sha256()
    for path, _ in files:
        with path.open("rb") as stream:
            digest.update(hashlib.file_digest(stream, "sha256").digest())
    return digest.hexdigest()[:16]
