"""The losses of the two phases (section 3.3)."""

import math
from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

from ..labels import LABELS
from ..models.backbone import DecoderState, select_rows
from ..models.caae import CAAE, Condition
from ..models.layers import PAD, Sentences
from .batches import Batch
from .recipe import Losses

_UNSEEN_SHARE = 0.1  # smooths the trait counts: most combinations of traits were seen only a few times


def generative_losses(model: CAAE, batch: Batch, settings: Losses) -> dict[str, Tensor]:
    """The unweighted losses of the generative phase, by their names in `settings`. Those of weight 0 are left out."""
    count, device = len(batch.premises), batch.premises.device
    read = model.backbone.read(batch.hypotheses)
    hypothesis = model.encode(read)
    memory = model.backbone.remember(read, hypothesis)
    rows = torch.arange(count, device=device)
    front = rows[: _share(count, settings.autoencoder_share)]
    back = rows[-_share(count, settings.auxiliary_share) :]
    noise = draw_noise(model, count)
    if settings.auxiliary and settings.auxiliary_samples > 1:
        # Equation 26. The classifier and the discriminator must still see a plain draw, not the best one.
        its_batch, its_hypothesis = batch.rows(back), hypothesis.rows(back)
        best = best_noise(model, its_batch, its_hypothesis, select_rows(memory, back), settings.auxiliary_samples)
        z_best = model.prior(its_hypothesis, its_batch.condition, best)
        z_prior = model.prior(hypothesis.rows(front), batch.condition.rows(front), noise[front])
    else:
        z_all = model.prior(hypothesis, batch.condition, noise)
        z_best, z_prior = z_all[back], z_all[front]

    losses = {}
    decoded = {"auxiliary": (back, z_best)} if settings.auxiliary else {}
    if settings.reconstruction or settings.classifier or settings.adversarial:
        z_encoded = model.posterior(model.encode(model.backbone.read(batch.premises[front])))
        condition = batch.condition.rows(front)
        if settings.reconstruction:
            decoded["reconstruction"] = (front, z_encoded)
        if settings.classifier:
            losses["classifier"] = _classifier_loss(model, z_encoded, z_prior, hypothesis.rows(front), condition.labels)
        if settings.adversarial:
            # The targets are swapped: the encoder and the prior learn to confuse the discriminator.
            losses["adversarial"] = _training_only(
                torch.stack([z_prior, z_encoded]), lambda zs: _telling_loss(model, zs, read.rows(front), condition)
            )

    # One pass through the decoder serves both of its losses.
    which, z = (torch.cat(parts) for parts in zip(*decoded.values(), strict=True))
    nll = premise_nll(model, select_rows(memory, which), z, batch.condition.rows(which), batch.premises[which])
    sums = dict(zip(decoded, nll.split([len(part) for part, _ in decoded.values()]), strict=True))
    for name, (part, _) in decoded.items():
        losses[name] = sums[name].sum() / (batch.premises[part] != PAD).sum()
    if settings.contrast:
        rivals = _nll_under_other_labels(model, batch, hypothesis, memory, noise, back)
        evidence = -torch.stack([sums["auxiliary"], *rivals], 1)
        if model.size.traits:
            evidence = evidence + _log_trait_prior(model, batch.condition.rows(back))
        losses["contrast"] = -evidence.log_softmax(1)[:, 0].mean()
    return losses


def discriminator_loss(model: CAAE, batch: Batch, settings: Losses) -> Tensor:
    front = slice(_share(len(batch.premises), settings.autoencoder_share))
    condition = batch.condition.rows(front)
    with torch.no_grad():
        read = model.backbone.read(batch.hypotheses[front])
        z_encoded = model.posterior(model.encode(model.backbone.read(batch.premises[front])))
        z_prior = model.prior(model.encode(read), condition, draw_noise(model, len(z_encoded)))
    return _telling_loss(model, torch.stack([z_encoded, z_prior]), read, condition)


def premise_nll(model: CAAE, memory: DecoderState, z: Tensor, condition: Condition, premises: Tensor) -> Tensor:
    """NLL(premise | z) for each row, in nats."""
    previous = functional.pad(premises[:, :-1], (1, 0), value=PAD)
    log_probs = model.predict(previous, premises[..., None], model.start(memory, z, condition))
    return -(log_probs[..., 0] * (premises != PAD)).sum(1)


@torch.no_grad()
def best_noise(model: CAAE, batch: Batch, hypothesis: Sentences, memory: DecoderState, samples: int) -> Tensor:
    """For each row, the one of `samples` draws under which its premise is likeliest."""
    noises = torch.stack([draw_noise(model, len(batch.premises)) for _ in range(samples)])
    zs = (model.prior(hypothesis, batch.condition, noise) for noise in noises)
    nll = torch.stack([premise_nll(model, memory, z, batch.condition, batch.premises) for z in zs])  # (samples, B)
    return noises[nll.argmin(0), torch.arange(nll.size(1), device=nll.device)]


def draw_noise(model: CAAE, rows: int) -> Tensor:
    return torch.randn(rows, model.size.noise_size, device=model.trait_counts.device)


def _nll_under_other_labels(
    model: CAAE, batch: Batch, hypothesis: Sentences, memory: DecoderState, noise: Tensor, rows: Tensor
) -> Tensor:
    """(2, rows). Label guidance compares these same likelihoods, so a loss on them sharpens it."""
    twice = rows.repeat(2)
    shifts = torch.arange(1, len(LABELS), device=rows.device).repeat_interleave(len(rows))
    condition = batch.condition.rows(twice).shifted(shifts)
    z = model.prior(hypothesis.rows(twice), condition, noise[twice])
    return premise_nll(model, select_rows(memory, twice), z, condition, batch.premises[twice]).view(2, -1)


def _log_trait_prior(model: CAAE, condition: Condition) -> Tensor:
    """(rows, 3): what the traits alone say of each label, the row's own first.

    The contrast loss is given this much, or the decoder would learn to tell the label from the traits, not the words.
    """
    labels = (condition.labels[:, None] + torch.arange(len(LABELS), device=condition.labels.device)) % len(LABELS)
    counts = model.trait_counts[(labels, *condition.traits[:, :, None].unbind(1))].float()
    return (counts + _UNSEEN_SHARE * counts.sum(1, keepdim=True) + 1).log()


def _classifier_loss(model: CAAE, z_encoded: Tensor, z_prior: Tensor, hypothesis: Sentences, labels: Tensor) -> Tensor:
    def error(z: Tensor) -> Tensor:
        return functional.cross_entropy(model.classify(z, hypothesis), labels)

    # The classifier learns from real premises only; from the prior's z it would learn to read the label back.
    return error(z_encoded) + _training_only(z_prior, error)


def _telling_loss(model: CAAE, zs: Tensor, read: Sentences, condition: Condition) -> Tensor:
    """The discriminator's error if zs[0] are called encoded and zs[1] drawn from the prior."""
    logits = model.discriminator(zs, read, condition)
    return (functional.softplus(logits[0]) + functional.softplus(-logits[1])).mean() / 2


def _training_only(z: Tensor, loss_of: Callable[[Tensor], Tensor]) -> Tensor:
    """`loss_of(z)`, with a gradient that reaches what made z and not the network that scores it."""
    leaf = z.detach().requires_grad_()
    loss = loss_of(leaf)
    carrier = (z * torch.autograd.grad(loss, leaf)[0]).sum()
    return loss.detach() + carrier - carrier.detach()


def _share(rows: int, share: float) -> int:
    return math.ceil(rows * share)
