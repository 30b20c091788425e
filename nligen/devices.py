"""Where models run, how batches are made and run there, and what to do when one does not fit."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

import torch

from .errors import InputError, NligenError

Item = TypeVar("Item")
Result = TypeVar("Result")


def pick_device(name: str = "auto", threads: int | None = None) -> torch.device:
    """Resolve `--device`, and apply `--threads` to this process."""
    torch.set_flush_denormal(True)  # tiny gradients and probabilities are otherwise very slow on x86
    if threads is not None and threads < 1:
        raise InputError("--threads must be at least 1.")
    # Even an unchanged number stops MKL from choosing its own. Left to `side_by_side`, that would happen mid-job.
    torch.set_num_threads(threads or torch.get_num_threads())
    available = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    if available:
        available.insert(0, "cuda")
    if torch.backends.mps.is_available():
        available.append("mps")
    available.append("cpu")
    if name != "auto" and name not in available:
        raise InputError(f"There is no device {name!r} here. Give --device one of: auto, {', '.join(available)}.")
    return torch.device(available[0] if name == "auto" else name)


def uses_bf16(device: torch.device) -> bool:
    return device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)


def _is_out_of_memory(error: Exception) -> bool:
    # The CPU and MPS allocators raise a plain RuntimeError.
    phrases = ("out of memory", "can't allocate memory")
    return isinstance(error, MemoryError | torch.OutOfMemoryError) or any(phrase in str(error) for phrase in phrases)


def run_halving(run: Callable[[Sequence[Item]], list[Result]], batch: Sequence[Item]) -> list[Result]:
    """Run a batch; when memory runs out, run its halves instead."""
    try:
        return run(batch)
    except (RuntimeError, MemoryError) as error:
        if not _is_out_of_memory(error):
            raise
        if len(batch) == 1:
            raise NligenError("Out of memory on a single row. Free some memory, or pick another --device.") from error
    # Outside the handler, whose traceback would keep the failed batch's tensors alive.
    middle = len(batch) // 2
    return run_halving(run, batch[:middle]) + run_halving(run, batch[middle:])


@contextmanager
def side_by_side(run: Callable[[Item], Result], batches: Iterable[Item], lanes: int) -> Iterator[Iterator[Result]]:
    """The batches' results, in order. `lanes` of them run at a time, and each has its share of torch's threads."""
    if lanes < 2:
        yield map(run, batches)
        return
    threads = torch.get_num_threads()
    pool = ThreadPoolExecutor(lanes, initializer=pick_device, initargs=("cpu", threads // lanes))
    try:
        yield pool.map(run, batches)
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(threads)  # a lane's number would be the default of every later thread


def batches_by_length(lengths: Sequence[int], max_tokens: int) -> list[list[int]]:
    """Indices in batches of similar length, each at most `max_tokens` once padded (or a single row)."""
    batches: list[list[int]] = []
    for index in sorted(range(len(lengths)), key=lengths.__getitem__):
        if not batches or (len(batches[-1]) + 1) * lengths[index] > max_tokens:
            batches.append([])
        batches[-1].append(index)
    return batches
