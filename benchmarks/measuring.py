"""What the benchmarks share: timing, and a description of the machine."""

import platform
import time
from collections.abc import Callable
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
