"""Each decoding control does what it says, with the bundled caption model."""

import itertools
from collections import Counter

import pytest
import torch

from nligen import text
from nligen.models.folder import locate_model
from nligen.models.generator import Generator, Request

CAPTIONS = [
    f"{who} {what}."
    for who in ("A man", "A woman", "A young boy", "An old lady", "A worker")
    for what in ("is riding a bicycle", "is sitting on a bench", "plays the accordion", "is outside near a lighthouse")
]
PENALTIES = ("copy_penalty", "repeat_penalty", "echo_penalty", "min_end_p")
PLAIN = dict.fromkeys(("guidance", "redraws", "whole_words", "stratified", *PENALTIES), 0)
PLAIN |= {"temperature": 0.7, "max_words": None, "entailment_guidance_share": 1}


@pytest.fixture(scope="module")
def write():
    folder = locate_model("caae-snli")
    generator = Generator(folder, torch.device("cpu"))

    def write(label, **settings):
        requests = [Request(caption, label, sample) for caption in CAPTIONS for sample in range(4)]
        drafts = generator.generate(requests, folder.sampling().model_copy(update=PLAIN | settings))
        return [(draft.premise, request.hypothesis) for draft, request in zip(drafts, requests, strict=True)]

    return write


def test_guidance_makes_more_premises_earn_their_label(write):
    from nligen.judging.judge import Judge

    judge = Judge.load("minilm", torch.device("cpu"))
    plain, guided = (
        sum(scores[2] > 0.5 for scores in judge.score(write("contradiction", guidance=weight))) for weight in (0, 8)
    )
    assert guided >= plain + 8


def test_entailments_alone_take_their_share_of_guidance(write):
    shared = {"guidance": 8, "entailment_guidance_share": 0.25}
    assert write("entailment", **shared) == write("entailment", guidance=2) != write("entailment", guidance=8)
    assert write("neutral", **shared) == write("neutral", guidance=8)


def test_the_copy_penalty_stops_premises_that_open_with_the_hypothesis(write):
    plain, penalised = (
        sum(premise.startswith(hypothesis[:-1]) for premise, hypothesis in write("entailment", copy_penalty=penalty))
        for penalty in (0, 30)
    )
    assert plain > penalised


def test_the_repeat_penalty_stops_stammering(write):
    def stammers(premise):
        return max(Counter(itertools.pairwise(text.words(premise))).values(), default=0) > 1

    plain, penalised = (
        sum(stammers(premise) for premise, _ in write("entailment", style="rich", repeat_penalty=penalty))
        for penalty in (0, 30)
    )
    assert penalised < plain / 2


def test_the_echo_penalty_stops_repeated_content_words_and_spares_articles(write):
    def echoes(premise):  # the penalty counts tokens, so these are words of one piece, in one case
        found = Counter(premise.rstrip(".").split())
        return any(found[word] > 1 for word in ("man", "woman", "lady", "boy", "bench", "bicycle", "shirt", "outside"))

    plain, penalised = (write("entailment", style="rich", guidance=8, echo_penalty=penalty) for penalty in (0, 30))
    assert sum(echoes(premise) for premise, _ in plain) > 5
    assert not any(echoes(premise) for premise, _ in penalised)
    assert any(text.words(premise).count("a") > 3 for premise, _ in penalised)


def test_min_end_p_keeps_premises_from_breaking_off(write):
    def broken(pairs):
        return sum(text.words(premise)[-1:] in ([], ["a"], ["an"], ["the"], ["in"], ["with"]) for premise, _ in pairs)

    loose = {"guidance": 10, "temperature": 1.5, "min_p": 0.002, "top_k": 100}
    early, late = (broken(write("neutral", **loose, min_end_p=least)) for least in (0, 0.6))
    assert late < early / 3


def test_stratified_samples_differ_more_and_the_first_is_unchanged(write):
    free, stratified = (write("entailment", temperature=0.2, stratified=setting) for setting in (False, True))
    assert free[::4] == stratified[::4]
    assert len(set(stratified)) > len(set(free))


def test_whole_words_keeps_rare_words_spelled_as_in_the_hypothesis(write):
    def misspelled(pairs):
        words = [word for premise, _ in pairs for word in text.words(premise)]
        return sum(word.startswith(("acc", "lighth")) and word not in ("accordion", "lighthouse") for word in words)

    loose, whole = (
        misspelled(write("entailment", temperature=2, min_p=0.001, whole_words=setting)) for setting in (False, True)
    )
    assert whole < loose


def test_redraws_replace_copies_and_leave_sure_premises_alone(write):
    once, again = (write("neutral", style="close", temperature=0.2, redraws=redraws) for redraws in (0, 3))
    copies = [text.words(premise) == text.words(hypothesis) for premise, hypothesis in once]
    assert sum(text.words(premise) == text.words(hypothesis) for premise, hypothesis in again) < sum(copies)
    assert all(first == second for first, second, copy in zip(once, again, copies, strict=True) if not copy)


def test_redraws_go_by_how_sure_guidance_is_of_the_label(write):
    guided = {"guidance": 1, "guidance_memory": 1}
    once = write("contradiction", **guided)
    lax, strict = (
        sum(map(tuple.__ne__, once, write("contradiction", **guided, redraws=1, min_confidence=least)))
        for least in (0.3, 0.9)
    )
    assert lax < strict < len(once)
