"""Real processes are killed, interrupted and starved of disk; the same command ends with an unbroken run's bytes."""

import os
import random
import signal
import time
from pathlib import Path

import pytest

GENERATE = ("generate", "in.txt", "--shard-size", 2)


def ended(process):
    process.join(300)
    return process.exitcode


def committed(folder):
    return {path: path.stat().st_mtime_ns for path in Path(folder).rglob("*.result.arrow")}


def steps_of_an_unbroken_run(spawn, *arguments):
    assert ended(spawn(*arguments, log="unbroken.log")) == 0, Path("unbroken.log").read_text()
    return int(Path("unbroken.log").read_text().rpartition("steps: ")[2])


def test_twenty_kills_at_seeded_points_lose_and_repeat_no_row(files, cli, spawn):
    files.hypotheses(6)
    steps = steps_of_an_unbroken_run(spawn, *GENERATE, "-o", "whole/out.jsonl")
    whole = files.snapshot("whole")
    assert len({row["id"] for row in files.read("whole/out.jsonl")}) == 18
    for step in random.Random(0).sample(range(1, steps + 1), 20):
        output = Path(f"killed-{step}/out.jsonl")
        assert ended(spawn(*GENERATE, "-o", output, signal=signal.SIGKILL, at_step=step)) == -signal.SIGKILL
        if output.exists():
            assert output.read_bytes() == whole["out.jsonl"]
        if Path(f"{output}.manifest.json").exists():
            assert cli("verify", output).code == 0
        saved = len(committed(output.parent))
        finished = Path(f"{output}.manifest.json").exists()
        outcome = cli(*GENERATE, "-o", output)
        assert outcome.code == 0, outcome.err
        assert finished or not saved or f"{saved} of 3 shards are done" in outcome.err
        assert files.snapshot(output.parent) == whole, f"killed at step {step}"


@pytest.mark.parametrize(
    ("command", "output"),
    [
        (("filter", "in.jsonl", "--shard-size", 1), "out.csv"),
        (("augment", "in.txt", "--shard-size", 1, "--max-attempts", 2, "--min-prob", 0.4, "--debias"), "set"),
    ],
    ids=["filter", "augment"],
)
def test_a_job_killed_again_and_again_redoes_no_finished_shard(files, cli, spawn, command, output):
    files.hypotheses(4)
    files.jsonl(files.pairs)
    assert cli(*command, "-o", f"whole/{output}").code == 0
    draws, saved, kills = random.Random(1), {}, 0
    for attempt in range(40):
        # The delay moves the kill off the step, into whatever the process does next.
        point = {"at_step": draws.randint(8, 14) + 6 * attempt, "delay": draws.uniform(0, 0.01)}
        code = ended(spawn(*command, "-o", f"killed/{output}", signal=signal.SIGKILL, **point))
        if code == 0:
            break
        assert code == -signal.SIGKILL
        kills += 1
        now = committed("killed")
        assert all(now.get(path, written) == written for path, written in saved.items())
        saved = now
    assert cli(*command, "-o", f"killed/{output}").code == 0
    assert kills >= 2
    assert files.snapshot("killed") == files.snapshot("whole")


def test_a_kill_while_a_dataset_replaces_another_leaves_no_false_manifest(files, cli, spawn):
    files.hypotheses(2)
    command = ("augment", "in.txt", "--max-attempts", 2, "--min-prob", 0, "--allow", "off_topic")
    assert cli(*command, "-o", "set", "--seed", 1).code == 0
    assert cli(*command, "-o", "whole").code == 0
    process = spawn(*command, "-o", "set", "--overwrite", signal=signal.SIGKILL, on_moving="set/README.md")
    assert ended(process) == -signal.SIGKILL
    assert not Path("set/manifest.json").exists()
    assert "unfinished" in cli("verify", "set").err
    assert cli(*command, "-o", "set", "--overwrite").code == 0
    assert files.snapshot("set") == files.snapshot("whole")


def test_ctrl_c_exits_130_and_the_same_command_goes_on(files, cli, spawn):
    files.hypotheses(6)
    assert cli(*GENERATE, "-o", "whole/out.parquet").code == 0
    command = (*GENERATE, "-o", "stopped/out.parquet")
    assert ended(spawn(*command, signal=signal.SIGINT, on_moving="000001.result", log="log")) == 130
    assert "same command goes on" in Path("log").read_text()
    assert "Traceback" not in Path("log").read_text()
    assert [path.name for path in Path("stopped").iterdir()] == [".out.parquet.nligen-partial"]
    assert "1 of 3 shards" in cli(*command).err
    assert files.snapshot("stopped") == files.snapshot("whole")


@pytest.mark.parametrize(("limit", "shards_saved"), [(2_000, 0), (16_000, 12)], ids=["in the plan", "in the finish"])
def test_a_full_disk_is_one_line_and_loses_nothing(files, cli, spawn, limit, shards_saved):
    files.hypotheses(24)
    assert cli(*GENERATE, "-o", "whole/out.jsonl").code == 0
    assert ended(spawn(*GENERATE, "-o", "full/out.jsonl", file_size_limit=limit, log="log")) == 1
    message, _ = Path("log").read_text().splitlines()[-2:]
    assert message.startswith("Error: Cannot write")
    assert not Path("full/out.jsonl").exists()
    assert len(committed("full")) == shards_saved
    assert cli(*GENERATE, "-o", "full/out.jsonl").code == 0
    assert files.snapshot("full") == files.snapshot("whole")


def test_a_dataset_outlasts_ctrl_c_and_then_a_full_disk(files, cli, spawn):
    sentences = ["The lift works.\u2028The stairs are shut.", "A dog runs.", "A cat sits."]
    command = ("augment", files.lines(sentences), "--shard-size", 1, "--max-attempts", 1, "--min-prob", 0)
    assert cli(*command, "-o", "whole").code == 0
    assert ended(spawn(*command, "-o", "set", signal=signal.SIGINT, on_moving="000001.result")) == 130
    assert len(committed("set")) == 1
    room = Path("whole/report.html").stat().st_size - 1
    assert ended(spawn(*command, "-o", "set", file_size_limit=room, log="log")) == 1
    assert "Error: Cannot write" in Path("log").read_text()
    assert [path.name for path in Path("set").iterdir()] == [".nligen-partial"]
    assert cli(*command, "-o", "set").code == 0
    assert files.snapshot("set") == files.snapshot("whole")
    assert {row["hypothesis"] for row in files.read("set/data") + files.read("set/rejected")} == set(sentences)


def test_a_second_run_into_the_same_output_is_refused(files, cli, spawn):
    files.hypotheses(6)
    first = spawn(*GENERATE, "-o", "out.jsonl", signal=signal.SIGSTOP, on_moving="000001.result")
    while not list(Path().rglob(".000001.result*")) and first.is_alive():
        time.sleep(0.02)
    assert cli(*GENERATE, "-o", "out.jsonl").refused("Another run")
    assert cli(*GENERATE, "-o", "out.jsonl", "--overwrite", "--seed", 1).refused("Another run")
    while first.is_alive():
        os.kill(first.pid, signal.SIGCONT)
        first.join(1)
    assert first.exitcode == 0
    assert len(files.read("out.jsonl")) == 18
