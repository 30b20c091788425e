import json
import os
import subprocess
import sys

import nligen
from nligen.evaluation.debias import biased_rows


def kept(rows):
    return [row for row, biased in zip(rows, biased_rows(lambda: iter(rows)), strict=True) if not biased]


def with_cue(rows, every=2):
    """Most contradictions get a word that no other row has."""
    return [
        {**row, "premise": row["premise"] + " asleep"} if row["label"] == "contradiction" and index % every else row
        for index, row in enumerate(rows)
    ]


def test_a_planted_shortcut_is_filtered_out(noise, save):
    rows = with_cue(noise(900, origin="generated"), every=4)
    left = kept(rows)
    assert sum("asleep" in row["premise"] for row in left) <= 10
    assert sum(row["label"] == "contradiction" for row in left) >= 70
    assert nligen.audit(save("before", rows)).premise_only > 50 > 42 > nligen.audit(save("after", left)).premise_only


def test_a_set_with_no_shortcut_keeps_nearly_every_row(noise):
    assert len(kept(noise(900, origin="generated"))) > 830


def test_originals_stay_and_count_wherever_they_stand(noise):
    originals = with_cue(noise(300, origin="original"))
    generated = [{**row, "premise": row["premise"] + " asleep"} for row in noise(3, seed=1, origin="generated")]
    assert kept(generated + originals) == generated[:2] + originals


def test_a_set_of_one_label_or_of_no_rows_loses_nothing(noise):
    rows = with_cue(noise(300, origin="generated", label="contradiction"))
    assert kept(rows) == rows
    assert kept([]) == []


def test_another_process_drops_the_same_rows(noise):
    rows = with_cue(noise(600, origin="generated"))
    program = (
        "import json, sys; from nligen.evaluation.debias import biased_rows; rows = json.load(sys.stdin);"
        "print(json.dumps(list(biased_rows(lambda: rows))))"
    )
    environment = {**os.environ, "PYTHONHASHSEED": "7"}
    printed = subprocess.check_output([sys.executable, "-c", program], input=json.dumps(rows).encode(), env=environment)
    assert json.loads(printed) == list(biased_rows(lambda: rows))
