"""Writing token by token, against the one pass that training uses and against itself on other paths."""

import copy
import weakref

import pytest
import torch
from torch.fx.experimental.proxy_tensor import make_fx
from torch.testing import assert_close

from nligen.kernels import has_int8_kernel
from nligen.models import decoding
from nligen.models.backbone import Query, select_rows
from nligen.models.config import Decoding
from nligen.models.decoding import Decoder, Draws, Pieces
from nligen.models.layers import PAD
from nligen.models.precision import mixed_precision, prepare_to_write

CPU = torch.device("cpu")
PENALTIES = {"repeat_penalty": 1, "copy_penalty": 2, "echo_penalty": 1, "short_rich_penalty": 1, "min_end_p": 0.3}
GUIDANCE = {"guidance": 3, "guidance_memory": 0.9, "entailment_guidance_share": 0.5, "rule_out": 0.7}
EVERY_CONTROL = Decoding(temperature=0.8, whole_words=True, min_p=0.01, **GUIDANCE, **PENALTIES)
LIMITS = [21, 4, 19]  # the middle row ends first, and the others outgrow the first cache

pytestmark = pytest.mark.usefixtures("no_gradients")


@pytest.fixture
def no_gradients():
    with torch.no_grad():
        yield


def decoder_for(model, batch, device=CPU, **changes):
    chance = torch.Generator().manual_seed(0)
    noise, uniforms = torch.randn(3, 32, generator=chance), torch.rand(3, max(LIMITS), generator=chance)
    tensors = [torch.arange(3), *batch.condition, noise, uniforms, torch.tensor(LIMITS)]
    rows, labels, traits, *rest = (tensor.to(device) for tensor in tensors)
    ids = torch.arange(model.backbone.vocabulary, device=device)
    pieces = Pieces((ids < 2) * -1e9, ids % 3 == 0, ids % 2 == 0, ids % 5 == 0)  # no END: rows run to their limit
    draws = Draws(rows, batch.condition._replace(labels=labels, traits=traits), *rest)
    return Decoder(model, batch.hypotheses.to(device), draws, EVERY_CONTROL.model_copy(update=changes), pieces)


def premises(decoder):
    return [ids[:limit] for ids, limit in zip(decoder.finish().tokens.tolist(), LIMITS, strict=True)]


def first_shortlist(decoder):
    decoder.model.backbone.make_room(decoder.state, 1)
    query = Query(decoder.state["written"][:, :1], decoder.position, decoder.pieces.forbidden, 5)
    return decoder.model.step(query, decoder.state)


def test_each_view_of_a_step_equals_one_pass_under_that_view(model, batch):
    read = model.backbone.read(batch.hypotheses)
    memory = model.backbone.remember(read, model.encode(read))
    rows, views, vocabulary = torch.arange(3).repeat_interleave(2), 2, model.backbone.vocabulary
    z, condition = torch.randn(6, 16), batch.condition.rows(torch.tensor([0, 1, 1, 2, 2, 0]))
    tokens = torch.cat([batch.premises, batch.premises], 1)
    every_token, state = (
        torch.arange(vocabulary).expand(6, 14, -1),
        model.start(select_rows(memory, rows), z, condition),
    )
    whole = model.predict(tokens[rows], every_token, state).unflatten(0, (3, views))
    assert_close(whole.exp().sum(-1), torch.ones(3, views, 14))

    state = model.start(memory, z, condition, views)
    for position, previous in enumerate(tokens.split(1, dim=1)):
        model.backbone.make_room(state, position + 1)
        found = model.step(Query(previous, torch.tensor([position]), torch.zeros(vocabulary), vocabulary), state)
        expected = whole[:, :, position].gather(2, found.tokens[:, None].expand(-1, views, -1))
        assert_close(found.log_probs, expected, atol=1e-4, rtol=1e-4)
        assert (expected[:, 0].diff() < 1e-4).all()


def test_a_recorded_step_replays_to_the_same_premises(model, batch, monkeypatch):
    """As a CUDA graph does: the step's Python runs once, and tracing refuses any value read back from a tensor."""

    def replay(step, times, device, meanwhile):
        decoder = step.__self__
        carried = [decoder.position, *decoder.state.values()]
        before = [tensor.clone() for tensor in carried]
        graph = make_fx(lambda: step())()
        for tensor, earlier in zip(carried, before, strict=True):
            tensor.copy_(earlier)
        for _ in range(times):
            graph()

    expected = premises(decoder_for(model, batch))
    assert all(PAD not in ids for ids in expected)
    monkeypatch.setattr(decoding, "repeat", replay)
    recorded = decoder_for(model, batch)
    recorded.device = torch.device("cuda")  # only for its strides
    assert premises(recorded) == expected


