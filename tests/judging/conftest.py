"""Tiny checkpoints that have learnt the probe by heart: enough to be accepted as judges."""

import copy
import json

import pytest
import torch
from tokenizers import ByteLevelBPETokenizer
from transformers import AutoTokenizer, RobertaConfig, RobertaForSequenceClassification

from nligen.judging.judge import PROBE, Judge
from nligen.labels import LABELS


@pytest.fixture(scope="session")
def minilm():
    return Judge.load("minilm", torch.device("cpu"))


@pytest.fixture(scope="session")
def taught(tmp_path_factory):
    """A folder with vocab.json and merges.txt, and a RoBERTa with outputs in the order of LABELS."""
    folder = tmp_path_factory.mktemp("vocabulary")
    premises, hypotheses, labels = zip(*PROBE, strict=True)
    pieces = ByteLevelBPETokenizer()
    special = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
    pieces.train_from_iterator(premises + hypotheses, 500, min_frequency=1, special_tokens=special, show_progress=False)
    pieces.save_model(str(folder))
    config = RobertaConfig(
        vocab_size=pieces.get_vocab_size(),
        hidden_size=32,
        intermediate_size=32,
        num_hidden_layers=2,
        num_attention_heads=2,
        max_position_embeddings=66,
        initializer_range=0.2,
        num_labels=3,
    )
    config.save_pretrained(folder)
    inputs = AutoTokenizer.from_pretrained(folder)(list(premises), list(hypotheses), padding=True, return_tensors="pt")
    torch.manual_seed(0)
    model = RobertaForSequenceClassification(config).eval()
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    for _ in range(30):
        optimizer.zero_grad()
        model(**inputs, labels=torch.tensor([LABELS.index(label) for label in labels])).loss.backward()
        optimizer.step()
    return folder, model


@pytest.fixture
def save_judge(taught, tmp_path):
    """Save the taught model in the file layout of `roberta-anli`.

    `outputs` is what its outputs mean, `names` what its config calls them; `edit` changes the weights in place.
    """
    vocabulary, model = taught

    def save(outputs=LABELS, names=None, edit=lambda weights: None, folder="judge"):
        path = tmp_path / folder
        path.mkdir(parents=True, exist_ok=True)
        for name in ("vocab.json", "merges.txt"):
            (path / name).write_bytes((vocabulary / name).read_bytes())
        config = json.loads((vocabulary / "config.json").read_text())
        config["id2label"] = dict(enumerate(names or outputs))
        config["label2id"] = {name: index for index, name in config["id2label"].items()}
        (path / "config.json").write_text(json.dumps(config))
        weights = copy.deepcopy(model.state_dict())
        for key in ("classifier.out_proj.weight", "classifier.out_proj.bias"):
            weights[key] = weights[key][[LABELS.index(label) for label in outputs]]
        edit(weights)
        torch.save(weights, path / "pytorch_model.bin")
        return str(path)

    return save
