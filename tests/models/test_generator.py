"""Writing with the bundled models."""

import json
import re
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from nligen import InputError, text
from nligen.labels import LABELS
from nligen.models.folder import locate_model
from nligen.models.generator import Generator, Request
from nligen.models.layers import END

CPU = torch.device("cpu")
CAPTIONS = ["A dog runs.", "Two women in red coats are waiting for a bus in the rain.", "A boy is playing the guitar."]
REQUESTS = [Request(caption, label, sample) for caption in CAPTIONS for label in LABELS for sample in range(2)]


@pytest.fixture(scope="module")
def folder():
    return locate_model("caae-snli")


@pytest.fixture(scope="module")
def generator(folder):
    return Generator(folder, CPU)


@pytest.mark.parametrize(("temperature", "guidance"), [(0, 0), (0.9, 0), (0.9, 3)])
def test_a_premise_does_not_depend_on_its_batch(folder, generator, temperature, guidance):
    sampling = folder.sampling(temperature=temperature, guidance=guidance)
    together = generator.generate(REQUESTS, sampling)
    assert together == [generator.generate([request], sampling)[0] for request in REQUESTS]
    assert together == generator.generate(REQUESTS[::-1], sampling)[::-1]
    assert together != generator.generate(REQUESTS, sampling.model_copy(update={"seed": 1}))


@pytest.fixture
def two_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(before)


@pytest.mark.usefixtures("two_threads")
def test_lanes_write_the_same_premises_and_leave_no_thread_behind(folder, generator, monkeypatch):
    alone, running = generator.generate(REQUESTS, folder.sampling()), threading.active_count()
    monkeypatch.setattr("nligen.models.generator._LEAST_LANE_TOKENS", 1)
    seen = []
    assert generator.generate(REQUESTS, folder.sampling(), lambda _: seen.append(threading.active_count())) == alone
    assert max(seen) == running + 2

    def interrupt(done):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        generator.generate(REQUESTS, folder.sampling(), interrupt)
    assert threading.active_count() == running
    with ThreadPoolExecutor() as later:
        assert later.submit(torch.get_num_threads).result() == torch.get_num_threads() == 2


def test_progress_counts_a_doubted_premise_only_after_its_redraws(folder, generator, monkeypatch):
    monkeypatch.setattr("nligen.models.generator._BATCH_TOKENS", {"lstm": 240})
    once, with_redraws = [], []
    generator.generate(REQUESTS, folder.sampling(), once.append)
    doubting = folder.sampling().model_copy(update={"redraws": 3, "min_confidence": 0.95})
    generator.generate(REQUESTS, doubting, with_redraws.append)
    assert with_redraws == sorted(with_redraws)
    assert 0 < once[0] < once[-1] == with_redraws[-1] == len(REQUESTS)
    assert with_redraws[len(once) - 1] < len(REQUESTS)


def test_redraws_written_ahead_of_need_or_in_small_batches_give_the_same_premises(folder, monkeypatch):
    sampling = folder.sampling().model_copy(update={"redraws": 3, "min_confidence": 0.95})
    monkeypatch.setattr("nligen.models.generator._CHEAP_ROWS", {"cpu": 1000})
    ahead = Generator(folder, CPU).generate(REQUESTS, sampling)
    monkeypatch.setattr("nligen.models.generator._CHEAP_ROWS", {"cpu": 0})
    monkeypatch.setattr("nligen.models.generator._BATCH_TOKENS", {"lstm": 120})
    in_turn = Generator(folder, CPU)
    assert ahead == in_turn.generate(REQUESTS, sampling)
    assert ahead != in_turn.generate(REQUESTS, sampling.model_copy(update={"redraws": 0}))


def test_max_words_shortens_the_premises_of_long_hypotheses_only(folder, generator):
    def lengths(caption, max_words):
        sampling = folder.sampling().model_copy(update={"max_words": max_words})
        drafts = generator.generate([Request(caption, "entailment", sample) for sample in range(20)], sampling)
        return sum(len(draft.premise) for draft in drafts)

    assert lengths(CAPTIONS[0], 12) == lengths(CAPTIONS[0], None)
    assert lengths(CAPTIONS[1], 12) < 0.85 * lengths(CAPTIONS[1], None)


