"""Does `nligen generate` take linear time and flat memory?

    python benchmarks/scaling.py [--sizes 20000 200000] [--threads N] [--guidance W]

Runs the command once for each number of distinct hypotheses, and prints JSON. Exits 1 if a limit is passed.
"""

import argparse
import itertools
import json
import math
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

TIME_SLACK = 1.1  # ten times the rows may take eleven times as long
MAX_MEMORY_RATIO = 1.25
MAX_MEGABYTES = 1500

PARTS = (
    ("A", "The"),
    ("young", "old", "tall", "small", "happy", "tired", "blond", "smiling", "busy", "lonely"),
    ("man", "woman", "boy", "girl", "dog", "worker", "child", "lady", "player", "chef", "dancer", "biker"),
    ("sits", "stands", "runs", "walks", "sleeps", "eats", "plays", "waits", "jumps", "sings"),
    ("near", "by", "behind", "beside", "under", "outside"),
    ("a car", "a tree", "a wall", "a house", "a bus", "a tent", "a bridge", "a store", "a boat", "a fence"),
    ("today", "alone", "again", "now", "happily", "quietly", "there", "too"),
)
COMBINATIONS = math.prod(map(len, PARTS))
STRIDE = 104_729  # a prime: stepping by it visits every combination once, so each size gets the same mix of words


def hypotheses() -> Iterator[str]:
    for step in range(COMBINATIONS):
        number, words = step * STRIDE % COMBINATIONS, []
        for choices in PARTS:
            number, choice = divmod(number, len(choices))
            words.append(choices[choice])
        yield " ".join(words).replace("A old", "An old") + "."


def measure(size: int, flags: list[str]) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        source, output = Path(folder, "hypotheses.txt"), Path(folder, "premises.jsonl")
        with source.open("w") as lines:
            lines.writelines(f"{sentence}\n" for sentence in itertools.islice(hypotheses(), size))
        command = [sys.executable, "-m", "nligen.commands.main", "generate", str(source), "-o", str(output)]
        command += ["--model", "caae-snli", "--label", "entailment", "--device", "cpu"]
        began = time.perf_counter()
        with subprocess.Popen(command + flags) as process:
            _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - began
        if status:
            sys.exit(f"nligen generate failed on {size} hypotheses.")
        with output.open("rb") as rows:
            if (written := sum(1 for _ in rows)) != size:
                sys.exit(f"{size} hypotheses gave {written} rows.")
    return {
        "hypotheses": size,
        "seconds": round(seconds, 1),
        "cpu_seconds": round(usage.ru_utime + usage.ru_stime, 1),
        "peak_megabytes": round(usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--sizes", type=int, nargs=2, default=[20_000, 200_000], metavar=("SMALL", "LARGE"))
    parser.add_argument("--threads", type=int)
    parser.add_argument("--guidance", type=float, help="0 is faster, which gives the job's own costs more weight")
    options = parser.parse_args()
    flags = [f"--{name}={value}" for name in ("threads", "guidance") if (value := getattr(options, name)) is not None]
    small, large = (measure(size, flags) for size in options.sizes)
    ratios = {name: large[name] / small[name] for name in small}
    passed = (
        ratios["seconds"] <= TIME_SLACK * ratios["hypotheses"]
        and ratios["peak_megabytes"] <= MAX_MEMORY_RATIO
        and large["peak_megabytes"] < MAX_MEGABYTES
    )
    rounded = {name: round(ratio, 2) for name, ratio in ratios.items()}
    print(json.dumps({"small": small, "large": large, "ratios": rounded, "passed": passed}, indent=2))
    sys.exit(0 if passed else 1)


if __name__ == "__main__":
    main()
