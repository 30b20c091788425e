"""Finding transformers checkpoints: a folder, then the Hugging Face cache, and only then the network."""

import contextlib
import json
import logging
from collections.abc import Collection, Iterator
from pathlib import Path

from .errors import InputError, NligenError

logger = logging.getLogger(__name__)

_WEIGHTS = ("model.safetensors", "pytorch_model.bin")  # in order of preference; each may be split into shards
_SETTINGS = (
    "config.json",
    "generation_config.json",
    "tokenizer_config.json",
    "special_tokens_map.json",
    "added_tokens.json",
)
# A tokenizer can be built from any one of these groups.
_VOCABULARIES = (
    ("tokenizer.json",),
    ("vocab.json", "merges.txt"),
    ("vocab.txt",),
    ("spiece.model",),
    ("spm.model",),
    ("sentencepiece.bpe.model",),
    ("tokenizer.model",),
)
_LISTING_TIMEOUT_SECONDS = 30


def fetch_checkpoint(name_or_folder: str, revision: str | None = None) -> Path:
    """The folder that holds a checkpoint's config, tokenizer and weights. For a hub model its name is the commit.

    A cached model is used as it is, with no request to the hub.
    """
    folder = Path(name_or_folder).expanduser()
    if name_or_folder and folder.is_dir():
        if lacking := _lacking_part(folder):
            raise InputError(f"The folder {folder} has no {lacking}. Give a folder that `save_pretrained` wrote.")
        return folder

    from huggingface_hub import try_to_load_from_cache
    from huggingface_hub.errors import HFValidationError

    try:
        config = try_to_load_from_cache(name_or_folder, "config.json", revision=revision)
        if isinstance(config, str) and not _lacking_part(Path(config).parent):
            return Path(config).parent
        return _download(name_or_folder, revision)
    except HFValidationError as error:
        raise InputError(f"{name_or_folder!r} is neither a folder nor a hub name such as owner/model.") from error


def checkpoint_files(folder: Path) -> list[Path]:
    """The files of a checkpoint folder that loading reads."""
    present = {path.name for path in folder.iterdir() if path.is_file()}
    return [folder / name for name in _small_files(present) + _weight_files(present)]


@contextlib.contextmanager
def quiet_libraries() -> Iterator[None]:
    """Keep the warnings and progress bars of transformers and the hub client off the terminal, for a while."""
    from transformers.utils import logging as transformers_logging

    loggers = [logging.getLogger(name) for name in ("transformers", "huggingface_hub")]
    transformers_logging.get_verbosity()  # the first call sets the level, which would undo ours
    levels = [each.level for each in loggers]
    had_bars = transformers_logging.is_progress_bar_enabled()
    for each in loggers:
        each.setLevel(logging.CRITICAL)
    transformers_logging.disable_progress_bar()
    try:
        yield
    finally:
        for each, level in zip(loggers, levels, strict=True):
            each.setLevel(level)
        if had_bars:
            transformers_logging.enable_progress_bar()


def _small_files(names: Collection[str]) -> list[str]:
    wanted = [*_SETTINGS, *(name for group in _VOCABULARIES for name in group)]
    return [name for name in wanted if name in names]


def _weight_files(names: Collection[str]) -> list[str]:
    """The weights in one format only: repositories often hold the same ones four times."""
    for whole in _WEIGHTS:
        if whole in names:
            return [whole]
        if f"{whole}.index.json" in names:
            stem, suffix = whole.split(".")
            shards = sorted(name for name in names if name.startswith(f"{stem}-") and name.endswith(f".{suffix}"))
            return [f"{whole}.index.json", *shards]
    return []


def _lacking_among(names: Collection[str]) -> str | None:
    if "config.json" not in names:
        return "config.json"
    if not any(all(name in names for name in group) for group in _VOCABULARIES):
        return "tokenizer"
    return None if _weight_files(names) else f"weights ({' or '.join(_WEIGHTS)})"


def _lacking_part(folder: Path) -> str | None:
    present = {path.name for path in folder.iterdir() if path.is_file()}
    if lacking := _lacking_among(present):
        return lacking
    first = _weight_files(present)[0]
    if not first.endswith(".index.json"):
        return None
    try:
        shards: set[str] = set(json.loads((folder / first).read_bytes())["weight_map"].values())
    except (ValueError, KeyError):
        return f"readable {first}"
    return min(shards - present, default=None)


def _download(name: str, revision: str | None) -> Path:
    from huggingface_hub import HfApi, snapshot_download
    from huggingface_hub.errors import GatedRepoError, HFValidationError, RepositoryNotFoundError, RevisionNotFoundError

    try:
        with quiet_libraries():
            listing = HfApi().model_info(name, revision=revision, timeout=_LISTING_TIMEOUT_SECONDS)
            names = {file.rfilename for file in listing.siblings or ()}
            if lacking := _lacking_among(names):
                raise InputError(f"{name} has no {lacking} on the hub. Give a transformers checkpoint.")
            logger.info("Downloading %s to the Hugging Face cache.", name)
            # The weights come last, so that an interrupted download never looks complete.
            snapshot_download(name, revision=revision, allow_patterns=_small_files(names))
            return Path(snapshot_download(name, revision=revision, allow_patterns=_weight_files(names)))
    except (InputError, HFValidationError):
        raise
    except GatedRepoError as error:
        raise InputError(f"{name} is gated. Accept its terms on the hub, then run `hf auth login`.") from error
    except RevisionNotFoundError as error:
        raise InputError(
            f"{name} has no revision {revision!r}. Give a branch, a tag or a whole commit hash."
        ) from error
    except RepositoryNotFoundError as error:
        raise InputError(
            f"There is no folder or hub model {name!r}. Check the spelling; for a private one run `hf auth login`."
        ) from error
    except Exception as error:  # the client's network errors share no base class across its versions
        command = f"hf download {name}" + (f" --revision {revision}" if revision else "")
        status = getattr(getattr(error, "response", None), "status_code", None)
        cause = f"HTTP {status}" if status else getattr(error, "strerror", None) or type(error).__name__
        raise NligenError(
            f"{name} is not cached and could not be downloaded ({cause}). Run `{command}` where the hub is in reach."
        ) from error