@pytest.mark.parametrize("model", ["t5"], indirect=True)
def test_a_cpu_runs_only_the_views_in_play_and_writes_what_a_gpu_would(model, batch):
    widths = []
    model.backbone.adapters["feed_forward0"].register_forward_hook(lambda _, __, update: widths.append(len(update)))
    skipping = premises(decoder_for(model, batch))
    views_run = sum(widths)
    masking = decoder_for(model, batch)
    masking.device = torch.device("meta")  # only for its choice of path
    assert premises(masking) == skipping
    assert sum(LIMITS) < views_run < 3 * sum(LIMITS)


def test_redraws_go_by_a_confidence_in_which_no_label_is_ruled_out(model, batch):
    def evidence(**changes):
        decoder = decoder_for(model, batch, **changes)
        model.backbone.make_room(decoder.state, 4)
        for _ in range(4):
            decoder.step()
        return decoder.state["evidence"]

    among_all_labels = evidence(rule_out=0)
    assert_close(evidence(rule_out=0.999, redraws=2), among_all_labels)
    assert not torch.allclose(evidence(rule_out=0.999), among_all_labels)


@pytest.mark.parametrize("model", ["t5"], indirect=True)
def test_a_sentence_is_encoded_once_however_many_batches_ask_for_it(model, batch):
    expected = model.backbone.read(batch.hypotheses)
    rows_encoded = []
    prepare_to_write(model, CPU, fast=False).backbone.frozen.encoder.register_forward_hook(
        lambda _, __, output: rows_encoded.append(len(output.last_hidden_state))
    )
    model.backbone.read(batch.hypotheses[2:, :2])
    found = model.backbone.read(batch.hypotheses)
    assert rows_encoded == [1, 2]
    assert_close(found.states[found.mask], expected.states[expected.mask], atol=1e-5, rtol=1e-5)


@pytest.mark.parametrize("fast", [False, True])
def test_a_dropped_t5_is_freed_without_waiting_for_the_collector(build, batch, fast):
    model = prepare_to_write(build("t5"), CPU, fast)
    premises(decoder_for(model, batch))
    backbone = weakref.ref(model.backbone)
    del model
    assert backbone() is None


def test_packed_layers_write_what_plain_ones_write(model, batch):
    packed = prepare_to_write(copy.deepcopy(model), CPU, fast=False)
    assert premises(decoder_for(packed, batch)) == premises(decoder_for(model, batch))


@pytest.mark.parametrize(("vocabulary", "count"), [(2500, 40), (303, 7), (300, 30), (300, 300)])
def test_the_cpus_shortlist_is_the_exact_one(build, vocabulary, count):
    backbone = prepare_to_write(build(), CPU, fast=False).backbone
    scores = torch.randn(50, vocabulary) - 10
    scores[0, :: -(-vocabulary // 10)] += 10  # the best all in one group
    assert torch.equal(backbone.likeliest(scores, count), scores.topk(count).indices)


@pytest.mark.skipif(not has_int8_kernel(), reason="int8 needs x86")
@pytest.mark.parametrize("model", ["t5"], indirect=True)
def test_int8_is_near_the_exact_scores(model, batch):
    rounded = prepare_to_write(copy.deepcopy(model), CPU, fast=True)
    exact, near = (first_shortlist(decoder_for(one, batch)).log_probs[:, 0] for one in (model, rounded))
    assert 0 < (exact - near).abs().max() < 0.2


@pytest.mark.parametrize("model", ["t5"], indirect=True)
def test_bf16_is_near_the_exact_scores(model, batch, monkeypatch):
    monkeypatch.setattr("nligen.models.precision.uses_bf16", lambda device: True)
    exact = first_shortlist(decoder_for(model, batch)).log_probs[:, 0]
    halved = prepare_to_write(model, CPU, fast=False)
    with mixed_precision(CPU, enabled=True):
        near = first_shortlist(decoder_for(halved, batch)).log_probs[:, 0]
        assert [len(ids) for ids in premises(decoder_for(halved, batch)) if PAD not in ids] == LIMITS
    assert 0 < (exact - near).abs().max() < 0.2


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_cuda_graph_writes_what_plain_steps_write(model, batch, monkeypatch):
    gpu = torch.device("cuda")
    recorded = premises(decoder_for(model.to(gpu), batch, gpu))
    monkeypatch.setattr("nligen.models.replay._FEWEST_WORTH_RECORDING", 10**6)
    assert premises(decoder_for(model, batch, gpu)) == recorded
