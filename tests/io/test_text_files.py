"""Text, CSV and TSV as people and corpora save them."""

import csv
import gzip
import hashlib
import io

import pytest

from nligen import InputError
from nligen.io.source import ReadOptions, open_source

HEADER = "premise\thypothesis\tlabel\n"


def sentences(source):
    return [record.hypothesis for record in source]


def triples(source):
    return [(record.premise, record.hypothesis, record.label) for record in source]


@pytest.mark.parametrize(
    "rows",
    [
        [('"Wait, the guard said.', "A guard spoke."), ('The pipe is 3" wide.', "There is a pipe.")],
        [('"Wait, the guard said.', "A guard spoke."), ('The pipe is 3"', "There is a pipe.")],
        [('"Wait, the guard said.', 'He said so."'), ("A dog runs.", "A dog moves.")],
        [('"We will win."', "They hope to win."), ("A dog runs.", "A dog moves.")],
        [('"No," he said.', '"No."'), ('"Never."', 'She said "never".')],
    ],
)
@pytest.mark.parametrize("header", [HEADER, ""])
def test_bare_quotes_in_a_tsv_belong_to_the_sentences(read, rows, header):
    text = header + "".join(f"{premise}\t{hypothesis}\tentailment\n" for premise, hypothesis in rows)
    source = read("a.tsv", text, premise_column="1", column="2", label_column="3")
    assert triples(source) == [(*row, "entailment") for row in rows]


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
@pytest.mark.parametrize("premise", ['"Wait, the guard said.', 'It is 3" wide.', "Two\nlines.", "A\ttab.", "Plain."])
def test_a_tsv_that_a_program_quoted_is_unquoted(read, quoting, premise):
    stream = io.StringIO()
    rows = [(premise, "One.", "neutral"), ("Dogs bark.", "Two.", "entailment")]
    csv.writer(stream, delimiter="\t", quoting=quoting).writerows([HEADER.split(), *rows])
    assert triples(read("a.tsv", stream.getvalue())) == rows


def test_excel_quotes_cells_with_commas_in_a_tsv(read):
    assert sentences(read("a.txt", 'id\tclaim\r\n1\t"Yes, it is."\r\n2\tNo.\r\n')) == ["Yes, it is.", "No."]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"])
def test_every_usual_encoding_gives_the_same_row(read, encoding):
    (record,) = read("a.csv", "Claim;ID\r\nThe fee is 2,50 €.;007\r\n".encode(encoding))
    assert (record.row, record.hypothesis, record.id) == (2, "The fee is 2,50 €.", "007")


@pytest.mark.parametrize(
    ("encoding", "text"),
    [("cp1251", "Собака спит."), ("shift-jis", "The office is in 東京都港区."), ("mac-roman", "The café isn’t open.")],
)
def test_other_encodings_are_asked_for_not_guessed(read, encoding, text):
    with pytest.raises(InputError, match="--encoding"):
        read("a.txt", text.encode(encoding))
    assert sentences(read("a.txt", text.encode(encoding), encoding=encoding)) == [text]


def test_the_encoding_is_judged_on_the_whole_file(read):
    text = ("Plain " * 200 + "\n") * 1000 + "The café is open.\n"
    assert sentences(read("a.txt", text.encode("cp1252")))[-1] == "The café is open."


def test_a_damaged_row_of_utf8_is_set_aside(read):
    source = read("a.txt", "Café é.\n".encode() + b"Bad \xff byte.\nFine.\n")
    assert sentences(source) == ["Café é.", "Fine."]
    assert source.skipped.lines == {"bad_encoding": [2]}


@pytest.mark.parametrize("encoding", ["klingon", "base64", "ascii"])
def test_a_wrong_encoding_names_the_flag(read, encoding):
    with pytest.raises(InputError, match="--encoding"):
        read("a.txt", "Café.", encoding=encoding)


