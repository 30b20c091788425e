import csv
import json
from pathlib import Path

import pytest
import sacrebleu

import nligen
from nligen.commands.main import run
from nligen.judging.judge import Judge

PAIRS = [
    ("The shop is shut.", "The shop is closed.", "mutual"),
    ("A spaniel is asleep.", "A dog is asleep.", "forward_only"),
    ("A girl eats an apple.", "A girl eats fruit.", "forward_only"),
    ("A man plays music.", "A man plays a red guitar.", "backward_only"),
    ("It is day.", "It is night.", "neither"),
]
FIGURES = ("pairs", "forward", "backward", "mutual", "asymmetry")


def figures(summary):
    return tuple(summary[key] for key in FIGURES)


def read_rows(name):
    return [json.loads(line) for line in Path(name).read_text().splitlines()]


def write_lines(name, lines):
    Path(name).write_text("".join(f"{line}\n" for line in lines))
    return name


@pytest.fixture
def pair_file():
    """In MSRP's layout: a byte-order mark, CRLF and its column names. `verdict` clashes with a score column."""
    lines = ["\ufeffQuality\tverdict\t#1 String\t#2 String"]
    lines += [f"{int(verdict == 'mutual')}\t00{row}\t{one}\t{two}" for row, (one, two, verdict) in enumerate(PAIRS)]
    Path("pairs.txt").write_bytes("\r\n".join(lines).encode())
    return "pairs.txt"


@pytest.fixture
def judged(monkeypatch):
    """The pairs that judges were asked about."""
    asked, score = [], Judge.score
    monkeypatch.setattr(Judge, "score", lambda judge, pairs: asked.extend(pairs) or score(judge, pairs))
    return asked


def test_a_pair_file_gives_rows_and_the_table(mi, pair_file, capsys, judged):
    summary = mi(pair_file, "-o", "out.jsonl")
    assert figures(summary) == (5, 60, 40, 20, 20)
    assert all(low < summary[key] < high for key, (low, high) in summary["intervals"].items())
    rows = read_rows("out.jsonl")
    assert [(row["premise"], row["hypothesis"], row["verdict"]) for row in rows] == PAIRS
    assert (rows[1]["source_row"], rows[1]["input_verdict"]) == (3, "001")
    assert rows[1]["mutual_score"] == rows[1]["reverse_p_entailment"] < rows[1]["p_entailment"]
    assert f"judge:{rows[0]['judge']}|" in summary["signature"]

    judged.clear()
    assert run(["mi", pair_file, "-o", "out.jsonl", "--judge", "minilm", "--by", "quality", "--report", "r.html"]) == 0
    table = [line.split()[:3] for line in capsys.readouterr().out.splitlines()[1:4]]
    assert table == [["0", "4", "50.00"], ["1", "1", "100.00"], ["all", "5", "60.00"]]
    assert "Verdicts by BLEU" in Path("r.html").read_text()
    assert judged == []


def test_filter_reuses_the_scores(mi, pair_file, judged):
    mi(pair_file, "-o", "out.jsonl")
    judged.clear()
    assert run(["filter", "out.jsonl", "--mutual", "--judge", "minilm", "-o", "kept.jsonl"]) == 0
    assert [row["premise"] for row in read_rows("kept.jsonl")] == [PAIRS[0][0]]
    assert judged == []


@pytest.mark.parametrize("column", ["label", "verdict"])
def test_by_takes_the_inputs_name_for_a_column_that_was_renamed(mi, column, caplog):
    lines = [
        json.dumps({"sentence1": one, "sentence2": two, column: int(kind == "mutual")}) for one, two, kind in PAIRS
    ]
    groups = mi(write_lines("pairs.jsonl", lines), "--by", column)["groups"]
    assert {name: group["mutual"] for name, group in groups.items()} == {"0": 0, "1": 100}
    assert "--label-map" not in caplog.text  # mi has no such flag


@pytest.mark.parametrize("output", ["out.tsv", "out.parquet", "out.xlsx"])
def test_systems_are_compared_line_by_line(mi, output):
    references = ["text", "", 'The "shop" is shut.', "It is day, not night.", "A dog is asleep.", "word " * 600]
    wordy = ["text", "ignored", 'The "shop" is closed.', "It is night, not day.", "", "A word."]
    names = [write_lines(*file) for file in [("ref.en", references), ("copy.en", references), ("wordy.en", wordy)]]
    copy, other = mi(*names, "-o", output)["groups"].values()
    assert (copy["pairs"], copy["mutual"], copy["too_long"], copy["p_value"]) == (4, 100, 1, None)
    assert (other["pairs"], other["mutual"], other["p_value"]) == (4, 50, 0.5)  # two lines lost, none won
    del references[1], wordy[1]
    assert copy["corpus_bleu"] == pytest.approx(100)
    assert other["corpus_bleu"] == pytest.approx(sacrebleu.corpus_bleu(wordy, [references]).score, rel=1e-9, abs=0)


