"""Running one step many times. On a GPU, launching a step's small kernels takes longer than running them."""

import functools
from collections.abc import Callable

import torch

_FEWEST_WORTH_RECORDING = 4


def repeat(step: Callable[[], None], times: int, device: torch.device, meanwhile: Callable[[], None]) -> None:
    """`step` must only change tensors in place, and read nothing back from the device: it may become a CUDA graph."""
    if device.type != "cuda" or times < _FEWEST_WORTH_RECORDING:
        for _ in range(times):
            step()
        meanwhile()
        return
    with torch.cuda.device(device):
        # The first step runs plainly, on the stream that records: libraries set themselves up on a stream's first use.
        main, side = torch.cuda.current_stream(), _recording_stream(device)
        side.wait_stream(main)
        with torch.cuda.stream(side):
            step()
        main.wait_stream(side)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, stream=side, capture_error_mode="thread_local"):
            step()  # recorded, not run
        for _ in range(times - 1):
            graph.replay()
        meanwhile()
        main.synchronize()  # before the graph's memory is freed


@functools.cache
def _recording_stream(device: torch.device) -> torch.cuda.Stream:
    return torch.cuda.Stream(device)
