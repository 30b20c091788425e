"""What may be written where, what a rerun does, and `verify`."""

import json
import os
import shutil
from pathlib import Path

import openpyxl
import pytest
import safetensors.torch

import nligen
from nligen.judging.catalog import locate_judge
from nligen.models.folder import locate_model

GENERATE = ("generate", "in.txt", "-o", "out.jsonl", "--shard-size", 1)
AUGMENT = ("augment", "in.txt", "--max-attempts", 2, "--min-prob", 0, "--allow", "off_topic")


def interrupt_after_one_shard(**options):
    def stop(progress):
        if progress.done >= 1:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        nligen.generate("in.txt", "out.jsonl", model="caae-snli", shard_size=1, on_progress=stop, **options)


def model_with_other_weights():
    shutil.copytree(locate_model("caae-snli").path, "changed")
    tensors = safetensors.torch.load(Path("changed/model.safetensors").read_bytes())
    name = next(name for name, tensor in tensors.items() if tensor.is_floating_point())
    safetensors.torch.save_file(tensors | {name: tensors[name] + 0.01}, "changed/model.safetensors")
    return "changed"


@pytest.mark.parametrize("finished", [False, True], ids=["unfinished", "finished"])
def test_a_rerun_is_refused_naming_what_changed(files, cli, finished):
    files.hypotheses(3)
    files.lines(["A cat is asleep."], "held.txt")
    files.hypotheses(2, "fewer.txt")
    changes = {
        "the generator was": ("--model", model_with_other_weights()),
        "--seed was 0, now 5": ("--seed", 5),
        "--temperature": ("--temperature", 1.37),
        "--label": ("--label", "neutral"),
        "--shard-size": ("--shard-size", 2),
        "the excluded file 1 changed": ("--exclude", "held.txt"),
    }
    assert cli(*GENERATE).code == 0 if finished else interrupt_after_one_shard() is None
    before = files.snapshot()
    for named, flags in changes.items():
        assert cli(*GENERATE, *flags).refused(named, "--overwrite")
    assert cli("generate", "fewer.txt", *GENERATE[2:]).refused("the input changed")
    assert files.snapshot() == before

    assert cli(*GENERATE, "--seed", 5, "--overwrite").code == 0
    assert [row["seed"] for row in files.read("out.jsonl")] == [5] * 9
    assert not list(Path().glob(".*"))


def test_the_judge_and_the_selection_are_part_of_a_job(files, cli):
    files.hypotheses(1)
    assert cli(*AUGMENT, "-o", "set").code == 0
    shutil.copytree(locate_judge("minilm").folder, "revised", copy_function=os.symlink)
    changes = {
        "the judge was": ("--judge", "revised"),
        "--min-prob was 0.0, now 0.5": ("--min-prob", 0.5),
        "--keep was 1, now 2": ("--keep", 2),
        "--max-negating": ("--max-negating", 1),
        "--debias": ("--debias",),
    }
    for named, flags in changes.items():
        assert cli(*AUGMENT, "-o", "set", *flags).refused(named, "--overwrite")


def test_another_sheet_of_a_workbook_is_another_input(files, cli):
    book = openpyxl.Workbook()
    for sheet, sentence in {"dogs": "A dog runs.", "cats": "A cat sleeps."}.items():
        book.create_sheet(sheet).append([sentence])
    book.save("in.xlsx")
    assert cli("generate", "in.xlsx:dogs", "-o", "out.jsonl").code == 0
    assert cli("generate", "in.xlsx:cats", "-o", "out.jsonl").refused("sheet of the input was dogs, now cats")


def test_names_and_threads_are_no_part_of_a_job(files, cli):
    files.hypotheses(3)
    interrupt_after_one_shard(threads=2)
    Path("in.txt").rename("renamed.txt")
    shutil.copytree(locate_model("caae-snli").path, "copied")
    outcome = cli("generate", "renamed.txt", *GENERATE[2:], "--model", "copied")
    assert outcome.code == 0
    assert "1 of 3 shards" in outcome.err
    assert json.loads(Path("out.jsonl.manifest.json").read_text())["devices"] == ["cpu, threads=1", "cpu, threads=2"]


def test_a_finished_job_is_not_run_again_unless_it_was_damaged(files, cli):
    files.hypotheses(2)
    first = cli(*GENERATE, "--json")
    written = Path("out.jsonl").stat().st_mtime_ns
    again = cli(*GENERATE, "--json")
    assert (again.code, again.out, Path("out.jsonl").stat().st_mtime_ns) == (0, first.out, written)
    files.lines(["my edits"], "out.jsonl")
    assert cli(*GENERATE).refused("has changed", "--overwrite")
    assert Path("out.jsonl").read_text() == "my edits\n"


@pytest.mark.parametrize("overwrite", [(), ("--overwrite",)], ids=["plain", "overwrite"])
def test_inputs_and_other_peoples_folders_are_never_touched(files, cli, overwrite):
    files.hypotheses(2)
    files.jsonl(files.pairs)
    Path("link.jsonl").symlink_to("in.jsonl")
    Path("hard.jsonl").hardlink_to("in.jsonl")
    Path("mine/data").mkdir(parents=True)
    Path("mine/manifest.json").write_text('{"name": "my web app"}')
    files.hypotheses(2, "mine/data/in.txt")
    before = files.snapshot()
    for output in ("in.jsonl", "./mine/../in.jsonl", "link.jsonl", "hard.jsonl"):
        assert cli("filter", "in.jsonl", "-o", output, *overwrite).refused("input")
    assert cli("filter", "in.jsonl", "--rejects", "in.jsonl", *overwrite).refused("input")
    assert cli("filter", "in.jsonl", "-o", "a.csv", "--rejects", "a.csv", *overwrite).refused("different names")
    assert cli("generate", "in.txt", "--exclude", "in.jsonl", "-o", "in.jsonl", *overwrite).refused("input")
    assert cli(*AUGMENT, "-o", "mine", *overwrite).refused("did not write")
    assert cli(*AUGMENT, "-o", ".", *overwrite).refused("input")
    assert cli(*AUGMENT, "-o", "in.jsonl", *overwrite).refused("is a file")
    assert cli(*AUGMENT, "-o", "in.jsonl/set", *overwrite).refused("Cannot write")
    assert files.snapshot() == before


