import itertools
import json
import multiprocessing
import runpy
from pathlib import Path
from typing import NamedTuple

import pyarrow.parquet as pq
import pytest

from nligen.commands.main import run
from nligen.labels import LABELS

PEOPLE = ("A man", "A woman", "A young boy", "A little girl", "An old man", "A worker")
DOINGS = ("is riding a bike", "is playing a guitar", "is eating a sandwich", "is sitting on a bench", "is swimming")
PLACES = ("", " outside", " in a park", " at night")

# (premise, hypothesis, label): plain enough for any judge.
PAIRS = [
    ("A spaniel is asleep.", "A dog is asleep.", "entailment"),
    ("A girl is eating a red apple.", "A girl is eating fruit.", "entailment"),
    ("A woman is reading.", "A woman is reading a letter from her brother.", "neutral"),
    ("The shop is open.", "The shop is closed.", "contradiction"),
    ("A boy is sleeping in his bed.", "A boy is running in a race.", "contradiction"),
    ("Two men are playing chess.", "Two men are playing a game.", "entailment"),
]


class Outcome(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def counts(self):
        return json.loads(self.out)["counts"]

    def refused(self, *words):
        """Whether the call was refused with one line that holds all of `words`."""
        line = self.err.splitlines()[-1]
        assert (self.code, self.out) == (2, ""), self.err
        assert line.startswith("Error: ")
        assert "Traceback" not in self.err
        return all(word in line for word in words)


class Files:
    """Writes and reads files in the test's own folder, which is the working directory."""

    pairs = PAIRS

    def hypotheses(self, count, name="in.txt"):
        sentences = [f"{who} {what}{where}." for where, what, who in itertools.product(PLACES, DOINGS, PEOPLE)]
        return self.lines(sentences[::7][:count] if count <= 17 else sentences[:count], name)

    def lines(self, lines, name="in.txt"):
        Path(name).write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
        return name

    def jsonl(self, rows, name="in.jsonl"):
        keys = ("premise", "hypothesis", "label")
        rows = [row if isinstance(row, dict) else dict(zip(keys, row, strict=False)) for row in rows]
        return self.lines(map(json.dumps, rows), name)

    def read(self, name):
        """The rows of a JSON Lines file, or of a dataset's `data` or `rejected` folder."""
        if Path(name).is_file():
            return [json.loads(line) for line in Path(name).read_bytes().splitlines()]
        rows = [row for part in sorted(Path(name).glob("*.parquet")) for row in pq.read_table(part).to_pylist()]
        return [row | {"label": LABELS[row["label"]]} for row in rows]

    def snapshot(self, folder="."):
        """Every file and folder under `folder`, hidden ones too."""
        return {
            str(path.relative_to(folder)): path.read_bytes() if path.is_file() else None
            for path in Path(folder).rglob("*")
        }


@pytest.fixture
def files(tmp_path, monkeypatch, judges_read_once):
    monkeypatch.chdir(tmp_path)
    return Files()


def with_test_models(arguments):
    """The small models on one CPU thread. The test's own flags come later, so they win."""
    command, *rest = map(str, arguments)
    generator = ["--model", "caae-snli"] if command in ("generate", "augment") else []
    judge = ["--judge", "minilm"] if command in ("filter", "augment") else []
    where = ["--device", "cpu", "--threads", "1"] if generator or judge else []
    return [command, *generator, *judge, *where, *rest]


@pytest.fixture
def cli(files, capsys):
    def call(*arguments):
        capsys.readouterr()
        code = run(with_test_models(arguments))
        return Outcome(code, *capsys.readouterr())

    return call


@pytest.fixture
def spawn(files):
    """Starts a command in a real process, forked from one that has done the slow imports. See child.py."""
    context = multiprocessing.get_context("forkserver")
    api = [f"nligen.api.{name}" for name in ("generate", "filter", "augment")]
    slow = ["nligen.models.generator", "nligen.judging.judge", "transformers.models.roberta.modeling_roberta"]
    context.set_forkserver_preload([*api, *slow, "nligen.evaluation.report", "nligen.commands.main"])
    started = []

    def start(*arguments, **orders):
        orders |= {"arguments": with_test_models(arguments), "folder": str(Path.cwd())}
        child = str(Path(__file__).with_name("child.py"))
        process = context.Process(target=runpy.run_path, args=(child, {"ORDERS": orders}))
        process.start()
        started.append(process)
        return process

    yield start
    for process in started:
        process.kill()
        process.join()
