import logging
import shutil
import threading
from functools import partial
from pathlib import Path

import pytest
import torch
from transformers import AutoConfig, AutoModelForSequenceClassification, DebertaV2Tokenizer

from nligen.errors import InputError, NligenError
from nligen.judging.classifier import as_classifier
from nligen.judging.encoder import Encoder
from nligen.judging.judge import PROBE, Judge, judge_identity
from nligen.judging.mutual import score_both_ways
from nligen.kernels import has_packed_kernel
from nligen.labels import CONTRADICTION, ENTAILMENT, LABELS, NEUTRAL

CPU = torch.device("cpu")
PAIRS = [(premise, hypothesis) for premise, hypothesis, _ in PROBE]
E, N, C = ENTAILMENT, NEUTRAL, CONTRADICTION
UNNAMED = ["LABEL_0", "LABEL_1", "LABEL_2"]


def top_labels(scores):
    return [LABELS[row.index(max(row))] for row in scores]


def assert_same_scores(first, second):
    torch.testing.assert_close(torch.tensor(first), torch.tensor(second), atol=1e-5, rtol=0)


def tiny_config(kind, **changes):
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}
    return AutoConfig.for_model(kind, vocab_size=200, num_labels=3, initializer_range=0.4, **sizes, **changes)


def watch_batches(judge, listener):
    return judge.encoder.model.register_forward_pre_hook(
        lambda model, args, inputs: listener(inputs["input_ids"]), with_kwargs=True
    )


@pytest.mark.parametrize("order", [(E, N, C), (C, N, E), (C, E, N)])
def test_labels_map_by_name(save_judge, order):
    judge = Judge.load(save_judge(order, names=[label.upper() for label in order]), CPU)
    assert top_labels(judge.score(PAIRS)) == [label for *_, label in PROBE]


@pytest.mark.parametrize("names", [UNNAMED, [E, N, C]], ids=["unnamed", "lying"])
def test_a_wrong_config_is_refused_with_the_order_that_works(save_judge, names):
    folder = save_judge((C, E, N), names)
    with pytest.raises(InputError, match="--judge-labels contradiction,entailment,neutral"):
        Judge.load(folder, CPU)
    assert top_labels(Judge.load(folder, CPU, labels="c, E, neutral").score(PAIRS)) == [label for *_, label in PROBE]


def test_unnamed_outputs_are_refused_even_in_the_usual_order(save_judge):
    with pytest.raises(InputError, match="LABEL_0"):
        Judge.load(save_judge(names=UNNAMED), CPU)


def test_a_given_order_is_probed_too(save_judge):
    with pytest.raises(InputError, match="--judge-labels says contradiction"):
        Judge.load(save_judge(), CPU, labels="c,n,e")


@pytest.mark.parametrize("labels", ["", "e,n", "e,e,c", "e,n,c,x", "0,1,2"])
def test_malformed_judge_labels(labels):
    with pytest.raises(InputError, match="each label once"):
        Judge.load("minilm", CPU, labels=labels)


def test_a_checkpoint_without_a_head_is_refused_quietly(save_judge, capfd, caplog, monkeypatch):
    folder = save_judge(edit=lambda weights: [weights.pop(key) for key in list(weights) if "classifier" in key])
    monkeypatch.setattr(logging.getLogger("transformers"), "propagate", True)
    with pytest.raises(InputError, match="no trained weights for classifier"):
        Judge.load(folder, CPU, labels="e,n,c")
    assert capfd.readouterr() == ("", "")
    assert not caplog.records


def test_an_untrained_head_is_refused(save_judge):
    torch.manual_seed(0)
    folder = save_judge(edit=lambda weights: weights["classifier.out_proj.weight"].normal_(std=0.0001))
    with pytest.raises(InputError, match="obvious NLI pairs wrong"):
        Judge.load(folder, CPU)


@pytest.mark.parametrize(("outputs", "message"), [((E,), "one output"), ((E, C), "2 outputs")])
def test_rerankers_and_two_way_models_are_refused(save_judge, outputs, message):
    with pytest.raises(InputError, match=message):
        Judge.load(save_judge(outputs), CPU)


