import inspect
import json
import subprocess
import sys

import pytest

import nligen
from nligen import commands
from nligen.commands.main import run
from nligen.judging.catalog import DEFAULT_JUDGE
from nligen.models.folder import DEFAULT_MODEL

BAD_CALLS = {
    "generate in.txt --label contradicton": "Did you mean 'contradiction'?",
    "generate missing.txt": "missing.txt",
    "generate in.txt --model caae-snil": "Did you mean 'caae-snli'?",
    "generate in.txt -o out.doc": ".jsonl",
    "generate in.txt -n 0": "greater than or equal to 1",
    "generate in.txt -n many": "'-n'",
    "generate in.txt --seed -1": "seed",
    "generate in.txt --temperature -1": "temperature",
    "generate in.txt --label gold": "label",
    "generate in.txt --json": "-o",
    "generate in.txt --device gpu": "cuda",
    "generate in.txt --workers 2": "--executor ray",
    "generate in.txt --executor spark": "local, ray",
    "generate in.txt --colour": "--colour",
    "generate": "SRC",
    "filter in.txt": "column",
    "filter in.txt --mutual": "premise",
    "filter in.jsonl --judge minilmm": "Did you mean 'minilm'?",
    "filter in.jsonl --min-prob 80": "less than or equal to 1",
    "filter in.jsonl --min-prob nan": "--min-prob",
    "filter in.jsonl --max-prob 0.5": "--min-prob",
    "filter in.jsonl --allow copies": "Did you mean 'copy'?",
    "augment in.txt": "-o",
    "augment in.txt -o set.csv": "nligen export",
    "augment in.txt -o set --recipe typo.yaml": "unknown key 'kep'. Did you mean 'keep'?",
    "augment in.txt -o set --exclude missing.txt": "missing.txt",
    "augment empty.txt -o set": "empty.txt",
    "augmnet in.txt": "'augment'? See --help.",
}

# Runs each command line, and stops if one of them has imported torch.
PROGRAM = """
import contextlib, io, json, sys
from nligen.commands.main import run
for arguments in json.loads(sys.argv[1]):
    output, errors = io.TextIOWrapper(io.BytesIO(), write_through=True), io.StringIO()
    with contextlib.redirect_stderr(errors), contextlib.redirect_stdout(output):
        code = run(arguments)
    assert not set(sys.argv[2:]) & set(sys.modules), arguments
    print(json.dumps([code, output.buffer.getvalue().decode(), errors.getvalue()]))
"""


def in_a_fresh_process(calls, never_importing):
    done = subprocess.run(
        [sys.executable, "-c", PROGRAM, json.dumps(calls), *never_importing],
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


def test_a_bad_call_gets_one_line_with_the_fix_before_any_model_loads(files):
    files.hypotheses(2)
    files.jsonl(files.pairs)
    files.lines([], "empty.txt")
    files.lines(["kep: 2"], "typo.yaml")
    before = files.snapshot()
    calls = [
        [command, *(["--model", "caae-snli"] if command in ("generate", "augment") else []), *rest]
        for command, *rest in map(str.split, BAD_CALLS)
    ]
    for (call, fix), (code, output, errors) in zip(
        BAD_CALLS.items(), in_a_fresh_process(calls, ["torch"]), strict=True
    ):
        assert (code, output, errors.count("\n")) == (2, "", 1), (call, errors)
        assert fix in errors, call
    assert files.snapshot() == before


def test_help_and_version_import_nothing_heavy():
    calls = [["--version"], [], ["--help"], ["augment", "--help"], ["-h"], ["filter", "-h"]]
    version, *helps = in_a_fresh_process(calls, ["torch", "transformers", "pyarrow", "numpy"])
    assert version == [0, f"nligen {nligen.__version__}\n", ""]
    assert all(code == 0 and output.startswith("Usage: nligen") for code, output, _ in helps)


def test_help_names_the_default_models(capsys):
    assert run(["augment", "--help"]) == 0
    unwrapped = "".join(capsys.readouterr().out.split())
    assert f"Default:{DEFAULT_MODEL}." in unwrapped
    assert f"Default:{DEFAULT_JUDGE}." in unwrapped


@pytest.mark.parametrize("name", ["generate", "filter", "augment"])
def test_every_keyword_of_a_function_is_a_flag_of_its_command(name):
    flags = set(inspect.signature(getattr(getattr(commands, name), name)).parameters)
    assert flags - {"as_json"} == set(inspect.signature(getattr(nligen, name)).parameters) - {"on_progress"}


def test_a_crash_is_one_plain_line_and_debug_adds_the_traceback(monkeypatch, capsys):
    def crash(path):
        raise ZeroDivisionError("one\n\x1b[31mtwo")

    monkeypatch.setattr("nligen.api.verify.verify", crash)
    assert run(["verify", "x"]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith("Error: ZeroDivisionError: one \\x1b[31mtwo")
    assert run(["verify", "x", "--debug"]) == 1
    assert "Traceback" in capsys.readouterr().err
