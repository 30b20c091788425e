"""The selection rules on scripted candidates, where the right choice is known."""

import random
from collections import Counter

import pytest

from nligen.jobs.caps import Quota, caps_of
from nligen.jobs.selection import Hypothesis, Selection, Slot
from nligen.jobs.settings import AugmentSettings
from nligen.text import adds_negation, is_near_copy, quotes

HYPOTHESIS = "The parcel reached the depot on Monday."
NEGATED = "The parcel never reached the depot on Monday."
PLAIN = "The parcel was lost before it got near the depot."
QUOTE = "The parcel reached the depot on Monday, wet and torn."
NEAR_COPY = "The package reached the depot on Monday."
REWORDED = "On Monday morning the depot took in the parcel."
WRONG = "A wrong parcel sat in some depot."  # the judge below rejects every premise with this word


def select(scripts, label, keep=1, attempts=4, first_shard=False, given=(), **settings):
    """Each script holds the premises that one hypothesis gets, in order; its last one repeats."""
    hypotheses = [Hypothesis({"hypothesis": HYPOTHESIS, "script": script}, given) for script in scripts]
    judged, rounds = [], []

    def write(orders):
        rounds.append(len(orders))
        return [
            row | {"premise": row["script"][min(sample, len(row["script"]) - 1)], "label": label, "finished": True}
            for row, _, sample in orders
        ]

    def judge(rows):
        for row in rows:
            judged.append(row["premise"])
            row["reason"] = "wrong_label" if "wrong" in row["premise"] else None

    slots = [Slot(hypothesis, label, keep, keep * attempts) for hypothesis in hypotheses]
    Selection(slots, write, judge, caps_of(AugmentSettings(**settings)), Quota(first_shard)).fill()
    candidates = [row for hypothesis in hypotheses for row in hypothesis.candidates]
    kept = [row["premise"] for row in candidates if not row["reason"]]
    assert len(kept) == sum(keep - slot.lacking for slot in slots)
    return kept, Counter(row["reason"] for row in candidates if row["reason"]), judged, rounds


def test_only_what_is_lacking_is_written_and_only_what_passes_the_checks_is_judged():
    scripts = [[PLAIN], [WRONG, PLAIN], [HYPOTHESIS, "A man is surfing.", PLAIN], [WRONG]]
    kept, reasons, judged, rounds = select(scripts, "contradiction")
    assert kept == [PLAIN] * 3
    assert rounds == [4, 3, 2, 1]
    assert Counter(judged) == {PLAIN: 3, WRONG: 2}
    assert reasons == {"wrong_label": 2, "duplicate": 3, "copy": 1, "off_topic": 1}


def test_the_room_under_a_cap_goes_to_the_slots_that_have_nothing_else():
    kept, reasons, judged, _ = select([[NEGATED, PLAIN]] * 14 + [[NEGATED]] * 6, "contradiction")
    assert kept == [PLAIN] * 14 + [NEGATED] * 6
    assert len(judged) == 20
    assert reasons["capped"] == 14


def test_slots_stay_short_rather_than_reach_a_cap():
    kept, *_ = select([[PLAIN]] * 13 + [[NEGATED]] * 20, "contradiction")
    assert Counter(kept) == {PLAIN: 13, NEGATED: 6}  # a seventh would make exactly 35%


def test_a_roomy_cap_costs_no_further_attempts():
    kept, _, _, rounds = select([[PLAIN]] * 9 + [[NEGATED, PLAIN]], "contradiction")
    assert (kept[-1], rounds) == (NEGATED, [10])


@pytest.mark.parametrize(("label", "premise"), [("contradiction", NEGATED), ("entailment", QUOTE)])
def test_a_tiny_input_gets_one_capped_premise_rather_than_none(label, premise):
    assert select([[premise]] * 2, label, first_shard=True)[0] == [premise]
    assert select([[premise]] * 2, label)[0] == []
    assert select([[premise]], label, first_shard=True, max_negating=0, max_quoting=0)[0] == []
    assert select([[premise]] * 2, label, max_negating=1, max_quoting=1)[0] == [premise] * 2


@pytest.mark.parametrize("seed", range(10))
def test_every_cap_holds_whatever_is_written(seed):
    draws = random.Random(seed)
    both = "The parcel reached the depot on Monday morning."  # a quote and a near copy
    premises = [QUOTE, NEAR_COPY, both, REWORDED, WRONG, "The wrong parcel reached the depot on Monday.", NEGATED]
    for label, tests in {
        "entailment": {quotes: 0.1, is_near_copy: 0.2},
        "contradiction": {adds_negation: 0.35},
    }.items():
        kept, *_ = select([draws.choices(premises, k=4) for _ in range(50)], label, keep=1 + seed % 2)
        for applies, cap in tests.items():
            assert 0 < sum(applies(premise, HYPOTHESIS) for premise in kept) < cap * len(kept)


def test_entailments_with_every_content_word_are_replaced_only_when_that_cap_is_set():
    shuffled = "On Monday, wet and torn, a parcel reaches the old depot."
    scripts = [[shuffled, REWORDED]] * 6 + [[shuffled]] * 4
    assert select(scripts, "entailment")[0] == [shuffled] * 10
    assert select(scripts, "entailment", max_covering=0.3)[0] == [REWORDED] * 6 + [shuffled] * 2


def test_premises_that_differ_are_preferred_but_a_similar_one_beats_none():
    similar, other = PLAIN.replace("lost", "stolen"), "On Monday the depot was still waiting for the parcel."
    kept, reasons, judged, _ = select([[PLAIN, similar, other]], "contradiction", keep=2)
    assert (kept, judged, reasons) == ([PLAIN, other], [PLAIN, other], {"surplus": 1})
    assert select([[PLAIN, similar]], "contradiction", keep=2)[0] == [PLAIN, similar]


def test_a_premise_of_the_input_is_not_added_again_under_any_label():
    given = [{"premise": PLAIN.lower(), "label": "neutral"}]
    kept, reasons, judged, _ = select([[PLAIN]], "contradiction", given=given)
    assert (kept, judged, reasons) == ([], [], {"duplicate": 4})


@pytest.mark.parametrize(("patience", "asleep"), [(0, 30), (1, 5)])
def test_a_word_that_gives_the_label_away_is_replaced_while_the_slot_has_patience(patience, asleep):
    def premise(number, label, sample):
        lazy = label == "contradiction" and (sample == 0 or number < 5)  # five hypotheses get nothing better
        return f"Courier {number} has a parcel and is {'sleeping' if lazy else 'waiting'} by {label}{number}x{sample}."

    def write(orders):
        return [
            row | {"premise": premise(row["number"], label, sample), "label": label, "finished": True}
            for row, label, sample in orders
        ]

    hypotheses = [Hypothesis({"hypothesis": f"Courier {n} has a parcel.", "number": n}) for n in range(30)]
    slots = [Slot(one, label, 1, 8, patience) for one in hypotheses for label in ("neutral", "contradiction")]
    Selection(slots, write, lambda rows: None, [], Quota(first_is_free=False)).fill()
    kept = [row for one in hypotheses for row in one.kept]
    assert len(kept) == 60
    assert sum("sleeping" in row["premise"] for row in kept) == asleep
    assert all(slot.attempts_left >= 8 - 1 - patience for slot in slots)
