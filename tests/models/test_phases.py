"""Which loss trains which part (section 3.3)."""

import pytest
import torch

from nligen.kernels import has_int8_kernel
from nligen.models.precision import Int8BothWays, train_in_int8
from nligen.training.loop import Trainer
from nligen.training.losses import discriminator_loss, generative_losses
from nligen.training.recipe import Losses, Recipe

ENCODER, PRIOR = {"encoder", "compression"}, {"encoder", "compression", "condition", "prior_mix", "prior_refine"}


def parts_reached(model, loss):
    loss.backward()
    own = {name: value for name, value in model.named_parameters() if name != "backbone.words.weight"}
    return {name.split(".")[0] for name, value in own.items() if value.grad is not None and value.grad.any()}


@pytest.mark.parametrize("samples", [1, 3])
@pytest.mark.parametrize(
    ("loss", "parts"),
    [
        ("reconstruction", ENCODER | {"retrieval", "backbone"}),
        ("auxiliary", PRIOR | {"retrieval", "backbone"}),
        ("contrast", PRIOR | {"retrieval", "backbone"}),
        ("classifier", PRIOR | {"retrieval", "classifier"}),
        ("adversarial", PRIOR),
    ],
)
def test_each_generative_loss_reaches_its_own_parts(build, batch, loss, parts, samples):
    model = build("paper")
    assert (
        parts_reached(model, generative_losses(model, batch, Losses(auxiliary_samples=samples, contrast=1))[loss])
        == parts
    )


def test_the_discriminative_loss_reaches_only_the_discriminator(model, batch):
    assert parts_reached(model, discriminator_loss(model, batch, Losses())) == {"discriminator"}


def test_each_step_updates_one_side_and_never_the_frozen_backbone(model, batch, tmp_path):
    trainer = Trainer(model, [], Recipe(), tmp_path / "checkpoint")
    sides = set()
    for _ in range(8):
        before = {name: value.clone() for name, value in model.named_parameters(remove_duplicate=False)}
        trainer.step(batch)
        after = dict(model.named_parameters(remove_duplicate=False))
        moved = {name for name in before if not torch.equal(before[name], after[name])}
        assert not any("frozen" in name for name in moved)
        sides.add(frozenset(name.startswith("discriminator.") for name in moved))
    assert sides == {frozenset([True]), frozenset([False])}


@pytest.mark.skipif(not has_int8_kernel(), reason="int8 training needs x86")
def test_int8_training_follows_the_exact_gradient(build, batch):
    def gradient(model):
        torch.manual_seed(0)
        generative_losses(model, batch, Losses())["auxiliary"].backward()
        return torch.cat([weight.grad.flatten() for weight in model.backbone.adapters.parameters()])

    rounded = build("t5")
    train_in_int8(rounded)
    assert any(isinstance(module, Int8BothWays) for module in rounded.modules())
    assert torch.cosine_similarity(gradient(rounded), gradient(build("t5")), 0) > 0.95
