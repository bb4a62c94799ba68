"""The site's parts. test_notebooks.py builds the whole, and opens it in a browser."""

import re

import nbformat
import pandas as pd
import pytest

from replication.config import paths
from replication.course import Activation, Architecture
from replication.publishing.notebooks import exhibits_by_notebook
from website.explorer import number
from website.lessons import with_values
from website.playground import most_like

SYLLABUS = (paths.ROOT / "docs/syllabus.md").read_text(encoding="utf-8")


def test_the_syllabus_has_the_lessons_own_titles_minutes_and_sections():
    prose = {}
    for path in exhibits_by_notebook():
        cells = nbformat.read(path, 4).cells
        title, minutes = re.search(r"(?s)# ([^\n]+).*Allow (.+?)[.,]", cells[0].source).groups()
        minutes = 60 if "an hour" in minutes else int(minutes.split()[0])
        link = re.escape(f"| [{title}](../notebooks/{path.name}) |")
        assert re.search(rf"(?m)^{link}.*\| {minutes} \|$", SYLLABUS), title
        prose[title.split(".")[0]] = "\n".join(cell.source for cell in cells).splitlines()

    plans = re.findall(r"(?m)^(?:\| (First|Second) )?\| (\d+) \| (\d+) \| (.+) \|$", SYLLABUS)
    plans = pd.DataFrame(plans, columns=["lecture", "minutes", "lesson", "sections"])
    assert plans.minutes.astype(int).groupby(plans.lecture).sum().tolist() == [90, 90, 90]
    for row in plans.itertuples():
        for section in re.findall(r'"(.+?)"', row.sections):
            assert f"## {section}" in prose[row.lesson]


def test_a_page_shows_the_settings_with_which_it_ran_but_no_path():
    cell = 'depth = None  # or 3\nprofile = "quick"  # or paper\nout = None\nseed = 0\nwidth = 2'
    ran = {"depth": "7", "profile": "standard", "out": "/home/me", "seed": 4}
    expected = 'depth = "7"  # or 3\nprofile = "standard"  # or paper\nout = None\nseed = 4\n'
    assert with_values(cell, ran) == f"{expected}width = 2"


def test_the_most_alike_share_the_activation_and_then_as_much_else_as_they_can():
    rows = {
        "another activation": ("tanh", "batch", 0, 11),
        "skips and another normalisation": ("ReLU", "layer", 1, 49),
        "another normalisation": ("ReLU", "layer", 0, 11),
        "a little deeper": ("ReLU", "batch", 0, 13),
        "the same": ("ReLU", "batch", 0, 11),
    }
    columns = ["activation", "normalisation", "skip_strength", "depth"]
    networks = pd.DataFrame(rows.values(), rows, columns)
    assert most_like(Architecture(11, Activation("ReLU"), "batch"), networks) == list(rows)[:0:-1]


@pytest.mark.parametrize(
    ("value", "text"),
    [(1, "1.00"), (50.79, "50.8"), (99.97, "100"), (9860.8, "9,860"), (1.68e17, "1.7 × 10¹⁷")],
)
def test_a_number_is_rounded_for_reading(value, text):
    assert number(value) == text