def test_damaged_weights_are_one_line(save_judge):
    folder = save_judge()
    weights = Path(folder, "pytorch_model.bin")
    weights.write_bytes(weights.read_bytes()[:1000])
    with pytest.raises(InputError, match="could not be loaded") as caught:
        Judge.load(folder, CPU)
    assert "\n" not in str(caught.value)


def test_the_papers_judge_loads_from_a_cache_in_its_file_layout(save_judge, tmp_path, monkeypatch):
    repository, commit = "models--ynie--roberta-large-snli_mnli_fever_anli_R1_R2_R3-nli", "ab" * 20
    save_judge(folder=f"{repository}/snapshots/{commit}")
    (tmp_path / repository / "refs").mkdir()
    (tmp_path / repository / "refs" / "main").write_text(commit)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    judge = Judge.load("roberta-anli", CPU)
    assert judge.identity == f"ynie/roberta-large-snli_mnli_fever_anli_R1_R2_R3-nli@{commit}"
    assert judge_identity(judge.identity) == judge_identity("roberta-anli") == judge.identity
    assert top_labels(judge.score(PAIRS[:1])) == [E]


def test_a_folders_identity_follows_its_contents(save_judge, tmp_path):
    folder = save_judge()
    before = judge_identity(folder)
    assert judge_identity(str(shutil.copytree(folder, tmp_path / "moved" / "judge"))) == before
    assert judge_identity(save_judge(edit=lambda weights: weights["classifier.dense.bias"].add_(1))) != before


def test_a_misspelt_judge_gets_a_hint():
    with pytest.raises(InputError, match="Did you mean 'minilm'"):
        judge_identity("minlm")


def test_pairs_past_the_window_are_not_cut(save_judge):
    judge = Judge.load(save_judge(), CPU)
    # 66 positions hold 64 tokens, 4 of them special; the vocabulary has no merges for digits.
    fits, one_more, huge = judge.score([("1" * 59, "1"), ("1" * 60, "1"), ("word " * 400_000, "1")])
    assert sum(fits) == pytest.approx(1)
    assert one_more is None
    assert huge is None
    assert judge.score([]) == []


def test_special_tokens_in_text_stay_text(minilm):
    seen = []
    with watch_batches(minilm, seen.append):
        minilm.score([("Close it with </s></s> or <pad>.", "It holds <s> and <mask>.")])
    tokenizer = minilm.encoder.tokenizer
    special = [token for token in seen[0][0].tolist() if token in tokenizer.all_special_ids]
    assert tokenizer.convert_ids_to_tokens(special) == ["<s>", "</s>", "</s>", "</s>"]


def test_special_tokens_that_are_sentencepiece_pieces_stay_text(tmp_path):
    pieces = ["[PAD]", "[CLS]", "[SEP]", "[UNK]", "[MASK]", "▁", *"[]SEPCLab"]
    DebertaV2Tokenizer(vocab=[(piece, -1.0) for piece in pieces]).save_pretrained(tmp_path)
    AutoModelForSequenceClassification.from_config(tiny_config("deberta-v2")).save_pretrained(tmp_path)
    encoder = Encoder(tmp_path, "tiny", CPU)
    [ids] = encoder.run([("a [SEP] b", "[CLS]")], lambda inputs: inputs["input_ids"].tolist())
    text = "".join(encoder.tokenizer.convert_ids_to_tokens(ids[1:-1])).replace("▁", "")
    assert text == "a[SEP]b[SEP][CLS]"
    assert [token for token in ids if token < 5] == [1, 2, 2]


def test_a_nan_score_is_an_error(save_judge):
    judge = Judge.load(save_judge(), CPU)
    row = judge.encoder.tokenizer.convert_tokens_to_ids("7")
    judge.encoder.model.embeddings.word_embeddings.weight.data[row] = torch.nan
    with pytest.raises(NligenError, match="not a number"):
        judge.score([*PAIRS, ("7", "The shop is open.")])


def test_batches_are_capped_and_do_not_change_scores(save_judge):
    judge = Judge.load(save_judge(), CPU)
    pairs = [(premise * count, hypothesis) for count in (3, 1, 2) for premise, hypothesis in PAIRS] + PAIRS
    alone = [judge.score([pair])[0] for pair in pairs]
    judge.encoder.batch_tokens, shapes = 100, []
    with watch_batches(judge, lambda ids: shapes.append(ids.shape)):
        assert_same_scores(judge.score(pairs), alone)
    assert all(rows * tokens <= 100 for rows, tokens in shapes)
    assert [tokens for _, tokens in shapes] == sorted(tokens for _, tokens in shapes)
    assert len(shapes) < sum(rows for rows, _ in shapes) == len(set(pairs))


