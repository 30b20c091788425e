"""nligen as a user gets it: built, installed elsewhere, and run away from the checkout."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parent.parent


def test_a_built_wheel_augments_a_file(tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    for folder in ("nligen", "commands", "recipes"):
        shutil.copytree(ROOT / folder, source / folder, ignore=shutil.ignore_patterns("__pycache__"))
    for file in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / file, source)
    pip = [sys.executable, "-m", "pip", "--quiet"]
    subprocess.run([*pip, "wheel", "--no-deps", "--no-build-isolation", "-w", tmp_path, source], check=True)
    subprocess.run([*pip, "install", "--no-deps", "--target", site, *tmp_path.glob("*.whl")], check=True)

    def installed(*command):
        environment = os.environ | {"PYTHONPATH": str(site)}
        return subprocess.run(command, cwd=tmp_path, env=environment, check=True, capture_output=True, text=True).stdout

    where = "import nligen.commands as c, nligen.recipes as r; print(c.__file__, r.__file__, sep='\\n')"
    assert all(Path(line).is_relative_to(site) for line in installed(sys.executable, "-c", where).splitlines())
    (tmp_path / "captions.txt").write_text("A dog runs on the beach.\nA woman is reading a book.\n")
    options = ["--recipe", "demo", "--model", "caae-snli", "--judge", "minilm"]
    installed(site / "bin/nligen", "augment", "captions.txt", "-o", "out", *options)
    assert list((tmp_path / "out/data").glob("*.parquet"))
    assert (site / "nligen/pretrained/caae-open/model.safetensors").is_file()
