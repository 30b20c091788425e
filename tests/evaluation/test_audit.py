import json
import random

import pytest

import nligen
from nligen.commands.main import run
from nligen.evaluation.pairs import Pair, sample_of
from nligen.evaluation.probes import folds_sharing_no_sentence
from nligen.labels import LABELS

CUES = dict(zip(LABELS, ("outdoors", "tall", "nobody"), strict=True))


def pair(premise, hypothesis, label):
    return {"premise": premise, "hypothesis": hypothesis, "label": label}


def plant(rows, side):
    return [{**row, side: f"{row[side]} {CUES[row['label']]}"} for row in rows]


def test_a_set_with_no_shortcut_is_at_chance_and_has_no_warning(noise, save):
    audit = nligen.audit(save("clean", noise(600)))
    assert (audit.hypothesis_only, audit.premise_only) == pytest.approx((33.3, 33.3), abs=7)
    assert audit.labels == dict.fromkeys(LABELS, 200)
    assert audit.warnings == []


@pytest.mark.parametrize(("side", "other"), [("hypothesis", "premise"), ("premise", "hypothesis")])
def test_a_planted_word_is_found_on_its_own_side(noise, save, capsys, side, other):
    assert run(["audit", save("planted", plant(noise(300), side)), "--json"]) == 0
    audit = json.loads(capsys.readouterr().out)
    assert audit[f"{side}_only"] > 95
    assert audit[f"{other}_only"] < 43
    for label, cue in CUES.items():
        top = audit["tied_words"][label][0]
        assert (top["side"], top["text"], top["share"]) == (side, cue, 100)
        assert top["z"] == pytest.approx((1 - 1 / 3) / (1 / 3 * 2 / 3 / 100) ** 0.5, abs=0.05)
    assert any(warning.startswith(f"The {side} alone") for warning in audit["warnings"])


def test_remembering_a_repeated_sentence_is_not_a_shortcut(noise, save):
    rows = noise(900)
    audit = nligen.audit(save("repeats", [{**row, "premise": rows[i % 150]["premise"]} for i, row in enumerate(rows)]))
    assert audit.premise_only < 45
    assert audit.distinct_premises == 150


def test_no_sentence_is_on_both_sides_of_a_fold_even_when_all_rows_are_chained():
    draw = random.Random(0)
    pairs = [Pair(f"p {index // 3}", f"H {draw.randrange(250)}{draw.choice('.!')}", None) for index in range(300)]
    folds = folds_sharing_no_sentence(pairs)
    assert sorted(index for _, test in folds for index in test) == list(range(300))
    for fold in folds:
        train, test = ({text.rstrip(".!") for index in side for text in pairs[index][:2]} for side in fold)
        assert len(fold[0]) > 150
        assert not train & test


def test_always_guessing_the_commonest_label_is_not_a_shortcut(noise, save):
    rows = [{**row, "label": "not_entailment" if index % 6 else "entailment"} for index, row in enumerate(noise(600))]
    audit = nligen.audit(save("skewed", rows))
    assert audit.chance == 50
    assert audit.hypothesis_only == pytest.approx(50, abs=9)
    assert audit.warnings == ["The labels are unbalanced: not_entailment 500, entailment 100."]


def test_generated_rows_are_set_against_the_originals(noise, save):
    generated = noise(150, seed=1, origin="generated")
    for row in generated:
        habit = {"entailment": "{} today", "neutral": row["premise"], "contradiction": "not {}"}[row["label"]]
        row["premise"] = habit.format(row["hypothesis"])
    audit = nligen.audit(save("mixed", noise(600, origin="original") + generated))
    assert audit.origins == {"original": 600, "generated": 150}
    assert audit.by_origin["generated"].premise_only > 90 > 43 > audit.by_origin["original"].premise_only
    shapes = audit.by_origin["generated"].by_label
    assert (shapes["entailment"].overlap, shapes["entailment"].premise_words) == (100, 6)
    assert shapes["entailment"].covering == 100 > shapes["neutral"].covering
    assert [shapes[label].premise_negating for label in LABELS] == [0, 0, 100]
    assert audit.by_label["contradiction"].premise_negating == 20
    assert "Among the generated rows, 100% of contradiction premises add a negation." in audit.warnings


def test_repeats_conflicts_and_leaks_are_counted_over_every_row_whatever_the_limit(save, tmp_path):
    rows = [
        pair("Refunds take 14 days.", "Refunds are slow.", "neutral"),
        pair("refunds  take 14 days", "Refunds are slow", "entailment"),
        pair("Refunds take 1.4 days.", "Refunds are slow.", "contradiction"),
        pair("Refunds take 1.4 days.", "Refunds are slow.", "not_entailment"),
        pair("Refunds are slow.", "Refunds take 14 days.", "neutral"),
        pair("The lift works.", "It is broken.", "-"),
    ]
    held_out = save("test", [pair("REFUNDS TAKE 14 DAYS", "Refunds are slow.", "neutral")])
    sentences = tmp_path / "sentences.txt"
    sentences.write_text("Refunds take 1.4 days.\nThe shop is shut.\n")
    audit = nligen.audit(save("rows", rows), exclude=[held_out, sentences], limit=2)
    assert (audit.rows, audit.sampled, audit.skipped) == (5, 2, {"unlabelled": 1})
    assert (audit.duplicates, audit.conflicts, audit.conflict_rows) == (2, 1, [1, 2])
    assert vars(audit.excluded[held_out]) == {"pairs": 2, "premises": 3, "hypotheses": 5}
    assert vars(audit.excluded[str(sentences)]) == {"pairs": 0, "premises": 2, "hypotheses": 0}


def test_one_row_is_audited_without_made_up_figures(save, capsys):
    path = save("one", [pair("?", "\x1b[31m!", "neutral")])
    assert nligen.audit(path).hypothesis_only is None
    assert run(["audit", path]) == 0
    assert capsys.readouterr().out.endswith("Warning: No row is labelled entailment or contradiction.\n")


def test_a_report_never_replaces_a_data_file(noise, save, capsys, tmp_path):
    path = save("rows", noise(3))
    assert run(["audit", path, "--report", path]) == 2
    assert ".html" in capsys.readouterr().err
    assert nligen.audit(path).rows == 3


def test_a_sample_draws_evenly_from_the_whole_stream_and_keeps_its_order():
    sample = sample_of(range(10_000), 500)
    assert sample == sorted(set(sample)) == sample_of(range(10_000), 500)
    assert sum(item >= 5000 for item in sample) == pytest.approx(250, abs=40)
