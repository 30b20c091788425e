import json
import math
import shutil
from collections import Counter

import numpy as np
import pytest
import torch
from matplotlib.colors import to_rgb
from matplotlib.image import imread

import nligen
from nligen.commands.main import run
from nligen.evaluation.diversity import overused_words, symmetric_bleu
from nligen.evaluation.fluency import Fluency
from nligen.evaluation.pairs import Pair
from nligen.evaluation.prior_plot import PriorDraws, draw_from_prior, plot_prior
from nligen.evaluation.probes import reference_premise_only
from nligen.evaluation.quality import measure_quality
from nligen.labels import LABELS
from nligen.models.caae import CAAE
from nligen.models.folder import locate_model
from nligen.models.traits import traits_of
from nligen.models.weights import load_model, save_model
from nligen.training.batches import collate, tokenise
from nligen.training.losses import best_noise
from nligen.training.pairs import Example

TEST_SET = [
    ("A girl is eating a red apple in the kitchen.", "A girl is eating fruit.", "entailment"),
    ("Two men are playing chess in a park.", "Two men are playing a game.", "entailment"),
    ("A brown dog is running on the beach.", "A dog is outside.", "entailment"),
    ("A woman is reading.", "A woman is reading a letter from her brother.", "neutral"),
    ("A boy is running down the street.", "A boy is running because he is late.", "neutral"),
    ("A man is asleep on a bench.", "A man is dancing on a stage.", "contradiction"),
]


def literal_bleu(candidate, reference):
    """Chen and Cherry's second smoothing: one is added to the counts of n-grams longer than a word."""
    own, other = candidate.lower().split(), reference.lower().split()
    product = 1.0
    for n in range(1, 5):
        grams, known = (Counter(tuple(w[i : i + n]) for i in range(len(w) - n + 1)) for w in (own, other))
        product *= ((grams & known).total() + (n > 1)) / (grams.total() + (n > 1))
    return 100 * min(1, math.exp(1 - len(other) / len(own))) * product**0.25


def test_bleu_is_the_mean_of_both_directions_of_smoothed_sentence_bleu():
    rows = [
        ("A man in a blue shirt runs", "a man runs fast"),
        ("Dogs swim", "dogs swim"),
        ("cats nap", "it rains"),
        ("Go", "go on"),
    ]
    expected = sum(literal_bleu(a, b) + literal_bleu(b, a) for a, b in rows) / (2 * len(rows))
    assert symmetric_bleu(*zip(*rows, strict=True)) == pytest.approx(expected, abs=0.05)


def test_a_word_is_overused_only_beyond_its_share_of_the_references():
    premises = ["The man in a shirt, a red shirt.", "The shirt man.", "The shirt is wet.", "The wet dog."]
    assert overused_words(premises, ["A man in a red shirt.", "A man.", "A wet dog.", "Rain."]) == {
        "shirt": 50,
        "wet": 25,
    }


def test_a_row_is_usable_only_when_right_new_on_topic_and_fluent():
    hypothesis = "A dog is running."
    rows = [  # premise, label, verdict, loss
        ("A brown dog is running fast.", "entailment", "entailment", 4.0),
        ("the dog is running", "entailment", "entailment", 3.0),
        ("Yes, a dog is running.", "entailment", "neutral", 3.0),
        ("A dog is not running.", "contradiction", "contradiction", 3.0),
        ("Prices fell.", "contradiction", "contradiction", 3.0),
        ("Dog the of purple.", "neutral", "neutral", 4.1),
        ("A dog in a park in a park in a park.", "neutral", "neutral", 1.0),
        ("", "neutral", None, None),
    ]
    losses = {hypothesis: 3.0} | {premise: loss for premise, _, _, loss in rows if premise}
    pairs = [Pair(premise, hypothesis, label) for premise, label, _, _ in rows]
    quality = measure_quality("toy", "", pairs, [verdict for _, _, verdict, _ in rows], losses)
    assert (quality.label_accuracy, quality.new, quality.on_topic, quality.fluent) == (75, 87.5, 75, 62.5)
    assert quality.usable_by_label == {"entailment": 33.3, "neutral": 0, "contradiction": 50}
    assert quality.confusion["entailment"] == {"entailment": 2, "neutral": 1, "contradiction": 0}
    assert (quality.entailments_quoting, quality.entailments_near_copy) == (33.3, 66.7)
    assert (quality.contradictions_negating, quality.unjudged, quality.premise_only) == (50, 1, None)


def test_the_premise_only_probe_finds_a_planted_word(noise):
    pairs = [Pair(**row) for row in noise(150)]
    planted = [pair._replace(premise=f"{pair.premise} {pair.label}") for pair in pairs]
    assert reference_premise_only(pairs) < 45 < 95 < reference_premise_only(planted)


def test_word_salad_is_less_fluent_and_padding_changes_no_loss():
    fluency = Fluency(torch.device("cpu"))
    sentence, salad = "A man is walking his dog.", "Dog his walking is the of man a in."
    losses = fluency.losses([sentence, salad, ""])
    assert losses[salad] > losses[sentence] + 1
    ids = torch.tensor(
        [fluency.tokenizer(fluency.tokenizer.bos_token + sentence, split_special_tokens=False).input_ids]
    )
    assert losses[sentence] == pytest.approx(fluency.model(ids, labels=ids).loss.item(), abs=1e-3)


@pytest.fixture
def test_set(save, judges_read_once):
    rows = [dict(zip(("premise", "hypothesis", "label"), row, strict=True)) for row in TEST_SET]
    return save("test", [*rows, {**rows[0], "label": "-"}])


