"""What the benchmarks share: timing, and a description of the machine."""

import platform
import resource
import statistics
import sys
import time
from collections.abc import Callable, Mapping
from importlib import metadata
from pathlib import Path
from typing import TypeVar

import torch

Result = TypeVar("Result")

# `cpu` counts this process's own time over all its threads, for a machine that is busy with other work.
CLOCKS = {"wall": time.perf_counter, "cpu": time.process_time}


def timed(run: Callable[[], Result], device: torch.device, clock: str = "wall") -> tuple[Result, float]:
    """The result and the seconds it took, with the work that it left queued on a GPU."""

    def now() -> float:
        if device.type != "cpu":
            torch.accelerator.synchronize(device)
        return CLOCKS[clock]()

    began = now()
    result = run()
    return result, now() - began


def timed_in_turn(
    runs: Mapping[str, Callable[[], Result]], device: torch.device, clock: str, rounds: int
) -> dict[str, tuple[Result, float]]:
    """Each one's result and median seconds. They take turns, so that a slow spell of the machine falls on them all."""
    timings = [{name: timed(run, device, clock) for name, run in runs.items()} for _ in range(rounds)]
    return {name: (timings[0][name][0], statistics.median(one[name][1] for one in timings)) for name in runs}


def peak_gigabytes() -> float:
    """The most memory that this process has held. macOS counts it in bytes, and Linux in KiB."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9


def hardware(device: torch.device) -> dict[str, str | int]:
    return {
        "device": torch.cuda.get_device_name(device) if device.type == "cuda" else device.type,
        "processor": _processor(),
        "instructions": torch.backends.cpu.get_cpu_capability(),
        "threads": torch.get_num_threads(),
        **{name: metadata.version(name) for name in ("torch", "transformers")},
    }


def _processor() -> str:
    details = Path("/proc/cpuinfo")
    lines = details.read_text().splitlines() if details.exists() else []
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return next(names, platform.processor() or platform.machine())
