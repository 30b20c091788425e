"""A training run's folder: the best model at the top, and under `training/` all that a resumed run needs."""

import contextlib
import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from ..errors import InputError
from ..io.atomic import write_text
from ..models.folder import WEIGHTS_FILE

RUN_FORMAT_VERSION = 1


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._work = path / "training"
        self._lock = self._work / "nligen.lock"  # also marks the folder as one that nligen wrote
        self._settings = self._work / "run.json"
        self.checkpoint = self._work / "checkpoint.safetensors"
        self.pairs = self._work / "pairs.json"
        self.tokenizer = self._work / "tokenizer.model"
        self.drafts = self._work / "drafts.jsonl"
        self.verdicts = self._work / "verdicts.jsonl"  # keyed by judge and pair, so true for any run
        self.history = self._work / "history.json"  # written last, so it marks a finished run
        self.curves = self._work / "curves.png"

    @contextlib.contextmanager
    def claim(self, settings: Mapping[str, Any], overwrite: bool) -> Iterator[None]:
        """Lock the folder. Earlier work is resumed if `settings` are the same, and never dropped unasked."""
        ours = self._lock.exists() or self._settings.exists()
        if not ours and self.path.exists() and (not self.path.is_dir() or any(self.path.iterdir())):
            raise InputError(f"{self.path} is not a training run's folder. Give -o a new or empty folder.")
        try:
            self._work.mkdir(parents=True, exist_ok=True)
            held = FileLock(self._lock, timeout=0).acquire()
        except Timeout:
            raise InputError(f"Another run is training in {self.path}. Wait for it, or give -o another name.") from None
        except OSError as error:
            raise InputError(f"Cannot write {self.path}: {error.strerror}. Give -o another place.") from error
        with held:
            now = _flatten({"format_version": RUN_FORMAT_VERSION, **settings})
            earlier = json.loads(self._settings.read_bytes()) if self._settings.exists() else {}
            changed = [key for key in earlier | now if earlier and earlier.get(key) != now.get(key)]
            has_work = any(path.exists() for path in (self.checkpoint, self.drafts, self.path / WEIGHTS_FILE))
            if changed and has_work and not overwrite:
                raise InputError(
                    f"{self.path} holds a run that differs in: {', '.join(changed)}. "
                    "Give -o a new folder, or --overwrite to start again."
                )
            if changed or (overwrite and self.history.exists()):  # the same run, unfinished, always goes on
                for stale in (self.checkpoint, self.pairs, self.tokenizer, self.drafts, self.history, self.curves):
                    stale.unlink(missing_ok=True)
            write_text(self._settings, json.dumps(now, indent=1))
            yield


def _flatten(settings: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in settings.items():
        nested = isinstance(value, Mapping) and value
        flat |= _flatten(value, f"{prefix}{key}.") if nested else {f"{prefix}{key}": value}
    return flat
