"""A real Ray on loopback, started only through nligen's own session, which keeps it from contacting anything else."""

import contextlib
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import nligen
from nligen.jobs.executors import Execution
from nligen.jobs.ray_executor import _pool_shape

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="finds the workers through /proc")

NLIGEN = [sys.executable, "-m", "nligen.commands.main"]
ONE_THREAD = ["--device", "cpu", "--threads", "1"]
CLUSTER = """
import sys
from nligen.jobs.ray_session import ray_session
with ray_session(None, 2):
    import ray
    print(ray.get_runtime_context().gcs_address, flush=True)
    sys.stdin.read()
"""


def descendants(ancestor):
    """The command line of each process that `ancestor` started, directly or not."""
    parents, commands = {}, {}
    for folder in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            parents[int(folder.name)] = int((folder / "stat").read_text().rpartition(")")[2].split()[1])
    family = [ancestor]
    for member in family:
        family += [pid for pid, parent in parents.items() if parent == member]
        with contextlib.suppress(OSError):
            commands[member] = Path(f"/proc/{member}/cmdline").read_text().replace("\0", " ")
    return commands


@contextlib.contextmanager
def running(command, **pipes):
    with subprocess.Popen(command, text=True, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()  # Ray's processes end with their parent


def test_two_workers_finish_a_local_job_with_its_bytes_though_one_is_killed(files, cli):
    files.hypotheses(96)
    command = ("generate", "in.txt", "--model", "caae-snli", "--shard-size", "2")
    assert cli(*command, "-o", "local/out.jsonl").code == 0

    def stop_after_a_shard(progress):
        if progress.done >= 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        nligen.generate(
            "in.txt", "ray/out.jsonl", model="caae-snli", shard_size=2, device="cpu", on_progress=stop_after_a_shard
        )
    on_ray = [*NLIGEN, *command, *ONE_THREAD, "-o", "ray/out.jsonl", "--executor", "ray", "--workers", "2"]
    with running(on_ray, stderr=subprocess.PIPE) as job:
        while len(list(Path("ray").rglob("*.result.arrow"))) < 4:
            assert job.poll() is None, job.stderr.read()
            time.sleep(0.05)
        processes = descendants(job.pid)
        workers = [pid for pid, line in processes.items() if line.startswith("ray::MapWorker")]
        busy = max(workers, key=lambda pid: ".submit" in processes[pid])
        os.kill(busy, signal.SIGKILL)
        assert len(list(Path("ray").rglob("*.result.arrow"))) < 48
        errors = job.communicate(timeout=600)[1]
    assert job.returncode == 0, errors
    assert "1 of 48 shards" in errors
    assert len(workers) == 2
    assert files.snapshot("ray") == files.snapshot("local")
    # The dashboard's process is the one that would ask cloud metadata addresses.
    assert not any("dashboard.py" in line for line in processes.values())
    (raylet,) = [line for line in processes.values() if "raylet/raylet " in line]
    assert "--node_ip_address=127.0.0.1" in raylet or "--node_ip_address=::1" in raylet


def test_augment_joins_a_cluster_at_an_address(files, cli):
    files.hypotheses(3)
    command = ("augment", "in.txt", "--model", "caae-snli", "--judge", "minilm", "--shard-size", "2", "--fast")
    assert cli(*command, "-o", "local").code == 0
    with running([sys.executable, "-c", CLUSTER], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as cluster:
        address = cluster.stdout.readline().strip()
        assert address.startswith(("127.0.0.1:", "[::1]:"))
        on_ray = [*NLIGEN, *command, *ONE_THREAD, "-o", "ray", "--executor", "ray", "--address", address]
        done = subprocess.run([*on_ray, "--workers", "1"], capture_output=True, text=True, timeout=600, check=False)
        cluster.communicate(timeout=60)
    assert done.returncode == 0, done.stderr
    assert files.snapshot("ray") == files.snapshot("local")


@pytest.mark.parametrize(
    ("options", "resources", "shape"),
    [
        ({}, {"CPU": 64, "GPU": 4}, (4, 1, 1)),
        ({"device": "cpu"}, {"CPU": 64, "GPU": 4}, (10, 4, 0)),
        ({}, {"CPU": 2}, (1, 2, 0)),
        ({"workers": 2}, {"CPU": 2}, (2, 1, 0)),
        ({"threads": 2}, {"CPU": 8}, (4, 2, 0)),
    ],
)
def test_the_pool_has_a_worker_for_each_gpu_or_shares_out_the_cpus(options, resources, shape):
    assert _pool_shape(Execution(executor="ray", **options), resources, shards=10) == shape
