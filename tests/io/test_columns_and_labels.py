import json

import pytest

from nligen import InputError


def labelled(values):
    return "".join(json.dumps({"premise": "P.", "hypothesis": "H.", "label": value}) + "\n" for value in values)


def labels(source):
    return [record.label for record in source]


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        ("claim,evidence,label", {"hypothesis": "claim", "premise": "evidence", "label": "label"}),
        ("context,hypothesis,label", {"hypothesis": "hypothesis", "premise": "context", "label": "label"}),
        ("Sentence_A,Sentence_B,pair_ID", {"hypothesis": "Sentence_B", "premise": "Sentence_A", "id": "pair_ID"}),
        ("text,context,topic", {"hypothesis": "text"}),
        ("sentence2,label,gold_label", {"hypothesis": "sentence2", "label": "gold_label"}),
    ],
)
def test_usual_names_need_no_flags(read, header, expected):
    assert read("a.csv", f"{header}\nOne.,Two.,e\n").columns == expected


def test_the_columns_of_nligens_own_rows_come_before_those_that_travelled_along(read):
    (record,) = read("a.csv", "premise,hypothesis,label,origin,gold_label,Hypothesis\nA.,B.,neutral,generated,e,C.\n")
    assert (record.hypothesis, record.label, record.extra["gold_label"]) == ("B.", "neutral", "e")


@pytest.mark.parametrize("header", ["foo,bar", "claim,text", "hypothesis,hypothesis"])
def test_no_or_two_candidates_list_the_columns_and_name_the_flag(read, header):
    text = f"{header}\nOne dog.,Two dogs.\n"
    with pytest.raises(InputError, match=f"--column .*'{header.split(',')[0]}', '{header.split(',')[1]}"):
        read("a.csv", text)
    assert [record.hypothesis for record in read("a.csv", text, column="2")] == ["Two dogs."]


def test_a_column_is_named_in_any_case_and_is_not_also_the_premise(read):
    (record,) = read("a.csv", "Premise,Hypothesis\nOne.,Two.\n", column="premise")
    assert (record.hypothesis, record.premise, record.extra) == ("One.", None, {"Hypothesis": "Two."})


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"pairs": True}, "--premise-column"),
        ({"labels": True}, "--label-column"),
        ({"column": "txet"}, "no column 'txet'"),
        ({"column": "3"}, "no column '3'"),
        ({"column": "text", "premise_column": "2"}, "given twice"),
    ],
)
def test_a_missing_column_names_its_flag(read, asked, message):
    with pytest.raises(InputError, match=message):
        read("a.csv", "id,text\n1,One.\n", **asked)


def test_rows_with_no_label_are_hypotheses_but_never_the_last_class(read):
    text = labelled([-1, "-1", "-", "", None, 2])
    source = read("a.jsonl", text, label_map="snli")
    assert (labels(source), source.unlabelled) == ([None] * 5 + ["contradiction"], 5)
    source = read("a.jsonl", text, label_map="snli", labels=True)
    assert (labels(source), source.skipped.lines) == (["contradiction"], {"unlabelled": [1, 2, 3, 4, 5]})


def test_aliases(read):
    spellings = {
        "entailment": ["E", " Entails ", "SUPPORTS"],
        "neutral": ["NEUTRAL", "n", "NOT ENOUGH INFO"],
        "contradiction": ["Contradictory", "c", "REFUTES"],
        "not_entailment": ["not_entailment", "non-entailment", "Not Entailment"],
    }
    source = read("a.jsonl", labelled(value for values in spellings.values() for value in values), labels=True)
    assert labels(source) == [label for label in spellings for _ in range(3)]


@pytest.mark.parametrize(
    ("label_map", "expected"),
    [
        ("snli", ["entailment", "neutral", "contradiction"]),
        ("c,e,n", ["contradiction", "entailment", "neutral"]),
        ("1=entailment, 0=not_entailment, 2=-", ["not_entailment", "entailment", None]),
    ],
)
def test_label_maps(read, label_map, expected):
    assert labels(read("a.jsonl", labelled([0, "1.0", 2.0]), label_map=label_map)) == expected


@pytest.mark.parametrize("label_map", ["", "mnl", "0=entailmnt", "0=e,n", "0=e,0=n", "0="])
def test_a_bad_label_map_is_refused(read, label_map):
    with pytest.raises(InputError, match="--label-map"):
        read("a.jsonl", labelled([0]), label_map=label_map)


@pytest.mark.parametrize("asked", [{"labels": True}, {"label_column": "label"}])
def test_bare_integers_are_never_guessed(read, asked):
    with pytest.raises(InputError, match=r"Line 2 .*--label-map snli"):
        read("a.jsonl", labelled([-1, 0, 1]), **asked)


@pytest.mark.parametrize("values", [[0, 1], ["y", "n"], ["positive", "neutral"], [True, False]])
def test_labels_of_another_kind_stay_the_users_own_column(read, caplog, values):
    source = read("a.jsonl", labelled(values))
    assert [(record.label, record.extra) for record in source] == [(None, {"label": value}) for value in values]
    assert not source.has_labels
    assert source.label_problem in caplog.text


def test_one_slip_among_many_labels_costs_one_row(read):
    text = labelled(["neutral"] * 150 + ["nuetral"])
    source = read("a.jsonl", text, labels=True)
    assert (len(source), source.skipped.lines) == (150, {"unknown_label": [151]})
    assert labels(read("a.jsonl", text))[-2:] == ["neutral", None]


def test_a_slip_among_few_labels_is_an_error_that_names_the_nearest(read):
    with pytest.raises(InputError, match=r"Line 2 .*'Nuetral'.*If it means neutral, correct it"):
        read("a.jsonl", labelled(["entailment", "Nuetral"]), labels=True)


def test_a_whole_unknown_class_is_an_error(read):
    with pytest.raises(InputError, match="'conflict', which is not an NLI label"):
        read("a.jsonl", labelled(["neutral", "entailment", "conflict"] * 50), labels=True)


@pytest.mark.parametrize("column", [None, "premise", "1"])
def test_the_sentences_of_a_file_are_all_found_whichever_column_is_chosen(read, caplog, column):
    source = read("a.csv", "id,premise,hypothesis,evidence,genre,label\n7,One.,Two.,Three.,news,0\n", column=column)
    assert set(source.sentences()) - {"7"} == {"One.", "Two.", "Three."}
    assert caplog.text == ""
