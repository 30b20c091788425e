import pytest
import torch

from nligen.models.caae import CAAE, Condition
from nligen.models.config import Architecture
from nligen.models.layers import pad
from nligen.training.batches import Batch


@pytest.fixture
def build(tiny_t5):
    def build(kind="copying", **changes):
        backbone = {"backbone": str(tiny_t5), "adapter_rank": 4} if kind == "t5" else {"decoder": kind}
        torch.manual_seed(0)
        return CAAE(Architecture(**{"width": 16, "vocabulary_size": 300, "traits": True, **backbone, **changes})).eval()

    return build


@pytest.fixture(params=["paper", "copying", "t5"])
def model(request, build):
    """Each backbone, with no weight left at zero, so that every path carries a signal."""
    model = build(request.param)
    for tensor in model.trained_tensors().values():
        if tensor.is_floating_point() and not tensor.any():
            tensor.normal_(std=0.05)
    return model


@pytest.fixture
def batch():
    premises = [[5, 9, 12, 7, 30, 31, 1], [8, 1], [14, 6, 6, 1]]
    hypotheses = [[5, 7, 1], [20, 21, 22, 23, 8, 1], [6, 1]]
    traits = torch.tensor([[0, 1, 2, 3, 0, 1], [4, 0, 1, 0, 1, 0], [2, 2, 2, 2, 0, 0]])
    return Batch(pad(premises, "cpu"), pad(hypotheses, "cpu"), Condition(torch.tensor([0, 1, 2]), traits))
