"""Every notebook at the smoke profile, with its checks, and what rests on that run."""

import contextlib
import io
import json
import re
import subprocess
import sys
from types import SimpleNamespace

import nbformat
import pandas as pd
import pytest

import replication
from replication.cli import main
from replication.config import paths
from replication.course.display import FRAMES
from replication.publishing.notebooks import exhibits_by_notebook
from tests import browser
from tests.built_site import check_site
from tests.families import deep_or_shallow
from tests.lessons import execute, fenced_code, with_checks
from tests.problems import recorded_on_waves

TABLES = dict.fromkeys(("nlc_table1", "nlc_table2"), "csv md tex png pdf")
TABLES |= {"nlc_samples": "csv md tex", "claims": "csv md", "networks": "csv md"}


@pytest.fixture(scope="module")
def smoke(tmp_path_factory):
    """`replication figures`, on a machine whose `python3` kernelspec leads nowhere."""
    folder = tmp_path_factory.mktemp("smoke")
    (kernel := folder / "jupyter" / "kernels" / "python3").mkdir(parents=True)
    (kernel / "kernel.json").write_text(json.dumps({"argv": ["false"], "display_name": "broken"}))
    (folder / "notebooks").mkdir()
    for path in exhibits_by_notebook():
        nbformat.write(with_checks(path), folder / "notebooks" / path.name)

    store, out, printed = folder / "store", folder / "out dir", io.StringIO()
    with (
        pytest.MonkeyPatch.context() as patch,
        contextlib.redirect_stdout(printed),
        contextlib.redirect_stderr(printed),
    ):
        patch.setattr(paths, "NOTEBOOKS", folder / "notebooks")
        patch.setenv("JUPYTER_PATH", str(folder / "jupyter"))
        patch.setenv("HF_HUB_OFFLINE", "1")
        patch.setenv(FRAMES, "4")
        patch.delenv("REPLICATION_DATA", raising=False)
        with pytest.raises(SystemExit) as stopped:
            main(["figures", "--profile=smoke", f"--store={store}", f"--out={out}", "--jobs=1"])
    assert not stopped.value.code, stopped.value.code
    where = {"profile": "smoke", "store": store, "jobs": 1}
    return SimpleNamespace(folder=folder, out=out, printed=printed.getvalue(), where=where)


def test_every_exhibit_is_written(smoke):
    expected = {
        f"{name}.{suffix}"
        for names in exhibits_by_notebook().values()
        for name in names
        for suffix in TABLES.get(name, "csv png pdf").split()
    }
    assert {path.name for path in smoke.out.glob("*.*")} == expected | {"index.html"}


def test_the_log_gives_the_plan_a_line_for_each_notebook_and_the_stand_ins(smoke):
    assert re.search(r"to compute: .*training.*\nThat takes roughly \d", smoke.printed)
    assert "Computing: 100%" in smoke.printed
    assert "\r" not in smoke.printed
    assert len(re.findall(r"^\[\d+/\d+\]", smoke.printed, re.M)) == len(exhibits_by_notebook())
    assert re.search(r"stand-ins.*photo patches", smoke.printed)
    assert smoke.printed.endswith(f"{smoke.out / 'index.html'}\n")


def test_the_paper_is_drawn_before_the_slides_are_computed_and_leads_the_index(smoke):
    figure_2 = (smoke.out / "nlc_fig2.png").stat().st_mtime
    assert all(figure_2 < each.stat().st_mtime for each in smoke.folder.glob("store/signatures/*"))
    page = (smoke.out / "index.html").read_text(encoding="utf-8")
    shown = re.findall(r'href="(\w+)\.csv"', page)
    assert shown[:5] == ["nlc_table1", "nlc_table1_spheres", "nlc_table2", "nlc_fig1", "nlc_fig2"]
    assert sorted(shown) == sorted(path.stem for path in smoke.out.glob("*.csv"))


def test_stand_ins_reach_the_footer_and_the_scorecard(smoke):
    assert "STAND-IN" in (smoke.out / "nlc_table1.md").read_text(encoding="utf-8")
    assert (smoke.out / "nlc_table2.tex").read_bytes().isascii()

    claims = pd.read_csv(smoke.out / "claims.csv", index_col="id")
    assert claims.verdict["nlc_fig2_cifar10"] == claims.verdict["nlc_dilution"] == "not run"
    assert claims.verdict["affinity_signatures_deep"] == "not run"
    assert claims.verdict["affinity_polynomials_3"] == "replicated"
    assert claims.verdict["nlc_table2_nlc_tau_relu"] == "replicated"


