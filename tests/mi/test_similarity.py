import bert_score
import pytest
import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from nligen.errors import InputError, NligenError
from nligen.jobs.mi_similarity import Similarity

CPU = torch.device("cpu")
REFERENCES = ["The ferry leaves at noon.", "Rain.", "Nobody came to the long meeting.", "Same words."]
CANDIDATES = ["At midday the boat sets off.", "It is pouring outside.", "Empty room.", "Same words."]
PAIRS = list(zip(REFERENCES, CANDIDATES, strict=True))


@pytest.mark.parametrize("layer", [1, 3])
def test_bertscore_equals_the_packages(tiny_bert, layer):
    *_, expected = bert_score.score(CANDIDATES, REFERENCES, model_type=tiny_bert, num_layers=layer, device="cpu")
    metrics = Similarity.locate(f"{tiny_bert}:{layer}", "none").load(CPU)
    assert metrics["bertscore"](PAIRS) == pytest.approx(expected.tolist(), abs=1e-5)
    assert metrics["bertscore"]([("a " * 600, "a"), ("a", "\u200b")]) == [None, 0]


def test_bleurt_reads_the_reference_first_and_keeps_to_its_length(tiny_bert):
    inputs = AutoTokenizer.from_pretrained(tiny_bert)(REFERENCES, CANDIDATES, padding=True, return_tensors="pt")
    expected = AutoModelForSequenceClassification.from_pretrained(tiny_bert)(**inputs).logits[:, 0].tolist()
    *scores, long = Similarity.locate("none", tiny_bert).load(CPU)["bleurt"]([*PAIRS, ("a " * 100, "a " * 100)])
    assert scores == pytest.approx(expected, abs=1e-5)
    assert long is None


def test_a_layer_that_is_not_there(tiny_bert):
    with pytest.raises(InputError, match="from 1 to 3"):
        Similarity.locate(f"{tiny_bert}:4", "none").load(CPU)


def test_a_default_model_out_of_reach_is_left_out_but_a_named_one_is_an_error(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    assert list(Similarity.locate(None, None).load(CPU)) == ["bleu"]
    assert "BLEURT is left out" in caplog.text
    with pytest.raises(NligenError, match="hf download Elron/bleurt-base-128"):
        Similarity.locate("none", "Elron/bleurt-base-128")
