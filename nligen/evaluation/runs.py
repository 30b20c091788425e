"""One training run of a student, remembered on disk so that an interrupted `uplift` goes on where it stopped."""

import hashlib
import json
import logging
import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from importlib.metadata import version
from pathlib import Path

import torch

from .. import __version__
from ..errors import NligenError
from ..io.atomic import write_text
from ..judging.catalog import Checkpoint
from ..progress import OnProgress, Progress
from .pairs import Pair
from .student import Schedule, Student

logger = logging.getLogger(__name__)

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Runner:
    """All that the runs of one comparison have in common."""

    student: Checkpoint
    schedule: Schedule
    device: torch.device
    tests: Sequence[Sequence[Pair]]
    overwrite: bool
    on_progress: OnProgress

    def marks(self, pairs: Sequence[Pair], seed: int, name: str) -> list[list[bool]]:
        """For each test set, the rows that a student trained on `pairs` gets right."""
        path = _cache_folder() / f"{self._key(pairs, seed)}.json"
        if not self.overwrite and (marks := self._recall(path)):
            logger.info("%s: taken from an earlier run.", name)
            return marks
        marks = self._run(pairs, seed, name)
        _remember(path, marks)
        return marks

    def _run(self, pairs: Sequence[Pair], seed: int, name: str) -> list[list[bool]]:
        def report(stage: str, done: int, total: int) -> None:
            self.on_progress(Progress(f"{name}: {stage}", done, total))

        with torch.random.fork_rng(devices=range(torch.cuda.device_count()) if self.device.type == "cuda" else []):
            torch.manual_seed(seed)  # the new head and the dropout
            student = Student(self.student.folder, self.device)
            student.train(pairs, self.schedule, seed, lambda step: report("training", step, self.schedule.steps))
        marks: list[list[bool]] = []
        total = sum(map(len, self.tests))
        for test in self.tests:
            marks.append(student.marks(test, lambda done: report("testing", sum(map(len, marks)) + done, total)))
        return marks

    def _key(self, pairs: Sequence[Pair], seed: int) -> str:
        """A hash of everything that can change the result."""
        machine = [str(self.device), torch.get_num_threads(), __version__, version("torch"), version("transformers")]
        settings = [FORMAT_VERSION, self.student.identity, asdict(self.schedule), seed, machine]
        digest = hashlib.sha256(json.dumps(settings).encode())
        for rows in (pairs, *self.tests):
            digest.update(json.dumps([(pair.premise, pair.hypothesis, pair.label) for pair in rows]).encode())
        return digest.hexdigest()

    def _recall(self, path: Path) -> list[list[bool]] | None:
        try:
            marks = [[mark == "1" for mark in test] for test in json.loads(path.read_bytes())["marks"]]
        except (OSError, ValueError, KeyError, TypeError):  # absent or damaged: train again
            return None
        return marks if list(map(len, marks)) == list(map(len, self.tests)) else None


def _cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "nligen" / "uplift"


def _remember(path: Path, marks: list[list[bool]]) -> None:
    digits = ["".join("1" if mark else "0" for mark in test) for test in marks]
    try:
        write_text(path, json.dumps({"format_version": FORMAT_VERSION, "marks": digits}))
    except NligenError as error:
        logger.warning("This run could not be saved (%s). Set XDG_CACHE_HOME to a folder that can be written.", error)