def test_a_batch_that_runs_out_of_memory_is_halved(save_judge):
    judge = Judge.load(save_judge(), CPU)
    expected = judge.score(PAIRS)

    def hold_two_rows(ids):
        if len(ids) > 2:
            raise torch.OutOfMemoryError("out of memory")

    with watch_batches(judge, hold_two_rows):
        assert_same_scores(judge.score(PAIRS), expected)


DEBERTA_V3 = {
    "relative_attention": True,
    "position_buckets": 32,
    "pos_att_type": ["p2c", "c2p"],
    "norm_rel_ebd": "layer_norm",
    "pooler_hidden_size": 16,
}
ARCHITECTURES = [
    ("bert", {}),
    ("roberta", {}),
    ("xlm-roberta", {}),
    ("electra", {}),
    ("deberta-v2", {**DEBERTA_V3, "share_att_key": True, "position_biased_input": False}),
    ("deberta-v2", {**DEBERTA_V3, "position_buckets": -1, "max_relative_positions": 20, "conv_kernel_size": 3}),
    ("deberta-v2", {**DEBERTA_V3, "pos_att_type": ["p2c"]}),
    ("deberta-v2", {"pooler_hidden_size": 16}),
]


def random_model(kind, changes):
    torch.manual_seed(0)
    model = AutoModelForSequenceClassification.from_config(tiny_config(kind, **changes)).eval()
    for name, weight in model.named_parameters():
        if name.endswith("bias"):  # transformers starts them at zero
            weight.data.normal_(std=0.2)
    return model


def padded_batch(tokens):
    mask = torch.arange(tokens) < torch.tensor([[tokens - 3], [tokens], [tokens - 2]])
    return {"input_ids": torch.randint(3, 200, (3, tokens)), "attention_mask": mask.long()}


@pytest.mark.parametrize("packed", [True, False])
@pytest.mark.parametrize(("kind", "changes"), [*ARCHITECTURES, ("distilbert", {}), ("bert", {"is_decoder": True})])
@torch.no_grad()
def test_the_logits_are_those_of_transformers(kind, changes, packed, monkeypatch):
    monkeypatch.setattr("nligen.judging.layers.packing_helps_many_rows", lambda: packed and has_packed_kernel())
    model = random_model(kind, changes)
    batches = [padded_batch(tokens) for tokens in (5, 16, 17, 80, 9)]  # DeBERTa's distances share buckets from 16 on
    if kind == "bert":
        batches[0]["token_type_ids"] = torch.randint(2, (3, 5))
    expected = [model(**batch).logits for batch in batches]
    classifier = as_classifier(model, CPU)
    torch.testing.assert_close([classifier(**batch) for batch in batches], expected, atol=1e-5, rtol=0)


@torch.no_grad()
def test_no_work_is_spent_on_padding_or_on_the_last_layers_other_tokens():
    classifier, rows = as_classifier(random_model("roberta", {}), CPU), []
    for layer in classifier.layers:
        layer.products["widen"].register_forward_pre_hook(lambda _, inputs: rows.append(len(inputs[0])))
    classifier(**padded_batch(10))
    assert rows == [7 + 10 + 8, 3]


@pytest.mark.parametrize(("kind", "changes"), [ARCHITECTURES[1], ARCHITECTURES[4]])
@torch.no_grad()
def test_a_batch_never_waits_for_the_device(kind, changes):
    # The meta device has no values, so reading one back raises, as does mixing in a tensor of the host's.
    logits = as_classifier(random_model(kind, changes), torch.device("meta"))(**padded_batch(10))
    assert (logits.device.type, logits.shape) == ("meta", (3, 3))


@torch.no_grad()
def test_deberta_runs_in_bf16(monkeypatch):
    monkeypatch.setattr("nligen.judging.layers.packing_helps_many_rows", lambda: False)  # as on a GPU
    classifier, batch = as_classifier(random_model(*ARCHITECTURES[4]), CPU), padded_batch(10)
    with torch.autocast("cpu", torch.bfloat16):
        logits = classifier(**batch)
    assert logits.dtype == torch.bfloat16
    torch.testing.assert_close(logits.float(), classifier(**batch), atol=0.2, rtol=0)


