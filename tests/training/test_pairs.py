import math
from importlib import resources

import pytest
import torch

from nligen import InputError, text
from nligen.kernels import has_int8_kernel
from nligen.models.folder import locate_model
from nligen.models.generator import Generator
from nligen.models.traits import Traits, traits_of
from nligen.progress import ignore_progress
from nligen.recipe_files import read_recipe, validate
from nligen.training.corpus import split
from nligen.training.journal import append_to_journal, read_journal
from nligen.training.pairs import Pair, choose_pairs
from nligen.training.recipe import PairChoice, Recipe, SelfTraining
from nligen.training.self_training import draft_pairs
from nligen.training.verdicts import Verdicts

BUNDLED = [file.name.removesuffix(".yaml") for file in (resources.files("nligen.recipes") / "train").iterdir()]


def test_traits_describe_the_edit():
    hypothesis = "The pump starts at noon on Mondays."
    assert traits_of("The pump starts at noon on Fridays.", hypothesis) == Traits(2, 0, 2, 3, 0, 0)
    assert traits_of("The pump never starts at noon on Mondays.", hypothesis).negates
    rich = traits_of("As the manual says, the pump starts at noon on Mondays.", hypothesis)
    assert (rich.style, rich.quotes, rich.place) == ("rich", 1, 0)


def test_negations_are_held_to_their_share_and_quotas_are_kept():
    negated = [Pair(f"Gate {n} is not open today.", f"Gate {n} is open today.", "contradiction") for n in range(50)]
    swapped = [Pair(f"Door {n} is shut.", f"Door {n} is open.", "contradiction") for n in range(50)]
    chosen = choose_pairs([negated, swapped], PairChoice(max_negating=0.25, per_label={"close": 40}))
    assert len(chosen) == 40
    assert sum(text.adds_negation(*example[:2]) for example in chosen) == 10


def test_a_judge_drops_wrong_labels_and_labels_reversed_pairs_once(tmp_path):
    pairs = [
        Pair("A spaniel is asleep on a red sofa.", "A dog is asleep.", "entailment"),
        Pair("The shop is closed.", "The shop is open.", "entailment"),
    ]
    choice, journal = PairChoice(judge="minilm", both_ways=True), tmp_path / "verdicts.jsonl"
    chosen = choose_pairs([pairs], choice, Verdicts("minilm", torch.device("cpu"), journal))
    assert {example[:3] for example in chosen} == {pairs[0], (pairs[0].hypothesis, pairs[0].premise, "neutral")}

    journal.write_bytes(kept := journal.read_bytes() + b'\n["cut short by a ki')
    assert choose_pairs([pairs], choice, Verdicts("minilm", torch.device("cpu"), journal)) == chosen
    assert journal.read_bytes() == kept


@pytest.mark.skipif(not has_int8_kernel(), reason="int8 needs an x86 CPU")
def test_an_int8_recipe_gets_the_same_labels_from_rounded_scores(tmp_path):
    pairs = [("A spaniel is asleep on a red sofa.", "A dog is asleep."), ("The shop is closed.", "The shop is open.")]
    for name, int8 in (("exact", False), ("int8", True)):
        verdicts = Verdicts("minilm", torch.device("cpu"), tmp_path / name, int8)
        assert verdicts.confident_labels(pairs, 0.8) == ["entailment", "contradiction"]
    exact, rounded = (next(iter(read_journal(tmp_path / name))) for name in ("exact", "int8"))
    assert rounded[0] == exact[0] + "+int8"
    assert rounded[3] != exact[3]
    assert rounded[3] == pytest.approx(exact[3], abs=0.05)


@pytest.mark.parametrize(
    ("premise", "kept"),
    [
        ("A tall man and a boy watch a dog run.", True),
        ("A man watches a dog run to another dog.", False),
        ("A man watches a dog run with a.", False),
    ],
)
def test_drop_slips_keeps_echoes_and_broken_endings_out_of_self_training(tmp_path, premise, kept):
    hypothesis, journal = "A man watches a dog run.", tmp_path / "drafts.jsonl"
    pair = Pair(premise, hypothesis, "entailment")
    append_to_journal(journal, [[0, [pair]]])  # as a run that was cut off leaves its drafts
    writer = Generator(locate_model("caae-snli"), torch.device("cpu"))
    every, clean = (
        draft_pairs([hypothesis], writer, Recipe(), SelfTraining(drop_slips=drop), journal, ignore_progress, math.inf)
        for drop in (False, True)
    )
    assert every == [pair]
    assert clean == [pair] * kept


def test_no_held_out_pair_is_trained_on_either_way_round(toy_grammar):
    examples = choose_pairs([[Pair(**row) for row in toy_grammar]], PairChoice(both_ways=True))
    train, dev = split(examples, None, Recipe())
    assert any(example.label == "contradiction" for example in dev)
    assert not {frozenset(example[:2]) for example in train} & {frozenset(example[:2]) for example in dev}


def test_the_bundled_recipes_are_valid_and_all_differ():
    recipes = {validate(Recipe, read_recipe("train", name), name).model_dump_json() for name in BUNDLED}
    assert len(recipes) == len(BUNDLED)
    assert sum(name.startswith("paper-") for name in BUNDLED) == 8


def test_a_recipe_extends_another_but_not_itself(tmp_path):
    path = tmp_path / "mine.yaml"
    path.write_text("extends: paper-mean-n10\nlosses: {classifier: 0.5}")
    keys = read_recipe("train", path, ["losses.adversarial=0"])
    assert keys["losses"] == {"auxiliary_samples": 10, "classifier": 0.5, "adversarial": 0}
    path.write_text("extends: mine.yaml")
    with pytest.raises(InputError, match="extends itself"):
        read_recipe("train", path)
