import json
import signal
import subprocess
import sys
import time

import pytest
import torch

import nligen
from nligen import InputError, NligenError
from nligen.commands.main import run
from nligen.models.folder import locate_model
from nligen.models.generator import Generator, Request
from nligen.training.loop import rate_factor
from nligen.training.recipe import Optimizer


def train(toy, output, *overrides, data="pairs.jsonl", **options):
    return nligen.train(toy / data, output, recipe=toy / "recipe.yaml", set=overrides, device="cpu", **options)


def share_right(model, rows):
    folder = locate_model(model)
    requests = [Request(row["hypothesis"], row["label"], 0) for row in rows]
    drafts = Generator(folder, torch.device("cpu")).generate(requests, folder.sampling())
    return sum(draft.premise == row["premise"] for draft, row in zip(drafts, rows, strict=True)) / len(rows)


@pytest.fixture(scope="module")
def trained(toy, tmp_path_factory):
    return train(toy, tmp_path_factory.mktemp("runs") / "toy")


def test_the_caae_learns_label_control_on_unseen_hypotheses(trained, toy_grammar):
    # A model that ignored the label could get a third right at most.
    assert share_right(trained.path, toy_grammar[:90]) >= 0.9


def test_with_the_papers_decoder_z_carries_the_label(toy, toy_grammar, tmp_path):
    # A copying decoder needs nothing from z, so on this grammar its classifier learns under some seeds only.
    result = train(toy, tmp_path / "run", "model.decoder=paper", "epochs=14")
    assert share_right(result.path, toy_grammar[:90]) >= 0.9
    assert result.scores["valid_precision"] > 0.9
    assert result.scores["z_precision"] > 0.9


def test_the_run_folder_describes_itself(trained):
    history = json.loads((trained.path / "training/history.json").read_text())
    assert {"reconstruction", "classifier", "adversarial", "auxiliary", "discriminator"} <= set(history[0])
    assert trained.scores["dev_loss"] == min(entry["dev_loss"] for entry in history)
    assert f"pairs_seen: {trained.pairs_seen}" in (trained.path / "README.md").read_text()
    assert (trained.path / "training/curves.png").read_bytes().startswith(b"\x89PNG")


def test_init_goes_on_from_the_given_model(toy, trained, toy_grammar, tmp_path):
    tuned = nligen.train(toy / "twelve.jsonl", tmp_path / "tuned", init=trained.path)
    assert tuned.model.split("@")[1] != trained.model.split("@")[1]
    assert share_right(tuned.path, toy_grammar[12:90]) >= 0.8
    with pytest.raises(InputError, match="starts from"):
        nligen.train(toy / "twelve.jsonl", trained.path, init=trained.path)


def test_a_killed_run_ends_with_the_weights_of_an_unbroken_one(toy, tmp_path, capsys):
    def arguments(name):
        settings = ["--set", "epochs=2", "--set", "checkpoint_seconds=0", "--set", "model.dropout=0.1"]
        files = [str(toy / "recipe.yaml"), "--train", str(toy / "pairs.jsonl"), "-o", str(tmp_path / name)]
        return ["train", *files, *settings, "--device", "cpu", "--threads", str(torch.get_num_threads())]

    with subprocess.Popen([sys.executable, "-m", "nligen.commands.main", *arguments("killed")]) as process:
        while process.poll() is None and not (tmp_path / "killed/model.safetensors").exists():
            time.sleep(0.01)
        process.kill()
    assert process.returncode == -signal.SIGKILL
    assert run(arguments("killed")) == 0
    assert "Going on from" in capsys.readouterr().err
    assert run(arguments("whole")) == 0
    assert (tmp_path / "killed/model.safetensors").read_bytes() == (tmp_path / "whole/model.safetensors").read_bytes()


def test_max_minutes_ends_a_run_that_would_take_days(toy, tmp_path):
    seen = []
    result = train(toy, tmp_path / "run", "epochs=1000000", max_minutes=0.02, on_progress=seen.append)
    shares = [update.done for update in seen if update.stage == "Training"]
    assert shares == sorted(shares)
    assert shares[-1] == 100  # so the schedule ran to its end
    assert locate_model(result.path).identity == result.model


