"""The batched layers against slow, literal readings of the paper, one unpadded sentence at a time."""

import pytest
import torch
from torch import nn
from torch.testing import assert_close

from nligen.models.layers import BiLSTM
from nligen.training.losses import best_noise, draw_noise, premise_nll

pytestmark = pytest.mark.usefixtures("no_gradients")


@pytest.fixture
def no_gradients():
    with torch.no_grad():
        yield


def mosm(module, value, key):
    gamma = torch.softmax(module.selector.weight @ key, 0)  # 21
    mixed = sum(share * matrix for share, matrix in zip(gamma, module.candidates.weight.chunk(len(gamma)), strict=True))
    return torch.tanh(mixed @ value)  # 22, 23


def compress(module, states):
    if module.mosm is None:
        return sum(states) / len(states)  # 19
    return torch.tanh(sum(mosm(module.mosm, state, state) for state in states) / len(states))  # 24


def retrieve(module, z, key):
    return z if module.mosm is None else mosm(module.mosm, z, key)  # 20, 25


def run_rnn(module, vectors):
    return module(torch.stack(list(vectors))[None], torch.ones(1, len(vectors), dtype=torch.bool))[0]


def compare(module, features):
    refined = run_rnn(module.refine, [module.mix(feature) for feature in features])  # 14
    return module.decide(torch.cat([refined.max(0).values, refined.mean(0)]))  # 15-17


def encode_alone(model, encoder, tokens):
    return encoder(model.backbone.read(tokens[tokens != 0][None]))[0]


@pytest.mark.parametrize("compression", ["mosm", "mean"])
def test_encoder_prior_classifier_and_discriminator(build, batch, compression):
    model = build("paper", compression=compression, traits=False)
    read = model.backbone.read(batch.hypotheses)
    hypotheses, noise = model.encode(read), draw_noise(model, 3)
    z = model.posterior(model.encode(model.backbone.read(batch.premises)))
    z_prior = model.prior(hypotheses, batch.condition, noise)
    classes, verdicts = model.classify(z, hypotheses), model.discriminator(z[None], read, batch.condition)[0]

    for row, label in enumerate(batch.condition.labels):
        assert_close(z[row], compress(model.compression, encode_alone(model, model.encoder, batch.premises[row])))

        states = encode_alone(model, model.encoder, batch.hypotheses[row])  # 7, 11
        mixed = [model.prior_mix(torch.cat([h, model.condition.labels.weight[label], noise[row]])) for h in states]  # 8
        assert_close(z_prior[row], compress(model.compression, run_rnn(model.prior_refine, mixed)))  # 9, 10

        pairs = [(h, retrieve(model.retrieval, z[row], h)) for h in states]  # 12
        assert_close(classes[row], compare(model.classifier, [torch.cat([h, c, abs(h - c), h * c]) for h, c in pairs]))

        critic = model.discriminator
        features = [
            torch.cat([h, retrieve(critic.retrieval, z[row], h), critic.condition.labels.weight[label]])  # 18
            for h in encode_alone(model, critic.encoder, batch.hypotheses[row])
        ]
        assert_close(verdicts[row], compare(critic.comparer, features)[0])


def test_the_baseline_prior_takes_no_noise(build, batch):
    model = build("paper", prior="baseline", traits=False)
    z = model.prior(model.encode(model.backbone.read(batch.hypotheses)), batch.condition, draw_noise(model, 3))
    summary = compress(model.compression, encode_alone(model, model.encoder, batch.hypotheses[0]))  # 31, 32
    assert_close(z[0], model.prior_mix(torch.cat([summary, model.condition.labels.weight[0]])))  # 33


