"""Where a job writes: whether it may, the lock, the hidden folder for unfinished work, and the move into place."""

import contextlib
import errno
import logging
import os
import shutil
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from filelock import FileLock, Timeout

from ..errors import InputError
from ..io.atomic import atomic_write, write_text
from ..io.manifest import MANIFEST_NAME, InputFile, Manifest, describe_output, manifest_beside, read_manifest
from .store import ShardStore

logger = logging.getLogger(__name__)

WORK_NAME = ".nligen-partial"
PART_FOLDERS = ("data", "rejected")
_FOLDER_ENTRIES = {*PART_FOLDERS, MANIFEST_NAME, "README.md", "report.html"}


class Destination:
    """A dataset folder; or a file, perhaps with a second file for the rejected rows."""

    def __init__(self, path: Path, *, is_folder: bool, rejects: Path | None = None) -> None:
        self.path, self.is_folder, self.rejects = path, is_folder, rejects
        self.manifest_path = path / MANIFEST_NAME if is_folder else manifest_beside(path)
        self.work = path / WORK_NAME if is_folder else path.with_name(f".{path.name}{WORK_NAME}")
        self.staging = self.work / "staging"
        self._publishing = self.work / "publishing"  # present while the output's files may lack their manifest

    def check(self, inputs: Iterable[str | Path], overwrite: bool) -> None:
        """Refuse to touch an input, or anything that nligen did not write. Changes nothing."""
        inputs = list(inputs)
        check_not_an_input(self.path, inputs)
        earlier = read_manifest(self.manifest_path)
        ours = earlier is not None or self._publishing.exists()
        if self.is_folder:
            self._check_folder(ours)
            return
        check_not_an_input(self.manifest_path, inputs)
        check_replaceable(self.path, overwrite or ours)
        check_replaceable(self.manifest_path, overwrite or ours)
        if self.rejects:
            check_not_an_input(self.rejects, inputs)
            if self.rejects.resolve() in (self.path.resolve(), self.manifest_path.resolve()):
                raise InputError(f"--rejects and -o would both write {self.rejects}. Give them different names.")
            listed = earlier is not None and self.lists(earlier, self.rejects)
            check_replaceable(self.rejects, overwrite or listed or self._publishing.exists())

    def _check_folder(self, ours: bool) -> None:
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"{self.path} is a file, and a dataset is a folder. Give -o another name.")
        if ours or not self.path.exists():
            return
        entries = {entry.name for entry in self.path.iterdir()} - {WORK_NAME}
        # While a job is unfinished, a log or a note may well have been put beside it.
        if entries & _FOLDER_ENTRIES if self.unfinished() else entries:
            raise InputError(f"{self.path} holds files that nligen did not write. Give -o a new or empty folder.")

    @contextlib.contextmanager
    def claim(self) -> Iterator[None]:
        """Hold the output against other runs. Nothing is left behind unless there is progress to keep."""
        existed = self.path.exists()
        try:
            self.work.mkdir(parents=True, exist_ok=True)
            lock = FileLock(self.work / "lock", timeout=0)
            lock.acquire()
        except Timeout:
            raise InputError(f"Another run is writing {self.path}. Wait for it, or give -o another name.") from None
        except (PermissionError, NotADirectoryError, FileExistsError) as error:
            raise InputError(f"Cannot write {self.path}: {error.strerror}. Give -o another place.") from error
        try:
            yield
        finally:
            shutil.rmtree(self.staging, ignore_errors=True)
            if not self._publishing.exists() and not any(store.has_progress() for store in self.unfinished()):
                for store in self.unfinished():
                    store.discard()
                shutil.rmtree(self.work, ignore_errors=True)
                if self.is_folder and not existed:
                    with contextlib.suppress(OSError):
                        self.path.rmdir()  # succeeds only if it is empty
            lock.release()

    def store(self, fingerprint: str) -> ShardStore:
        # A folder for each fingerprint: `--overwrite` loses the earlier work only once the new job has finished.
        return ShardStore(self.work.absolute() / f"job-{fingerprint}")

    def unfinished(self) -> list[ShardStore]:
        return [ShardStore(plan.parent.absolute()) for plan in sorted(self.work.glob("job-*/plan.json"))]

    def listed_as(self, path: Path) -> str:
        return Path(os.path.relpath(path, self.manifest_path.parent)).as_posix()

    def lists(self, manifest: Manifest, path: Path) -> bool:
        return any(output.path == self.listed_as(path) for output in manifest.outputs)

    def publish(self, moves: Mapping[Path, Path], manifest: Manifest) -> None:
        """Move staged files to their final names. The old manifest goes first and the new one comes last."""
        staged_manifest = self.staging / MANIFEST_NAME
        write_text(staged_manifest, manifest.model_dump_json(indent=2) + "\n")
        if self.is_folder:
            stale = [part for name in PART_FOLDERS for part in (self.path / name).glob("part-*.parquet")]
        else:
            stale = stale_companions(self.path, moves.values(), manifest.inputs.values())
        self._publishing.touch()
        for file in (self.manifest_path, *stale):
            file.unlink(missing_ok=True)
        for staged, final in {**moves, staged_manifest: self.manifest_path}.items():
            _move(staged, final)
        self._publishing.unlink()
        for store in self.unfinished():
            store.discard()

    def forget(self, store: ShardStore) -> None:
        """Drop what a run left that was killed just after it had published."""
        self._publishing.unlink(missing_ok=True)
        store.discard()


def stale_companions(output: Path, written: Iterable[Path], inputs: Iterable[InputFile]) -> list[Path]:
    """The files, such as rejects, that an earlier run wrote along with `output` and that would outlive it.

    One that was changed since, or that the present run reads, is the user's now.
    """
    earlier = read_manifest(manifest_beside(output))
    replaced, read = {file.resolve() for file in written}, {file.sha256 for file in inputs}
    stale = []
    for listed in earlier.outputs[1:] if earlier else ():
        file = output.parent / listed.path
        if not file.is_file() or file.resolve() in replaced:
            continue
        if listed.sha256 not in read and describe_output(file, listed.path).sha256 == listed.sha256:
            logger.info("Removing %s, which belongs to the earlier %s.", file, output)
            stale.append(file)
        else:
            logger.warning("%s is left as it is, but belongs to the earlier %s.", file, output)
    return stale


def check_not_an_input(output: Path, inputs: Iterable[str | Path]) -> None:
    target = output.resolve()
    for path in map(Path, inputs):
        if not os.path.exists(path):  # noqa: PTH110 - standard input and hub names; never raises
            continue
        source = path.resolve()
        if (
            source.is_relative_to(target)
            or target.is_relative_to(source)
            or (target.exists() and target.samefile(path))
        ):
            raise InputError(f"Writing {output} would change the input {path}. Write somewhere else.")


def check_replaceable(file: Path, allowed: bool) -> None:
    if file.is_dir():
        raise InputError(f"{file} is a folder. Name a file, such as {file / 'rows.jsonl'}.")
    if file.exists() and not allowed:
        raise InputError(f"{file} already exists. Give another name, or --overwrite to replace it.")


def _move(staged: Path, final: Path) -> None:
    final.parent.mkdir(parents=True, exist_ok=True)
    try:
        staged.replace(final)
    except OSError as error:
        if error.errno != errno.EXDEV:  # --rejects may be on another file system
            raise
        with atomic_write(final) as temporary:
            shutil.copyfile(staged, temporary)