def test_words_for_missing_values_are_text(read, caplog):
    cells = ["null", "None", "N/A", "nan", "1e3"]
    source = read("a.csv", "id,text,note\n" + "".join(f"1,{cell},{cell}\n" for cell in cells) + "2,,x\n3, ,x\n")
    assert [(record.hypothesis, record.extra["note"]) for record in source] == [(cell, cell) for cell in cells]
    assert (source.skipped.counts, source.skipped.lines) == ({"empty": 2}, {"empty": [7, 8]})
    assert "2 empty (lines 7, 8)" in caplog.text


@pytest.mark.parametrize(
    "text",
    [
        "Claims for review\n\nid,hypothesis,gold_label\n1,One.,e\n2,Two.,c\n",
        "Claims,,\nExported by,Ann,\n,,\n ID , Hypothesis , Gold Label \n1,One.,e\n,,\n\n2,Two.,c",
        "sep=;\r\nID;HYPOTHESIS;GOLD-LABEL;;\r\n1;One.;e;;\r\n2;Two.;c;;\r\n",
        'id, hypothesis, label\r1, "One.", e\r2, Two., c\r',
        ",id,hypothesis,label\n,1,One.,e\n,2,Two.,c\n",
        "id|hypothesis|label\n1|One.|e\n2|Two.|c\n",
        "id\thypothesis\tlabel\n1\tOne.\te\n\ufeffid\thypothesis\tlabel\n2\tTwo.\tc\n",
        "id,hypothesis,label\n1,One.,e\nID, Hypothesis, Label\n2,Two.,c\n",
        "```csv\nid,hypothesis,label\n1,One.,e\n2,Two.,c\n```\n",
        "| id | hypothesis | label |\n|---|:---|---:|\n| 1 | One. | e |\n| 2 | Two. | c |\n",
        "id,hypothesis,label\n1,One.,Entailment.\n2,Two.,contradiction.\n",
    ],
)
def test_an_untidy_table_reads_as_the_clean_one(read, text):
    records = [(record.id, record.hypothesis, record.label, record.extra) for record in read("a.csv", text)]
    assert records == [("1", "One.", "entailment", {}), ("2", "Two.", "contradiction", {})]


@pytest.mark.parametrize(
    "lines",
    [
        ["Yes, it is.", "No, it is not.", "Well, maybe."],
        ["One; two.", "Three; four."],
        ['"Wait," he said.', '"Quoted whole."', '"Never closed.'],
        ["Claim, then prove it.", "Text, not columns."],
        ["Text.", "More text."],
        ["It rains.", "text", "id,hypothesis"],
        ["<html> opens a page.", "<p> opens a paragraph."],
        ["[bold] is a tag.", "{x} is a field."],
        ["A stray\ttab.", "None here.", "Nor here."],
        ["The lift works.\u2028The stairs are shut.", "Form\x0cfeed and next\x85line."],
    ],
)
def test_a_text_file_is_one_hypothesis_a_line(read, pipe_in, lines):
    text = "\n".join(lines) + "\n"
    assert sentences(read("a.txt", text)) == lines
    pipe_in(text.encode())
    assert sentences(open_source("-")) == lines


@pytest.mark.parametrize(
    "text",
    [
        "Claims for review\n\nhypothesis\nOne, two.\nThree.\n",
        "Claims\nMarch 2024\nHypothesis:\nOne, two.\nThree.\n",
        'Claims for review\n\nid,hypothesis\n1,"One, two."\n2,Three.\n',
        "```text\nOne, two.\nThree.\n```\n",
        "One, two.\n\u200b\nThree.\r\n\x1a",
    ],
)
def test_what_surrounds_the_sentences_of_a_text_file_is_no_hypothesis(read, text):
    assert sentences(read("a.txt", text)) == ["One, two.", "Three."]


@pytest.mark.parametrize(
    ("text", "column"), [("0\nOne.\nTwo.\n", None), (",0\n0,One.\n1,Two.\n", "2"), ("0,1\nOne.,a\nTwo.,b\n", "1")]
)
def test_the_numbers_that_pandas_writes_for_unnamed_columns_are_no_row(read, text, column):
    assert sentences(read("a.csv", text, column=column)) == ["One.", "Two."]