def test_the_bidirectional_lstm_equals_torchs_packed_one():
    torch.manual_seed(0)
    ours, theirs = BiLSTM(8, layers=2), nn.LSTM(8, 4, num_layers=2, bidirectional=True, batch_first=True)
    for name, weight in theirs.named_parameters():
        stem, layer = name.removesuffix("_reverse").rsplit("_l", 1)
        direction = ours.leftward if name.endswith("_reverse") else ours.rightward
        weight.copy_(getattr(direction[int(layer)], f"{stem}_l0"))
    inputs, lengths = torch.randn(3, 5, 8), torch.tensor([5, 3, 1])
    mask = torch.arange(5) < lengths[:, None]
    packed = theirs(nn.utils.rnn.pack_padded_sequence(inputs, lengths, batch_first=True))[0]
    assert_close(ours(inputs, mask)[mask], nn.utils.rnn.pad_packed_sequence(packed, batch_first=True)[0][mask])


def nll_of(model, premises, hypotheses, condition, noise):
    read = model.backbone.read(hypotheses)
    encoded = model.encode(read)
    z = model.prior(encoded, condition, noise)
    return premise_nll(model, model.backbone.remember(read, encoded), z, condition, premises)


def test_padding_changes_nothing(model, batch):
    noise = draw_noise(model, 3)
    together = nll_of(model, *batch, noise)
    for row in range(3):
        premise, hypothesis = (tokens[row][tokens[row] != 0][None] for tokens in batch[:2])
        alone = nll_of(model, premise, hypothesis, batch.condition.rows(slice(row, row + 1)), noise[row : row + 1])
        assert_close(alone[0], together[row])


def test_the_auxiliary_loss_takes_the_best_of_n_draws(model, batch):
    torch.manual_seed(1)
    each = torch.stack([nll_of(model, *batch, noise) for noise in [draw_noise(model, 3) for _ in range(6)]])
    read = model.backbone.read(batch.hypotheses)
    encoded = model.encode(read)
    torch.manual_seed(1)
    best = best_noise(model, batch, encoded, model.backbone.remember(read, encoded), 6)
    assert (each.amin(0) < each.amax(0)).all()
    assert torch.equal(nll_of(model, *batch, best), each.amin(0))  # 26


def predict(model, batch):
    read = model.backbone.read(batch.hypotheses)
    memory = model.backbone.remember(read, model.encode(read))
    every_token = torch.arange(model.backbone.vocabulary).expand(*batch.premises.shape, -1)
    return model.predict(batch.premises, every_token, model.start(memory, torch.ones(3, 16), batch.condition))


def test_untrained_adapters_leave_t5_as_transformers_runs_it(build, batch):
    model = build("t5")
    theirs = model.backbone.frozen(
        input_ids=batch.hypotheses, attention_mask=batch.hypotheses != 0, decoder_input_ids=batch.premises
    )
    assert_close(predict(model, batch), theirs.logits.log_softmax(-1))


def test_the_papers_decoder_knows_the_hypothesis_only_through_z(build, batch):
    other = batch._replace(hypotheses=batch.hypotheses.flip(0))
    for kind, same in (("paper", True), ("copying", False)):
        model = build(kind)
        first, second = (predict(model, one) for one in (batch, other))
        assert torch.equal(first, second) == same


def test_the_copying_decoder_is_told_what_is_left_and_what_follows(build, batch, monkeypatch):
    model, seen = build("copying"), []
    attention = model.backbone._attention
    monkeypatch.setattr(model.backbone, "_attention", lambda *parts: seen.append(parts[2]) or attention(*parts))
    hypothesis, inputs = [6, 7, 6, 8, 1], [0, 6, 9, 8, 6, 6]  # a decoder's first input is 0
    predict(model, batch._replace(hypotheses=torch.tensor([hypothesis] * 3), premises=torch.tensor([inputs] * 3)))
    for step, (left, follows, _) in enumerate(seen[0][0].bool().tolist()):
        unwritten = list(enumerate(hypothesis))
        for token in inputs[: step + 1]:
            unwritten = [one for one in unwritten if one != next((x for x in unwritten if x[1] == token), None)]
        assert left == [one in unwritten for one in enumerate(hypothesis)]
        assert follows == [before == inputs[step] for before in [0, *hypothesis[:-1]]]