def test_several_models_are_measured_beside_the_controls(test_set, tmp_path, capsys):
    copy = str(shutil.copytree(locate_model("caae-snli").path, tmp_path / "copy"))
    flags = ["--model", "caae-snli", "--model", copy, "--judge", "minilm", "--temperature", "1", "--seed", "3"]
    assert run(["evaluate", test_set, *flags, "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    first, second = result["models"]
    assert first == {key: result[key] for key in first} == {**second, "name": "caae-snli"}
    assert [sum(first["confusion"][label].values()) for label in LABELS] == [3, 2, 1]
    right = sum(first["confusion"][label][label] for label in LABELS)
    assert first["usable"] <= first["label_accuracy"] == round(100 * right / 6, 1)
    assert 0 < first["bleu_rs"] < 100
    assert 0 < first["bleu_ss"] < 100
    for fact in (locate_model("caae-snli").identity, "temperature:1.0", "seed:3", "rows:6", "nli-MiniLM2-L6-H768@"):
        assert fact in first["signature"]
    real, permuted = result["controls"]
    assert real["label_accuracy"] > 80 > permuted["label_accuracy"]
    assert real["usable"] > permuted["usable"]


def test_bare_hypotheses_get_every_label_and_one_that_is_too_long_counts_as_wrong(tmp_path, capsys):
    source = tmp_path / "hypotheses.txt"
    source.write_text("A dog is outside.\n" + "A man runs and jumps. " * 60 + "\n")
    assert run(["evaluate", str(source), "--model", "caae-snli", "--judge", "minilm"]) == 0
    printed = capsys.readouterr()
    assert "whose rows count as wrong: 1." in printed.err
    heading, *lines = (line.split() for line in printed.out.splitlines())
    assert " ".join(heading) == "% of 6 rows (95% interval) caae-snli"
    assert ["BLEU_RS", "-"] in lines
    assert float(lines[0][2]) <= 50


@pytest.mark.parametrize(
    ("options", "fix"),
    [
        ({"model": "caae-snl"}, "caae-snli"),
        ({"temperature": -1}, "temperature"),
        ({"limit": 0}, "--limit"),
        ({"plot_prior": "rows.jsonl"}, ".png"),
    ],
)
def test_a_bad_call_is_refused_before_the_judge_is_looked_for(test_set, options, fix):
    with pytest.raises(nligen.InputError, match=fix):
        nligen.evaluate(test_set, **{"model": "caae-snli", "judge": "absent", **options})


@pytest.fixture
def untrained(tmp_path):
    """A small model with random weights, whose prior is sure to depend on its noise."""
    bundled = locate_model("caae-snli")
    size = bundled.config.architecture.model_copy(update={"width": 16, "traits": False})
    torch.manual_seed(0)
    model = CAAE(size)
    for tensor in model.parameters():
        torch.nn.init.normal_(tensor, std=0.3)
    config = bundled.config.model_copy(update={"architecture": size})
    save_model(tmp_path / "untrained", config, model, load_model(bundled)[1])
    return str(tmp_path / "untrained")


def test_the_chosen_draws_are_those_that_the_auxiliary_loss_would_train(untrained, monkeypatch):
    folder, cpu, pair = locate_model(untrained), torch.device("cpu"), Pair(*TEST_SET[0])
    draws = draw_from_prior(folder, [pair._replace(premise="A dog runs. " * 200), pair], 3, cpu)
    assert draws.pair == pair
    assert draws.chosen.sum(1).tolist() == [1] * 100

    model, tokenizer = load_model(folder)
    batch = collate(tokenise([Example(*TEST_SET[0], traits_of(*TEST_SET[0][:2]))], tokenizer, 100) * 5, cpu)
    noises = torch.randn(100, 10, model.size.noise_size, generator=torch.Generator().manual_seed(3))
    first_rounds = iter(noises[:5].unbind(1))
    monkeypatch.setattr("nligen.training.losses.draw_noise", lambda model, rows: next(first_rounds))
    with torch.no_grad():
        read = model.backbone.read(batch.hypotheses)
        hypothesis = model.encode(read)
        best = best_noise(model, batch, hypothesis, model.backbone.remember(read, hypothesis), 10)
        expected = model.prior(hypothesis, batch.condition, best).numpy()
    matches = np.isclose(draws.z[:5], expected[:, None], atol=1e-5).all(-1)
    assert matches.tolist() == draws.chosen[:5].tolist()


def has_colour(picture, colour):
    return np.isclose(imread(picture)[..., :3], to_rgb(colour), atol=0.01).all(-1).any()


def test_the_prior_is_plotted_for_a_test_set_with_premises(untrained, test_set, save, tmp_path, capsys):
    picture = tmp_path / "prior.png"
    flags = ["--model", untrained, "--judge", "minilm", "--limit", "1", "--plot-prior", str(picture)]
    assert run(["evaluate", save("bare", [{"hypothesis": "A dog runs."}]), *flags]) == 2
    assert "labelled pairs" in capsys.readouterr().err
    assert run(["evaluate", test_set, *flags]) == 0
    assert has_colour(picture, "#1f4fbf")
    assert has_colour(picture, "#8fd19e")


def test_a_prior_that_ignores_its_noise_gets_no_made_up_cloud(tmp_path):
    draws = PriorDraws(Pair(*TEST_SET[0]), np.ones((100, 10, 8), np.float32), np.ones((100, 10), np.float32))
    plot_prior(tmp_path / "prior.png", [("$\\not maths$", draws)])
    assert not has_colour(tmp_path / "prior.png", "#1f4fbf")