def test_an_interrupted_run_goes_on_and_ends_with_the_same_bytes(pair_file, judged):
    def stop_after_two_shards(progress):
        if progress.done > 4:
            raise KeyboardInterrupt

    options = {"judge": "minilm", "device": "cpu", "shard_size": 2}
    whole = nligen.mi(pair_file, "whole.csv", **options)
    with pytest.raises(KeyboardInterrupt):
        nligen.mi(pair_file, "broken.csv", on_progress=stop_after_two_shards, **options)
    judged.clear()
    assert nligen.mi(pair_file, "broken.csv", **options) == whole
    assert [pair[:2] in judged for pair in PAIRS] == [False, False, False, False, True]
    assert Path("broken.csv").read_bytes() == Path("whole.csv").read_bytes()
    with pytest.raises(nligen.InputError, match="--columns was unset"):
        nligen.mi(pair_file, "whole.csv", columns="4,3", **options)


def test_similarity_scores_and_their_report(mi, tiny_bert):
    marked = ("The <script>x</script> is shut.", "The <script>x</script> is not shut.", "")
    with Path("pairs.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("left", "right", "kind"), *PAIRS, marked])
    models = ["--bertscore-model", f"{tiny_bert}:2", "--bleurt-model", tiny_bert]
    summary = mi("pairs.csv", "--columns", "left,right", "--sts", *models, "-o", "out.jsonl", "--report", "r.html")
    rows = read_rows("out.jsonl")
    assert rows[1]["bleu"] == sacrebleu.sentence_bleu(PAIRS[1][1], [PAIRS[1][0]]).score
    page = Path("r.html").read_text()
    for metric in ("bleu", "bertscore", "bleurt"):
        assert summary["similarity"][metric] == pytest.approx(sum(row[metric] for row in rows) / len(rows))
        assert f"{metric}:" in summary["signature"]
        assert f'id="{metric}-high"' in page
    assert page.count('<div title="From') == 300
    assert "&lt;script&gt;x" in page
    assert "<script>x" not in page


def test_with_no_output_nothing_is_left_behind(mi):
    names = [write_lines(name, [pair[side] for pair in PAIRS]) for side, name in enumerate(["a.txt", "b.txt"])]
    assert figures(mi(*names)) == (5, 60, 40, 20, 20)
    assert sorted(path.name for path in Path().iterdir()) == names


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("two.txt three.txt", "two.txt has 2 lines and three.txt has 3"),
        ("two.txt two.txt two.txt", "given twice"),
        ("two.txt two.csv", "plain text"),
        ("two.txt missing.txt", "no file or folder"),
        ("blank.txt two.txt", "no sentences"),
        ("two.txt two.txt --by kind", "no columns"),
        ("two.txt two.txt -o scored.text", "format"),
        ("pair.csv -o pair.csv --overwrite", "would change the input"),
        ("two.txt", "Give a second, line-aligned file, or a table of pairs"),
        ("pairs.txt --columns a", "two names or numbers"),
        ("pairs.txt --columns 3,other", "--columns A,B with two of: 'Quality'"),
        ("pairs.txt --by qualty", "Did you mean 'Quality'"),
        ("pairs.txt --report pairs.txt", ".html"),
        ("pairs.txt --bleurt-model none", "Add --sts"),
        ("pairs.txt --sts --bertscore-model owner/model", "MODEL:LAYER"),
        ("pairs.txt --shard-size 0", "at least 1"),
    ],
)
def test_bad_calls_get_one_line_before_any_judging(pair_file, capsys, judged, arguments, message):
    for name, count in [("two.txt", 2), ("two.csv", 2), ("three.txt", 3)]:
        write_lines(name, ["It rains today."] * count)
    write_lines("pair.csv", ["sentence1,sentence2", "It rains.,It pours."])
    write_lines("blank.txt", ["", " "])
    assert run(["mi", *arguments.split(), "--judge", "minilm"]) == 2
    [line] = capsys.readouterr().err.splitlines()
    assert message in line
    assert judged == []
