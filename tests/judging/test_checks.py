import pytest

from nligen.errors import InputError
from nligen.judging.checks import duplicate_key, failed_check, parse_allow
from nligen.judging.mutual import unordered_key

PLAN = "The basic plan includes 5 GB."


@pytest.mark.parametrize(
    ("premise", "label", "reason"),
    [
        ("", "entailment", "empty"),
        (" …\u200b ", "entailment", "empty"),
        ("The plan " + "x" * 2_000_000, "neutral", "too_long"),
        ("the basic plan  includes 5 GB", "entailment", "copy"),
        ("A basic plan includes `5 GB`!", None, "copy"),
        ("The plan has data and calls and data and calls and texts.", "neutral", "repetition"),
        ("The basic basic basic plan is free.", "neutral", "repetition"),
        ("A man is surfing.", "contradiction", "off_topic"),
        ("A man is surfing.", "neutral", "off_topic"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_each_check_names_its_reason_and_can_be_turned_off(premise, label, reason):
    assert failed_check(premise, PLAN, label) == reason
    assert failed_check(premise, PLAN, label, allow=[reason]) != reason


def test_unfinished():
    assert failed_check("The basic plan has", PLAN, "neutral", finished=False) == "unfinished"
    assert failed_check("The basic plan has", PLAN, "neutral", finished=False, allow=["unfinished"]) is None


@pytest.mark.parametrize(
    ("premise", "hypothesis", "label"),
    [
        ("Entry-level subscribers get five gigabytes.", PLAN, "entailment"),
        ("The basic plan includes 2 GB.", PLAN, "contradiction"),
        ("It is not there.", "It is there.", "contradiction"),
        ("Cut it in two parts, then bend it in two parts.", "Cut it in two parts or fold it in two parts.", "neutral"),
        ("The mask is 255.255.255.0.", "The mask is set.", "entailment"),
        ("東京は寒い。", "東京は暑い。", None),
    ],
)
def test_sound_pairs_pass(premise, hypothesis, label):
    assert failed_check(premise, hypothesis, label) is None


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("2.5", "25"),
        ("2.5", "2 5"),
        ("2.5", "2,5"),
        (".5", "5"),
        ("5", "-5"),
        ("$5", "-$5"),
        ("$5", "€5"),
        ("5%", "5"),
        ("< 5", "> 5"),
        ("x = 5", "x != 5"),
        ("10²", "102"),
        ("1/2", "1.2"),
        ("C", "C++"),
        ("कल", "काल"),
    ],
)
def test_a_small_change_of_meaning_is_neither_copy_nor_duplicate(first, second):
    premise, hypothesis = (f"The gauge reading is {value} today." for value in (first, second))
    assert failed_check(premise, hypothesis, "contradiction") is None
    assert duplicate_key(premise) != duplicate_key(hypothesis)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("It isn't “open”.", 'It isn’t "open"'),
        ("It is \u22125 C.", "It is -5 C."),
        ("A well-known cafe\u0301.", "A well known café."),
        ("COVID-19 spreads.", "Covid 19 spreads."),
    ],
)
def test_typography_makes_no_difference(first, second):
    assert duplicate_key(first) == duplicate_key(second)


def test_only_case_spacing_and_punctuation_make_duplicates():
    texts = ["Refunds take 14 days.", "refunds  take 14 days", "Refunds do not take 14 days.", "Refunds take 1.4 days."]
    keys = [duplicate_key(text) for text in texts]
    assert keys[0] == keys[1]
    assert len(set(keys)) == 3


def test_a_pair_and_its_reverse_share_a_key():
    assert unordered_key("It rains.", "It pours.") == unordered_key("it pours", "it rains")
    assert unordered_key("a b", "c") != unordered_key("a", "b c")


def test_allow_names():
    assert parse_allow(["Off-Topic", "copy"]) == {"off_topic", "copy"}
    with pytest.raises(InputError, match="Did you mean 'copy'"):
        parse_allow(["copi"])