def test_the_learning_rate_rises_holds_and_falls():
    settings = Optimizer(warmup=0.1, cooldown=0.5)
    assert [rate_factor(point, settings) for point in (0.05, 0.3, 0.75)] == pytest.approx([0.5, 1, 0.5])


def test_a_non_finite_loss_stops_the_run_and_keeps_the_last_good_checkpoint(toy, tmp_path):
    from safetensors.torch import load_file

    with pytest.raises(NligenError, match="not finite"):
        train(toy, tmp_path / "run", "optimizer.learning_rate=1.0e+30", "checkpoint_seconds=0")
    tensors = load_file(tmp_path / "run/training/checkpoint.safetensors")
    assert all(tensor.isfinite().all() for tensor in tensors.values())


def test_twelve_pairs_shrink_the_vocabulary_and_a_changed_run_is_refused(toy, tmp_path, caplog):
    settings = ("model.vocabulary_size=8000", "epochs=1")
    with caplog.at_level("INFO"):
        first = train(toy, tmp_path / "run", *settings, data="twelve.jsonl")
    assert "vocabulary shrank from 8000" in caplog.text
    assert train(toy, tmp_path / "run", *settings, data="twelve.jsonl").model == first.model
    assert "seed" not in json.loads((first.path / "training/run.json").read_text())  # nor any key of a later version
    with pytest.raises(InputError, match="differs in: seed"):
        train(toy, tmp_path / "run", *settings, "seed=1", data="twelve.jsonl")
    assert locate_model(first.path).identity == first.model
    with pytest.raises(InputError, match="Too few pairs"):
        train(toy, tmp_path / "run", "pairs.min_words=50", data="twelve.jsonl", overwrite=True)
    with pytest.raises(InputError, match="--overwrite"):
        train(toy, tmp_path / "run", *settings, "seed=1", data="twelve.jsonl")
    assert locate_model(first.path).identity == first.model
    assert train(toy, tmp_path / "run", *settings, "seed=1", data="twelve.jsonl", overwrite=True).model != first.model


def test_a_t5_backbone_trains_and_stores_only_what_was_trained(toy, tiny_t5, tmp_path):
    from safetensors.torch import load_file

    result = train(toy, tmp_path / "run", f"model.backbone={tiny_t5}", "model.traits=true", "epochs=1")
    first, last = json.loads((result.path / "training/history.json").read_text())
    assert last["auxiliary"] < first["auxiliary"]
    assert not any("frozen" in name for name in load_file(result.path / "model.safetensors"))
    assert Generator(locate_model(result.path), torch.device("cpu")).fits("The cat is wet.")


def test_self_training_learns_from_sentences_and_a_judge(trained, toy_grammar, tmp_path):
    sentences = tmp_path / "sentences.txt"
    sentences.write_text("\n".join(row["hypothesis"] for row in toy_grammar[:60:3]))
    result = nligen.train(sentences, tmp_path / "run", recipe="self-train", init=trained.path)
    learned, _ = json.loads((result.path / "training/pairs.json").read_text())
    right = [tuple(row.values()) for row in toy_grammar]
    assert len(learned) >= 10
    assert sum(tuple(pair[:3]) in right for pair in learned) >= 0.9 * len(learned)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--set", "model.widht=8"], "unknown key 'model.widht'"),
        (["--set", "epochs"], "KEY=VALUE"),
        (["--set", "batch_size=0"], "batch_size"),
        (["--set", "pairs.min_words=50"], "Too few pairs"),
        (["caae-snl"], "Did you mean 'caae-snli'"),
        (["--max-minutes", "0"], "above 0"),
        (["--dev", "missing.jsonl"], "missing.jsonl"),
        (["--device", "abacus"], "--device"),
    ],
)
def test_a_bad_call_gets_one_line(toy, tmp_path, capsys, arguments, message):
    assert run(["train", *arguments, "--train", str(toy / "twelve.jsonl"), "-o", str(tmp_path / "run")]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line


def test_a_folder_of_the_users_is_left_alone(toy, tmp_path):
    (tmp_path / "README.md").write_text("Mine.")
    with pytest.raises(InputError, match="new or empty folder"):
        train(toy, tmp_path, overwrite=True)
    assert [path.name for path in tmp_path.iterdir()] == ["README.md"]