def test_an_audit_cannot_replace_the_report_of_the_dataset_it_reads(files, cli):
    cli("augment", files.jsonl(files.pairs[:2]), "-o", "set", "--max-attempts", 1)
    before = files.snapshot()
    for source in ("set", "set:rejected"):
        assert cli("audit", source, "--report", "set/report.html").refused("would change the input")
    assert files.snapshot() == before
    assert cli("audit", "set", "--report", "audit.html").code == 0


def test_a_file_of_unknown_origin_is_replaced_only_with_overwrite(files, cli):
    files.hypotheses(1)
    files.lines(["mine"], "out.jsonl")
    assert cli(*GENERATE).refused("already exists", "--overwrite")
    assert cli(*GENERATE, "--overwrite").code == 0
    assert len(files.read("out.jsonl")) == 3


def test_overwrite_keeps_the_users_notes_and_a_failed_one_keeps_everything(files, cli):
    files.hypotheses(2)
    assert cli(*AUGMENT, "-o", "set").code == 0
    files.lines(["my notes"], "set/notes.txt")
    before = files.snapshot()
    assert cli(*AUGMENT, "-o", "set", "--overwrite", "--judge-labels", "e,n,c").refused("--judge-labels")
    assert cli(*AUGMENT, "-o", "set", "--overwrite", "--exclude", "in.txt").refused("held out")
    assert cli("augment", "set", "-o", "set", "--overwrite").refused("input")
    assert files.snapshot() == before
    assert cli(*AUGMENT, "-o", "set", "--overwrite", "--seed", 1).code == 0
    assert Path("set/notes.txt").read_text() == "my notes\n"
    assert cli("verify", "set").code == 0


def test_verify_names_each_kind_of_damage(files, cli):
    files.hypotheses(2)
    assert cli(*AUGMENT, "-o", "set").code == 0

    def flip_a_byte(path):
        content = bytearray(path.read_bytes())
        content[100] ^= 1
        path.write_bytes(content)

    def miscount(path):
        manifest = json.loads(path.read_text())
        manifest["counts"]["candidates"]["kept"] += 1
        path.write_text(json.dumps(manifest))

    damage = [
        ("data/part-00000.parquet", flip_a_byte, "has changed"),
        ("rejected/part-00000.parquet", Path.unlink, "is missing"),
        ("data/more.parquet", Path.touch, "not in the manifest"),
        ("manifest.json", miscount, "do not add up"),
        ("manifest.json", lambda path: path.write_text("{"), "damaged"),
    ]
    for number, (name, harm, named) in enumerate(damage):
        copy = Path(shutil.copytree("set", f"copy-{number}"))
        assert cli("verify", copy).code == 0
        harm(copy / name)
        outcome = cli("verify", copy, "--json")
        assert outcome.code == 1
        assert named in outcome.err
        assert json.loads(outcome.out)["ok"] is False
    assert cli("verify", "in.txt").refused("in.txt.manifest.json")
    assert cli("verify", "nowhere").refused("nowhere")


def test_a_file_verifies_under_a_new_name_and_a_newer_format_is_refused(files, cli):
    files.hypotheses(1)
    assert cli(*GENERATE).code == 0
    Path("out.jsonl").rename("new.jsonl")
    manifest = Path("out.jsonl.manifest.json").rename("new.jsonl.manifest.json")
    assert nligen.verify("new.jsonl").ok
    assert nligen.verify(manifest).ok
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format_version": 2}))
    assert cli("verify", "new.jsonl").refused("newer nligen")


@pytest.mark.parametrize("fate", ["untouched", "edited", "read"])
def test_overwrite_removes_the_earlier_rejects_unless_the_user_has_taken_them_over(files, cli, fate):
    rejects, command = Path("aside/rejects.jsonl"), ("-o", "out.jsonl", "--min-prob", 0)
    source = files.jsonl([*files.pairs[:2], files.pairs[0]])
    assert cli("filter", source, *command, "--rejects", rejects).code == 0
    assert [row["reason"] for row in files.read(rejects)] == ["duplicate"]
    if fate == "edited":
        files.lines(["mine"], rejects)
    outcome = cli("filter", rejects if fate == "read" else source, *command, "--overwrite")
    assert outcome.code == 0
    assert rejects.exists() == (fate != "untouched")
    assert str(rejects) in outcome.err


def test_no_folder_is_listed_once_for_each_shard(files, cli, monkeypatch):
    listings, scandir = [], os.scandir
    monkeypatch.setattr(os, "scandir", lambda folder: listings.append(str(folder)) or scandir(folder))

    def count_listings(shards):
        listings.clear()
        source = files.hypotheses(shards)
        assert cli("generate", source, "-o", f"{shards}.jsonl", "--shard-size", 1, "--label", "neutral").code == 0
        return sum("nligen-partial" in folder for folder in listings)

    assert count_listings(6) == count_listings(2) > 0
