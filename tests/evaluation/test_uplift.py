"""A toy task: the premise's verb gives the label. The training rows have only a few of the verbs."""

import json
import random

import pytest
import torch
from transformers import BertConfig, BertForSequenceClassification

import nligen
from nligen.commands.main import run
from nligen.labels import LABELS

SEEN = dict(zip(("likes", "sees", "hates"), LABELS, strict=True))
UNSEEN = {f"verb{index}": LABELS[index % 3] for index in range(15)}
NAMES = [f"name{index}" for index in range(40)]
TRAINING = {"steps": 25, "learning_rate": 0.01, "device": "cpu"}
QUICK = {**TRAINING, "steps": 2, "seeds": 2}


def toy_rows(verbs, count, seed, **columns):
    draw = random.Random(seed)
    return [
        {
            "premise": f"{draw.choice(NAMES)} {verb} {draw.choice(NAMES)}",
            "hypothesis": f"{draw.choice(NAMES)} {draw.choice(NAMES)}",
            "label": verbs[verb],
            **columns,
        }
        for verb in list(verbs) * (count // len(verbs))
    ]


@pytest.fixture(scope="module")
def student(tmp_path_factory):
    """A tiny BERT with a one-output head, as the default student has."""
    folder = tmp_path_factory.mktemp("student")
    vocabulary = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *SEEN, *UNSEEN, *NAMES]
    (folder / "vocab.txt").write_text("\n".join(vocabulary))
    sizes = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
    settings = {"hidden_dropout_prob": 0, "attention_probs_dropout_prob": 0, "initializer_range": 0.1}
    torch.manual_seed(0)
    config = BertConfig(vocab_size=len(vocabulary), max_position_embeddings=32, num_labels=1, **sizes, **settings)
    BertForSequenceClassification(config).save_pretrained(folder)
    return folder


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def train(save):
    return save("train", toy_rows(SEEN, 150, seed=0))


@pytest.fixture
def held_out(save):
    return save("test", toy_rows(SEEN | UNSEEN, 120, seed=1))


@pytest.fixture
def helpful(save):
    return save(
        "helpful", toy_rows(SEEN, 150, seed=0, origin="original") + toy_rows(UNSEEN, 150, 2, origin="generated")
    )


