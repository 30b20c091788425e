import json
import os
import random
import shutil

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from nligen.labels import LABELS

WORDS = [consonant + vowel + ending for consonant in "bdfgklmprv" for vowel in "aiu" for ending in ("bo", "ke", "zi")]


@pytest.fixture
def noise():
    """Rows of made-up words that say nothing about their labels, which come in turn."""

    def make(count, seed=0, **columns):
        draw = random.Random(seed)
        return [
            {
                "premise": " ".join(draw.sample(WORDS, 7)),
                "hypothesis": " ".join(draw.sample(WORDS, 5)),
                "label": LABELS[index % 3],
                **columns,
            }
            for index in range(count)
        ]

    return make


@pytest.fixture
def save(tmp_path):
    def write(name, rows):
        path = tmp_path / f"{name}.jsonl"
        path.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
        return str(path)

    return write


@pytest.fixture
def save_dataset(tmp_path):
    """A dataset folder with these rows, labels stored as class indices."""

    def write(kept, rejected=(), name="dataset"):
        for part, rows in (("data", kept), ("rejected", rejected)):
            (tmp_path / name / part).mkdir(parents=True)
            if rows:
                columns = {key: [row.get(key) for row in rows] for key in {key: None for row in rows for key in row}}
                columns["label"] = [LABELS.index(label) for label in columns["label"]]
                pq.write_table(pa.table(columns), tmp_path / name / part / "part-0.parquet")
        return tmp_path / name

    return write


@pytest.fixture(scope="session")
def browser():
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if program is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("There is no chromium on PATH.")
    from playwright.sync_api import sync_playwright

    flags = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=program, args=[*flags, "--disable-sync"])
        yield launched
        launched.close()


@pytest.fixture
def open_page(browser):
    """Open a local page offline. The test fails if the page logs an error, opens a dialog or asks for another file."""
    context = browser.new_context(offline=True)
    faults = []

    def open_file(path):
        page = context.new_page()
        page.on("request", lambda request: request.url == path.as_uri() or faults.append(request.url))
        page.on("console", lambda message: message.type != "error" or faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.goto(path.as_uri())
        return page

    yield open_file
    context.close()
    assert faults == []