def test_rich_premises_are_longer_than_close_ones(folder, generator):
    close, rich = (
        sum(len(draft.premise) for draft in generator.generate(REQUESTS, folder.sampling(style=style)))
        for style in ("close", "rich")
    )
    assert rich > 1.3 * close


def test_a_premise_that_reaches_the_limit_is_unfinished(folder):
    endless = Generator(folder, CPU)
    endless._model.backbone.word_bias.data[END] = -1e4
    endless._model.backbone.copy_gate.bias.data[0] = -1e4
    drafts = endless.generate(REQUESTS[:2], folder.sampling())
    assert all(draft.premise and not draft.finished for draft in drafts)


def test_a_long_hypothesis_does_not_fit(generator):
    assert generator.fits(CAPTIONS[1])
    assert not generator.fits("A dog runs. " * 100)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_the_gpu_writes_what_the_cpu_writes(folder, generator):
    on_cpu, on_gpu = (
        one.generate(REQUESTS, folder.sampling()) for one in (generator, Generator(folder, torch.device("cuda")))
    )
    assert sum(first == second for first, second in zip(on_cpu, on_gpu, strict=True)) >= 0.8 * len(REQUESTS)


@pytest.fixture(scope="module")
def write_open():
    folder = locate_model("caae-open")
    generator = Generator(folder, CPU)

    def write(hypothesis, **settings):
        requests = [Request(hypothesis, "entailment", sample) for sample in range(6)]
        sampling = folder.sampling().model_copy(update={"redraws": 0} | settings)
        return [draft.premise for draft in generator.generate(requests, sampling)]

    return write


def test_the_open_model_stays_on_topic_keeps_rare_characters_and_uses_its_latent(write_open):
    hypothesis = "The 東京 plant stores 10² litres of coolant before each winter."
    premises = write_open(hypothesis, temperature=0)
    assert len(set(premises)) >= 3
    assert all(text.shared_content(premise, hypothesis) >= 0.5 for premise in premises)
    assert sum("東京" in premise and "10²" in premise for premise in premises) >= 4


def test_the_open_model_keeps_names_and_numbers_in_both_styles_and_writes_more_when_rich(write_open):
    hypothesis = "Veltrano shipped 4,250 kg of resin to Okonkwo Ltd in 2019."
    close, rich = (write_open(hypothesis, style=style) for style in ("close", "rich"))
    facts = ("Veltrano", "4,250 ?(kg|kilograms)", "Okonkwo", "2019")
    for premises in (close, rich):
        assert sum(all(re.search(fact, one) for fact in facts) for one in premises) >= 4
    assert sum(map(len, rich)) > 1.15 * sum(map(len, close))


@pytest.mark.parametrize("name", ["caae-snli", "caae-open"])
def test_a_bundled_model_is_small_and_has_a_card(name):
    path = locate_model(name).path
    assert sum(file.stat().st_size for file in path.iterdir()) <= 15_000_000
    assert "## Limits" in (path / "README.md").read_text(encoding="utf-8")


def test_broken_folders_are_refused_with_the_fix(folder, tmp_path):
    with pytest.raises(InputError, match="Did you mean 'caae-snli'"):
        locate_model("caae-snl")
    with pytest.raises(InputError, match="not an nligen model"):
        locate_model(tmp_path)
    copy = shutil.copytree(folder.path, tmp_path / "copy")
    (copy / "model.safetensors").write_bytes(b"cut short")
    with pytest.raises(InputError, match="damaged"):
        Generator(locate_model(copy), CPU)
    config = json.loads((copy / "config.json").read_text())
    (copy / "config.json").write_text(json.dumps(config | {"format_version": 99}))
    with pytest.raises(InputError, match="Upgrade nligen"):
        locate_model(copy)


@pytest.mark.parametrize("option", [{"temperature": -1}, {"guidance": float("nan")}, {"style": "loud"}])
def test_bad_sampling_options_are_named(folder, option):
    with pytest.raises(InputError, match=next(iter(option))):
        folder.sampling(**option)
