import pytest

import nligen
from nligen.evaluation.pages import changed_words
from nligen.evaluation.report import SHOWN_ROWS, write_dataset_report

MARKUP = '</td></table><script>alert(1)</script><img src="gone.png" onerror="alert(2)"> {{ 7 * 7 }} [bold] &amp;'


def cells(page, selector):
    return [row.locator("th, td").all_text_contents() for row in page.locator(selector).all()]


@pytest.mark.parametrize(
    ("text", "other", "marked"),
    [
        ("The lift is not working.", "the lift is working", ["not"]),
        ("Two tall men sit, in 東京.", "Two women sit", ["tall men", "in 東京"]),
        ("A dog runs.", "A big dog runs.", []),
        ("", "A dog runs.", []),
    ],
)
def test_changed_words_are_marked_and_the_text_is_whole(text, other, marked):
    pieces = changed_words(text, other)
    assert [piece for piece, changed in pieces if changed] == marked
    assert "".join(piece for piece, _ in pieces) == text


def test_the_page_shows_the_run_and_can_be_searched(noise, save_dataset, open_page):
    made = {"origin": "generated", "generator": "toy@1", "judge": "fair@2"}
    lift = {"premise": "The lift is not working.", "hypothesis": "The lift is working.", "label": "contradiction"}
    kept = [*noise(9, origin="original"), {**lift, **made, "p_contradiction": 0.97}]
    rejected = noise(400, reason="off_topic", **made) + noise(
        2, reason="low_prob", p_entailment=0.4, p_neutral=0.6, **made
    )
    folder = save_dataset(kept, rejected)
    warnings = write_dataset_report(folder)

    page = open_page(folder / "report.html")
    assert "Generator: toy@1. Judge: fair@2." in page.inner_text("body")
    assert page.locator("#warnings li").all_text_contents() == warnings != []
    assert [row[1] for row in cells(page, "#funnel tr")] == ["403", "3", "2", "1"]
    assert [row[:2] for row in cells(page, "#reasons tr")] == [["off_topic", "400"], ["low_prob", "2"]]
    bars = page.get_by_label("contradiction: 1 kept").locator("div").all()
    assert [bar.bounding_box()["height"] > 0 for bar in bars] == [False] * 19 + [True]

    page.fill("#kept input", "LIFT contradiction")
    assert cells(page, "#kept tbody tr:visible") == [[*lift.values(), "0.97", "generated"]]
    assert page.locator("#kept tbody tr:visible mark").all_text_contents() == ["not"]
    assert page.inner_text("#kept output") == "1 of 10 shown"
    page.fill("#rejected input", "low_prob")  # a rare reason is in the sample too
    assert page.inner_text("#rejected output") == f"2 of {SHOWN_ROWS} shown"


def test_users_text_stays_text(noise, save, tmp_path, open_page):
    rows = [{"premise": MARKUP, "hypothesis": "Red \x1b[31m and \u202e turned.", "label": "neutral"}]
    nligen.audit(save("<b>rows", rows), report=tmp_path / "page.html", exclude=save("<img src=x>", rows))
    page = open_page(tmp_path / "page.html")
    assert cells(page, "#kept tbody tr")[0][:2] == [MARKUP, r"Red \x1b[31m and \u202e turned."]
    assert page.inner_text("h1") == "<b>rows.jsonl"
    assert "<img src=x>" in page.inner_text("#warnings")
    assert (page.locator("img, b").count(), page.locator("script").count()) == (0, 1)


def test_the_page_does_not_grow_with_the_rows_or_their_length(noise, save_dataset):
    def size(count, name):
        kept = noise(count, origin="generated", label="neutral")
        rejected = noise(count, origin="generated", reason="too_long", premise="long " * (count // 2))
        folder = save_dataset(kept, rejected, name)
        write_dataset_report(folder)
        return (folder / "report.html").stat().st_size

    assert size(2000, "large") < 1.05 * size(200, "small") < 300_000


def test_a_run_that_kept_nothing_has_a_page_with_the_same_bytes_each_time(noise, save_dataset):
    folder = save_dataset([], noise(2, origin="generated", reason="empty", premise=""))
    pages = []
    for _ in range(2):
        write_dataset_report(folder, name="Nothing")
        pages.append((folder / "report.html").read_text(encoding="utf-8"))
    assert pages[0] == pages[1]
    assert "<th>empty</th>" in pages[0]
