"""What a reader does with a built site, in Chromium, from its files and with no network."""

import re
import shutil
import zipfile
from contextlib import contextmanager

import pandas as pd
import pytest
from playwright.sync_api import expect, sync_playwright

from replication import predict_nlc
from replication.config import paths
from replication.course import Activation, Architecture

SCREENS = {
    "desktop": {"viewport": {"width": 1280, "height": 900}},
    "phone": {"viewport": {"width": 380, "height": 800}, "has_touch": True, "is_mobile": True},
}
expect.set_options(timeout=30_000)  # the other tests keep every core busy


@contextmanager
def browsing(screen):
    """A page, on which a script's error or a failed request is a failure."""
    with sync_playwright() as playwright:
        # With no chromium on the PATH, Playwright takes its own, which `make browser` installs.
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page, faults = browser.new_page(offline=True, **SCREENS[screen]), []
        page.on("pageerror", faults.append)
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        try:
            yield page
        finally:  # a fault is also the likeliest cause of another failure
            assert not faults, faults


def move_a_slider(page, site):
    page.goto((site / "notebooks/01_nlc_definition.html").as_uri())
    widget = page.locator(".frames").first
    picture, slider, label = (widget.locator(each) for each in ("img", "input", "output"))

    def shown():
        source = picture.evaluate("image => image.decode().then(() => image.getAttribute('src'))")
        return label.text_content(), (site / "notebooks" / source).read_bytes()

    first, seen = shown(), []
    for key in ["Home", *["ArrowRight"] * int(slider.get_attribute("max"))]:
        slider.press(key)
        seen.append(shown())
    assert first in seen
    labels, frames = zip(*seen, strict=True)
    assert len(set(labels)) == len(set(frames)) == len(seen) > 1


def download_the_lesson(page):
    """It is the lesson of the students' zip, with the cell that installs from that zip."""
    files = []
    for link in ("its notebook", "the course's zip"):
        with page.expect_download() as started:
            page.get_by_role("link", name=link).click()
        files.append(started.value)
    lesson, course = files
    packed = zipfile.Path(course.path(), "nonlinearity-course/notebooks/")
    assert lesson.path().read_bytes() == (packed / lesson.suggested_filename).read_bytes()
    assert course.suggested_filename in lesson.path().read_text(encoding="utf-8")


def point_at_a_network(page, screen):
    """The filters leave a few networks, and the rightmost point must name the right one."""
    chart = page.locator(".explorer")
    chosen = {"data set": "CIFAR-10", "activation": "ReLU", "normalisation": "batch"}
    for name, label in (chosen | {"skips": "without"}).items():
        chart.locator(f"[name='{name}']").select_option(label=label)
    rows = recorded().query("activation == 'ReLU' and normalisation == 'batch'")
    rows = rows.query("data == 'CIFAR-10' and skip_strength == 0")
    expect(chart.locator("p").first).to_contain_text(f"pick {len(rows)} of")
    points = chart.locator(".scatterlayer .trace:not(:first-child) .point")
    expect(points).to_have_count(len(rows))

    at_once = "chart => chart.scrollIntoView({behavior: 'instant', block: 'center'})"
    chart.locator(".chart").evaluate(at_once)
    box = max((each.bounding_box() for each in points.all()), key=lambda box: box["x"])
    point = page.touchscreen.tap if screen == "phone" else page.mouse.move
    point(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    row, label = rows.loc[rows.nlc.idxmax()], chart.locator(".hovertext")
    expect(label).to_contain_text(f"ReLU, depth {row.depth}normalisation: batchskips: none")
    expect(label).to_contain_text(f"error: {row.train_error:.1%}test error: {row.test_error:.1%}")
    assert box in [each.bounding_box() for each in points.all()], "the axes have moved"


def build_a_network(page):
    playground = page.locator(".playground")
    chosen = {"activation": "tanh", "normalisation": "layer", "skips": "strength 0.5"}
    for name, label in (chosen | {"data set": "waveform-noise"}).items():
        playground.locator(f"[name='{name}']").select_option(label=label)
    playground.locator("input").press("End")
    expect(playground.locator("output")).to_have_text("49")

    expected = predict_nlc(Architecture(49, Activation("tanh"), "layer", skip_strength=0.5))
    shown = re.findall(r"\d+\.\d+", playground.locator("strong").text_content())
    assert list(map(float, shown)) == pytest.approx(expected, rel=0.005)
    name, *_, error = playground.locator("tbody tr").first.locator("td").all_text_contents()
    rows = recorded().query("data == 'waveform-noise' and activation == 'tanh'")
    assert (name.split(",")[1], error) in {
        (f" depth {row.depth}", f"{row.test_error:.1%}")
        for row in rows.query("normalisation == 'layer' and depth > 30").itertuples()
    }


def follow_a_verdict(page):
    """No column of the verdicts is hidden, and a row's link leads to its exhibit."""
    width = page.viewport_size["width"]
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    row = page.locator("#what-holds tbody tr").first
    for box in (cell.bounding_box() for cell in row.locator("td:visible").all()):
        assert box["x"] + box["width"] <= width
    expect(row.locator("td").nth(1)).to_be_visible()
    row.locator("a").click()
    page.wait_for_url("**/gallery.html#*")
    exhibit = page.locator("#exhibit-nlc-fig2")
    for link in ("CSV", "4. Does the NLC"):
        expect(exhibit.get_by_role("link", name=link)).to_be_in_viewport()
    expect(exhibit.locator("table")).to_contain_text("The NLC before training predicts test error")


def recorded():
    return pd.read_csv(paths.GALLERY / "nlc_fig2.csv")
