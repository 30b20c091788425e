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


def test_mixed_precision_training_follows_fp32_and_keeps_fp32_weights(build, batch, tmp_path, monkeypatch):
    def losses_of_a_few_steps():
        trainer = Trainer(build("t5"), [], Recipe(losses=Losses(contrast=1)), tmp_path / "checkpoint")
        for _ in range(6):
            trainer.step(batch)
        assert {weight.dtype for weight in trainer.model.parameters()} == {torch.float32}
        return torch.tensor([value for values in trainer._recent.values() for value in values])

    exact = losses_of_a_few_steps()
    monkeypatch.setattr("nligen.models.precision.uses_bf16", lambda device: True)
    assert 0 < (losses_of_a_few_steps() - exact).abs().max() < 0.1


def test_the_contrast_loss_asks_nothing_of_the_words_that_the_traits_already_tell(build, batch):
    model = build("t5")  # untrained adapters: every label gives the same likelihood
    assert generative_losses(model, batch, Losses(contrast=1))["contrast"].item() == pytest.approx(1.0986, abs=1e-3)
    model.trait_counts[(batch.condition.labels, *batch.condition.traits.unbind(1))] = 1000
    assert generative_losses(model, batch, Losses(contrast=1))["contrast"] < 0.2
