"""What a shard function runs with: one process's device and models, each loaded on first use."""

import logging
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import pyarrow as pa

from ..errors import NligenError
from .tally import Tally

if TYPE_CHECKING:
    import torch

    from ..judging.fast import FastJudge
    from ..judging.judge import Judge
    from ..models.generator import Generator

logger = logging.getLogger(__name__)


class ModelRef(NamedTuple):
    """A model as another process finds it, and the `name@hash` that it must turn out to have."""

    name: str
    identity: str
    fast: bool = False  # in int8, where that can be had


class Worker:
    def __init__(self, device: str = "auto", threads: int | None = None) -> None:
        self._device_name, self._threads = device, threads
        self._generators: dict[ModelRef, Generator] = {}
        self._judges: dict[ModelRef, Judge | FastJudge] = {}
        # Called with the share of the present shard that is done, and a few words.
        self.report: Callable[[float, str], None] = lambda share, detail: None
        self.devices_used: list[str] = []
        self.precision_used: set[str] = set()  # such as "judge: int8"
        self.warnings: list[str] = []  # those logged so far, for an executor whose workers' logs are not shown

    @cached_property
    def device(self) -> "torch.device":
        import torch

        from ..devices import pick_device

        device = pick_device(self._device_name, self._threads)
        self.devices_used = [f"cpu, threads={torch.get_num_threads()}" if device.type == "cpu" else device.type]
        return device

    @property
    def chunk_size(self) -> int:
        """Rows handed to a judge at once: few on a CPU, so that progress shows, and several batches for a GPU."""
        return 192 if self.device.type == "cpu" else 16384

    def begin_shard(self) -> None:
        """Leave nothing of earlier shards that could change this one's result."""
        for generator in self._generators.values():
            generator.forget()

    def generator(self, model: ModelRef) -> "Generator":
        if model not in self._generators:
            from ..models.folder import locate_model
            from ..models.generator import Generator

            folder = locate_model(model.name)
            _check_identity(model, folder.identity)
            self._generators[model] = Generator(folder, self.device, fast=model.fast)
            self.precision_used.add(f"generator: {self._generators[model].precision}")
        return self._generators[model]

    def judge(self, model: ModelRef, labels: str | None = None) -> "Judge | FastJudge":
        if model not in self._judges:
            from ..judging.judge import Judge

            judge = Judge.load(model.name, self.device, labels)
            _check_identity(model, judge.identity)
            fast = self._try_int8(judge) if model.fast else None
            self.precision_used.add(f"judge: {'int8' if fast else 'bf16' if judge.bf16 else 'fp32'}")
            self._judges[model] = fast or judge
        return self._judges[model]

    def _try_int8(self, judge: "Judge") -> "FastJudge | None":
        from ..judging.fast import FastJudge, Int8Refused

        try:
            return FastJudge(judge)
        except Int8Refused as reason:
            self.warnings.append(f"The judge runs as it would without --fast: {reason}.")
            logger.warning("%s", self.warnings[-1])
            return None


# A shard function: from a shard's rows to its result, counting into the tally. It holds settings only, so that it can
# be pickled, and its result depends on nothing but those and the rows.
Work = Callable[[pa.Table, Worker, Tally], pa.Table]


def _check_identity(model: ModelRef, found: str) -> None:
    if found != model.identity:
        raise NligenError(
            f"This job uses {model.identity}, but a worker found {found}. Give all workers the same files."
        )
