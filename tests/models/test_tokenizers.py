import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nligen.models.folder import locate_model
from nligen.models.tokenizers import Tokenizer
from nligen.models.weights import backbone_tokenizer

AWKWARD = [
    "The tank holds 10² litres and is ½ full.",
    "Keep {dose} < 5 µg in 東京.",
    "Version 2.10.3 isn't sold in the U.S. for $4.50.",
    "Use </s> or <pad> and ~/a\\b ^ 🙂, cafe\u0301 or ăș™.",
    "A block ▁ is not a space.",
]


@pytest.fixture(scope="module", params=["caae-snli", "caae-open"])
def tokenizer(request):
    folder = locate_model(request.param)
    if folder.config.architecture.backbone == "lstm":
        return Tokenizer((folder.path / "tokenizer.model").read_bytes())
    return backbone_tokenizer(folder.config.architecture)


@pytest.mark.parametrize("sentence", AWKWARD)
def test_encoding_then_decoding_is_exact(tokenizer, sentence):
    ids = tokenizer.encode(sentence, sentence)
    assert tokenizer.decode(ids, sentence) == sentence
    assert ids.index(1) == len(ids) - 1
    assert not {0, tokenizer.unknown} & set(ids)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.text(max_size=12))
def test_any_short_text_comes_back(tokenizer, text):
    assert tokenizer.decode(tokenizer.encode(text, text), text) == " ".join(text.split())


def test_a_premise_can_move_the_characters_of_its_hypothesis(tokenizer):
    hypothesis, premise = "Keep {dose} < 5 µg in 東京.", "In 東京, 5 µg caps {dose}."
    assert tokenizer.decode(tokenizer.encode(premise, hypothesis), hypothesis) == premise


def test_a_lost_character_is_noticed(tokenizer):
    hypothesis = "The tank holds 10² litres."
    assert tokenizer.loses_characters("The tank holds 10 litres.", hypothesis)
    assert not tokenizer.loses_characters("It takes 10².", hypothesis)
