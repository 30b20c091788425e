import json
import string

import pytest
import torch
from transformers import BertConfig, BertForSequenceClassification, BertTokenizer

from nligen.commands.main import run


@pytest.fixture(autouse=True)
def _in_a_fresh_folder(tmp_path, monkeypatch, judges_read_once):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def mi(capsys):
    """Run `nligen mi --json` with the small judge, and return the summary."""

    def call(*arguments):
        code = run(["mi", *map(str, arguments), "--judge", "minilm", "--device", "cpu", "--json"])
        printed = capsys.readouterr()
        assert code == 0, printed.err
        return json.loads(printed.out)

    return call


@pytest.fixture(scope="session")
def tiny_bert(tmp_path_factory):
    """A random BERT with one output, as BLEURT has. It spells words out, and serves BERTScore too."""
    folder = tmp_path_factory.mktemp("encoders") / "spelling-128"
    letters = [prefix + letter for prefix in ("", "##") for letter in string.ascii_lowercase]
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", ".", *letters]
    BertTokenizer({piece: index for index, piece in enumerate(pieces)}, model_max_length=512).save_pretrained(folder)
    torch.manual_seed(0)
    config = BertConfig(
        vocab_size=len(pieces),
        num_labels=1,
        num_hidden_layers=3,
        num_attention_heads=4,
        hidden_size=24,
        intermediate_size=24,
        initializer_range=0.3,
    )
    BertForSequenceClassification(config).save_pretrained(folder)
    return str(folder)