def test_rows_that_teach_a_missing_label_help_on_three_labels_and_on_two(student, save, capsys):
    originals = toy_rows({"sees": "neutral", "hates": "contradiction"}, 100, seed=0, origin="original")
    train = save("train", originals)
    helpful = save("helpful", originals + toy_rows({"likes": "entailment"}, 50, seed=2, origin="generated"))
    held_out = save("test", toy_rows(SEEN, 120, seed=1))
    hans = save("hans", toy_rows({"likes": "entailment", "sees": "non-entailment", "hates": "non-entailment"}, 120, 3))
    flags = ["--student", str(student), "--steps", "25", "--learning-rate", "0.01", "--seeds", "3", "--device", "cpu"]
    command = ["uplift", "--train", train, "--augmented", helpful, "--test", held_out, hans, *flags]
    assert run([*command, "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert (result["train_rows"], result["added_rows"]) == (100, 50)
    assert [(each["name"], each["verdict"]) for each in result["tests"]] == [(held_out, "helps"), (hans, "helps")]
    for each in result["tests"]:
        assert (each["baseline"], each["augmented"]) == pytest.approx((66.7, 100), abs=4)
        assert 0 < each["low"] < each["gain"] < each["high"]
    assert run(command) == 0
    assert capsys.readouterr().out.count(" helps\n") == 2


def test_shuffled_labels_are_not_a_help(student, train, held_out, save):
    rows = toy_rows(SEEN | UNSEEN, 150, seed=2)
    labels = random.Random(0).sample([row["label"] for row in rows], len(rows))
    shuffled = save("shuffled", [{**row, "label": label} for row, label in zip(rows, labels, strict=True)])
    assert nligen.uplift(train, shuffled, held_out, student=student, **TRAINING).tests[0].verdict != "helps"


def test_repeated_originals_are_not_a_help_though_more_steps_would_be(student, train, save, caplog):
    repeated = save("repeated", toy_rows(SEEN, 150, seed=0, origin="generated") * 8)
    test = save("seen", toy_rows(SEEN, 120, seed=1))
    result = nligen.uplift(train, repeated, test, student=student, **{**TRAINING, "steps": 5}).tests[0]
    assert result.baseline < 90
    assert result.verdict == "no evidence"
    assert "repeat a training pair: 1,200 of 1,200" in caplog.text


def test_wrong_labels_hurt(student, train, save):
    wrong = save("wrong", toy_rows(dict(zip(SEEN, LABELS[1:] + LABELS[:1], strict=True)), 600, seed=2))
    test = save("seen", toy_rows(SEEN, 120, seed=1))
    assert nligen.uplift(train, wrong, test, student=student, **TRAINING).tests[0].verdict == "hurts"


def test_two_label_rows_can_be_trained_on(student, save):
    verbs = {"likes": "entailment", "sees": "not_entailment"}
    train, test = save("train", toy_rows(verbs, 100, seed=0)), save("test", toy_rows(verbs, 40, seed=1))
    assert nligen.uplift(train, train, test, student=student, seeds=2, **TRAINING).tests[0].baseline > 95


@pytest.mark.parametrize(("leaky", "row"), [("train", 1), ("helpful", 151)])
def test_a_leaked_pair_is_refused_before_a_model_loads_whatever_its_label_or_the_limit(
    train, helpful, save, capsys, leaky, row
):
    known = toy_rows(SEEN, 3, seed=0)[0] if leaky == "train" else toy_rows(UNSEEN, 15, seed=2)[0]
    leak = {**known, "premise": known["premise"].upper() + ".", "label": "neutral"}
    test = save("test", [*toy_rows(SEEN, 120, seed=1), leak])
    command = ["uplift", "--train", train, "--augmented", helpful, "--test", test, "--limit", "10", "--student", "."]
    assert run(command) == 2
    assert f"Row 121 of the test set {test} is also row {row} of {train if leaky == 'train' else helpful}" in (
        capsys.readouterr().err
    )


def test_a_recurring_hypothesis_is_counted_and_a_long_pair_is_cut(student, train, helpful, save):
    known = toy_rows(SEEN, 12, seed=0)
    rows = [{**row, "premise": "sees " * 100} for row in known]
    test = save("test", rows[:4] + [{**row, "hypothesis": f"name{index}"} for index, row in enumerate(rows[4:])])
    result = nligen.uplift(train, helpful, test, student=student, **QUICK).tests[0]
    assert (result.rows, result.recurring_hypotheses) == (12, 4)


def test_an_interrupted_comparison_goes_on_to_the_same_result(student, train, helpful, held_out, cache):
    def compare(stop_at=None, **changes):
        trained = set()

        def listen(progress):
            trained.add(progress.stage.split(":")[0])
            if len(trained) == stop_at:
                raise KeyboardInterrupt

        settings = {**QUICK, "steps": 8, **changes}
        return nligen.uplift(train, helpful, held_out, student=student, on_progress=listen, **settings), len(trained)

    with pytest.raises(KeyboardInterrupt):
        compare(stop_at=4)
    resumed, runs = compare()
    assert runs == 1
    next(cache.rglob("*.json")).write_text("{")
    assert compare() == (resumed, 1)
    assert compare(overwrite=True) == (resumed, 4)
    assert compare(learning_rate=0.02)[1] == 4


@pytest.mark.parametrize("setting", [{"seeds": 1}, {"steps": 0}, {"learning_rate": float("nan")}, {"limit": 0}])
def test_a_setting_that_cannot_give_an_answer_is_refused(train, helpful, held_out, setting):
    with pytest.raises(nligen.InputError, match="--" + next(iter(setting)).replace("_", "-")):
        nligen.uplift(train, helpful, held_out, **setting)