@pytest.mark.parametrize("path", exhibits_by_notebook(), ids=lambda path: path.stem)
def test_a_lesson_shows_still_pictures_and_computes_only_what_it_lists(smoke, path):
    cells = nbformat.read(smoke.out / "notebooks" / path.name, 4).cells
    lesson = cells[: next(n for n, cell in enumerate(cells) if "try" in cell.metadata.tags)]
    outputs = [each for cell in lesson for each in cell.get("outputs", [])]
    shown = {kind for each in outputs for kind in each.get("data", ())}
    assert "image/png" in shown
    assert not any("widget" in kind for kind in shown)
    assert not any(" tasks, " in each.get("text", "") for each in outputs)


def test_redrawing_one_exhibit_computes_nothing(smoke, command, tmp_path):
    options = [f"--{name}={value}" for name, value in smoke.where.items()]
    printed = command("figures", "nlc_fig1", f"--out={tmp_path}", *options)
    assert re.search(r"All \d+ results are there.\n\[1/1\]", printed)
    assert (tmp_path / "nlc_fig1.csv").read_bytes() == (smoke.out / "nlc_fig1.csv").read_bytes()


@pytest.mark.parametrize("lesson", ["03", "04", "05", "12", "13"])
def test_three_networks_on_one_data_set_give_figures_and_no_verdicts(smoke, lesson, tmp_path):
    (path,) = paths.NOTEBOOKS.glob(f"{lesson}_*")
    settings = {"datasets": "waveform", "architectures": 3}
    execute(nbformat.read(path, 4), out=tmp_path, **smoke.where, **settings)
    assert {path.stem for path in tmp_path.glob("*.csv")} == set(exhibits_by_notebook()[path])
    if lesson == "13":
        claims = pd.read_csv(tmp_path / "claims.csv", index_col="id")
        assert claims.verdict["nlc_fig2_waveform"] == "not run"
        assert claims.verdict["affinity_polynomials_3"] == "replicated"
        assert "datasets=waveform; architectures=3" in (tmp_path / "claims.md").read_text("utf-8")


@pytest.mark.parametrize("lesson", ["04", "05", "12", "13"])
def test_another_family_with_repeats_gives_the_figures_too(smoke, lesson, tmp_path):
    (path,) = paths.NOTEBOOKS.glob(f"{lesson}_*")
    settings = {"family": deep_or_shallow, "datasets": "waveform", "architectures": 3, "repeats": 2}
    execute(nbformat.read(path, 4), out=tmp_path, **smoke.where, **settings)
    assert {path.stem for path in tmp_path.glob("*.csv")} == set(exhibits_by_notebook()[path])
    if lesson == "04":
        rows = pd.read_csv(tmp_path / "nlc_fig2.csv")
        assert rows.family.tolist() == ["deep_or_shallow"] * 6
    if lesson == "13":
        claim = pd.read_csv(tmp_path / "claims.csv", index_col="id").loc["nlc_fig2_waveform"]
        assert claim.verdict == "not run"
        assert pd.isna(claim.measured)


def test_the_examples_of_running_your_own_experiment(smoke, tmp_path, monkeypatch):
    page = (paths.ROOT / "docs" / "experiments.md").read_text(encoding="utf-8")
    first, *others = fenced_code(page)
    monkeypatch.setattr(paths, "STORE", smoke.where["store"])
    monkeypatch.chdir(tmp_path)
    exec(first.replace('"quick"', '"smoke", jobs=1'), namespace := {"__name__": "__main__"})
    monkeypatch.setattr(replication, "trained_networks", lambda name: recorded_on_waves(name)[:3])
    for example in others:
        exec(example, namespace)
    assert set(namespace["networks"].activation) == {"snake"}
    assert len(namespace["scored"].dropna(subset="sensitivity")) == len(namespace["networks"])
    assert namespace["harms"]
    assert (tmp_path / "my_figure_2.png").is_file()
    assert namespace["on_my_data"].test_error.min() < 0.5


@pytest.fixture(scope="module")
def site(smoke):
    site = smoke.folder / "site"
    command = [sys.executable, "-m", "website", smoke.out, site]
    finished = subprocess.run(command, cwd=paths.ROOT, capture_output=True, text=True)
    assert finished.returncode == 0, finished.stderr
    return site


def test_the_site_is_whole_and_needs_no_network(site, smoke):
    check_site(site, smoke.out)


@pytest.mark.parametrize("screen", browser.SCREENS)
def test_the_site_moves_in_a_browser(site, screen):
    with browser.browsing(screen) as page:
        browser.move_a_slider(page, site)
        browser.download_the_lesson(page)
        page.goto((site / "index.html").as_uri())
        browser.point_at_a_network(page, screen)
        browser.build_a_network(page)
        browser.follow_a_verdict(page)