@pytest.mark.parametrize("separator", ",;")
def test_a_table_packed_into_one_column_is_refused(read, workbook, separator):
    rows = [[separator.join(cells)] for cells in (("id", "hypothesis"), ("1", "One."), ("2", "Two."))]
    for name, content in {"a.xlsx": workbook(Sheet1=rows), "a.csv": "".join(f'"{row[0]}"\n' for row in rows)}.items():
        with pytest.raises(InputError, match=f"Line 1 .* in one cell.*'{separator}'"):
            read(name, content)


@pytest.mark.parametrize("header", ["hypothesis\n", "Finding\n", ""])
def test_a_csv_of_one_column_keeps_its_commas(read, header):
    text = header + 'It rains, they say.\n"It snows, too."\nIt is cold.\n"Stop," he said.\nIt is late.\n'
    assert sentences(read("a.csv", text)) == [
        *("It rains, they say.", "It snows, too.", "It is cold.", '"Stop," he said.', "It is late.")
    ]


def test_a_bad_csv_row_costs_only_itself(read):
    source = read("a.csv", 'id,text\n1,"Never closed.\n2,"Two\nlines."\n3,Shifted, by a comma.\n4,Fine.\n')
    assert [(record.row, record.hypothesis) for record in source] == [(3, "Two\nlines."), (6, "Fine.")]
    assert source.skipped.lines == {"malformed": [2, 5]}


def test_the_layout_of_msrp(read):
    text = "\ufeffQuality\t#1 ID\t#2 ID\t#1 String\t#2 String\r\n"
    text += '1\t7\t8\t"Go," he said.\t"Go."\r\n0\t9\t10\t"Up.\tDown.\r\n'
    source = read("msr.txt", text, pairs=True)
    assert triples(source) == [('"Go," he said.', '"Go."', None), ('"Up.', "Down.", None)]
    assert [record.extra["Quality"] for record in source] == ["1", "0"]


def test_the_layout_of_sts(read):
    text = 'news\tx\t2012\t0001\t4.5\tA cat sits.\t"A cat rests.\nforum\ty\t2015\t0002\t0.2\tHi, all.\tBye.\turl\turl\n'
    with pytest.raises(InputError, match=r"--column .* 'column_7'"):
        read("sts.csv", text)
    source = read("sts.csv", text, pairs=True, premise_column="6", column="7")
    assert triples(source) == [("A cat sits.", '"A cat rests.', None), ("Hi, all.", "Bye.", None)]
    assert [(record.extra["column_5"], record.extra["column_9"]) for record in source] == [
        ("4.5", None),
        ("0.2", "url"),
    ]


def test_the_gold_label_of_glue_snli_is_the_last_cell(read):
    text = (
        "sentence1\tsentence2\tlabel1\tgold_label\nA.\tB.\tneutral\tneutral\nC.\tD.\tneutral\tneutral\t\tentailment\n"
    )
    assert [record.label for record in read("train.tsv", text, labels=True)] == ["neutral", "entailment"]


def test_the_short_rows_of_snli_text_files(read):
    text = "gold_label\tsentence1_parse\tsentence1\tsentence2\tpairID\tlabel1\tlabel2\nneutral\t( A )\tA.\tB. \t7n\tc\n"
    (record,) = read("snli.txt", text, pairs=True, labels=True)
    assert (record.id, record.premise, record.hypothesis, record.label) == ("7n", "A.", "B.", "neutral")


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("data", [b"id,claim\n1,One.\n2,Two.\n", b'{"text": "One."}\n{"text": "Two."}\n'])
def test_standard_input_can_be_read_twice_at_once(pipe_in, pack, data):
    pipe_in(piped := pack(data))
    source = open_source("-", ReadOptions())
    assert [(a.hypothesis, b.hypothesis) for a, b in zip(source, source, strict=True)] == [("One.",) * 2, ("Two.",) * 2]
    assert source.sha256 == hashlib.sha256(piped).hexdigest()


def test_a_file_that_changes_under_a_job_is_noticed(read):
    source = read("a.txt", "One.\nTwo.\n")
    source.path.write_text("One.\n")
    with pytest.raises(InputError, match="changed while"):
        list(source)