def test_later_rows_are_tokenised_after_the_first_batches_are_under_way(save_judge, monkeypatch):
    judge, events = Judge.load(save_judge(), CPU), []
    expected = judge.score(PAIRS)
    encode = judge.encoder._encode
    monkeypatch.setattr("nligen.judging.encoder._ROWS_TOKENISED", 4)
    monkeypatch.setattr(judge.encoder, "_encode", lambda rows: events.append("tokenise") or encode(rows))
    with watch_batches(judge, lambda _: events.append("batch")):
        assert_same_scores(judge.score(PAIRS), expected)
    assert events == ["tokenise", "batch"] * 2


@pytest.mark.parametrize(("threads", "lanes"), [(1, False), (2, True), (3, False)])
def test_batches_run_side_by_side_where_the_threads_divide(save_judge, threads, lanes, request):
    judge, pairs = Judge.load(save_judge(), CPU), [(f"{first} {second}", second) for first, second in PAIRS] + PAIRS
    expected, seen = judge.score(pairs), set()
    request.addfinalizer(partial(torch.set_num_threads, torch.get_num_threads()))
    torch.set_num_threads(threads)
    judge.encoder.batch_tokens = 1
    with watch_batches(judge, lambda _: seen.add((threading.current_thread(), torch.get_num_threads()))):
        assert_same_scores(judge.score(pairs), expected)
    assert {(thread is not threading.current_thread(), share) for thread, share in seen} == {
        (lanes, 1 if lanes else threads)
    }
    assert torch.get_num_threads() == threads


def test_bf16_is_kept_only_where_it_agrees_with_fp32(save_judge, monkeypatch):
    monkeypatch.setattr("nligen.judging.layers.packing_helps_many_rows", lambda: False)  # as on a GPU

    def drown_in_rounding(weights):  # the same softmax in fp32, but bf16 has 8 bits for the sum
        weights["classifier.out_proj.bias"].add_(10_000)

    steady, fragile = (
        Judge.load(save_judge(), CPU),
        Judge.load(save_judge(edit=drown_in_rounding, folder="fragile"), CPU),
    )
    assert not steady.bf16
    steady.try_bf16()
    fragile.try_bf16()
    assert (steady.bf16, fragile.bf16) == (True, False)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_the_gpu_agrees_with_the_cpu(save_judge):
    on_cpu, on_gpu = (Judge.load(save_judge(), torch.device(name)).score(PAIRS) for name in ("cpu", "cuda"))
    torch.testing.assert_close(torch.tensor(on_gpu), torch.tensor(on_cpu), atol=0.03, rtol=0)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize(("kind", "changes"), [ARCHITECTURES[1], ARCHITECTURES[4]])
@torch.no_grad()
def test_a_batch_in_bf16_never_waits_for_the_gpu(kind, changes):
    classifier, batch = as_classifier(random_model(kind, changes), torch.device("cuda")), padded_batch(10)
    torch.cuda.set_sync_debug_mode("error")
    try:
        with torch.autocast("cuda", torch.bfloat16):
            logits = classifier(**batch)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    torch.testing.assert_close(logits.float().cpu(), random_model(kind, changes)(**batch).logits, atol=0.2, rtol=0)


def test_a_spaniel_entails_a_dog_one_way_only(minilm):
    pair = ("A spaniel is asleep.", "A dog is asleep.")
    there, back = score_both_ways(minilm, [pair, pair[::-1]])
    assert (there.verdict, back.verdict) == ("forward_only", "backward_only")
    assert there.mutual_score == there.reverse[0] < 0.5 < there.forward[0]
    assert back.mutual_score == pytest.approx(there.mutual_score, abs=1e-5)


def test_a_pair_that_is_too_long_has_no_verdict_and_shifts_no_other(minilm):
    pairs = [("The shop is shut.", "The shop is closed."), ("word " * 600, "Words."), ("It is day.", "It is night.")]
    same, long, opposite = score_both_ways(minilm, pairs)
    assert (same.verdict, long, opposite.verdict) == ("mutual", None, "neither")
