"""Joining a Ray cluster, or starting a private one that talks to loopback only."""

import logging
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from unittest import mock

from ..errors import NligenError

_NO_USAGE_STATISTICS = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_DATA_USAGE_DISABLED": "1"}
# Despite its name this applies on every system: at 0, Ray uses loopback and does not look for a route to a public DNS
# server to learn the machine's address.
_LOOPBACK_ONLY = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
_LOOPBACK_HOSTS = ("127.0.0.1", "localhost", "[::1]")
_OBJECT_STORE_BYTES = 256 << 20  # rows travel through files, so it holds little more than the settings


@contextmanager
def ray_session(address: str | None, cpus: int | None = None) -> Iterator[None]:
    """Connect to `address`, or start Ray here with `cpus`. A caller's own connection is used as it is."""
    on_this_machine = address is None or address.rpartition(":")[0] in _LOOPBACK_HOSTS
    environment = _NO_USAGE_STATISTICS | (_LOOPBACK_ONLY if on_this_machine else {})
    if not logging.getLogger(__name__).isEnabledFor(logging.DEBUG):
        environment["RAY_BACKEND_LOG_LEVEL"] = "fatal"  # Ray Data logs an error about its own actors on every start
    with ExitStack() as stack:
        stack.enter_context(mock.patch.dict(os.environ, environment))
        import ray

        if ray.is_initialized():
            yield
            return
        if on_this_machine:  # Ray reads the variable on import, which may have been earlier
            stack.enter_context(mock.patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False))
        stack.callback(ray.shutdown)
        if address is None:
            _start_here(cpus)
        else:
            try:
                ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
            except (ConnectionError, ValueError) as error:
                raise NligenError(f"Cannot join a Ray cluster at {address}: {error} Check --address.") from error
        yield


def _start_here(cpus: int | None) -> None:
    import ray

    # Even with the dashboard and usage statistics off, Ray starts the dashboard's process, which then asks the cloud
    # providers' metadata addresses where it runs. No option stops that, and nothing here needs the process. If Ray
    # renames the function, the patch raises and Ray does not start.
    with mock.patch("ray._private.services.start_api_server", return_value=("", None)):
        ray.init(
            "local",
            num_cpus=cpus,
            resources={"TPU": 0},  # a detected TPU would be looked up at a metadata address too
            object_store_memory=_OBJECT_STORE_BYTES,
            include_dashboard=False,
            logging_level=logging.ERROR,
            log_to_driver=False,
        )
