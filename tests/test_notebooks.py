"""Every notebook at the smoke profile, and what a user sees when one goes wrong."""

import json
import os
import re
import subprocess
import sys
from urllib.parse import unquote

import nbformat
import pandas as pd
import papermill
import pytest

from replication.errors import BadInput, ReplicationError
from replication.runtime import files
from replication.runtime.notebooks import (
    PARAMETERS,
    exhibits_by_notebook,
    notebooks_for,
    run_notebook,
    start_run,
)

TABLES = {"nlc_table1": "csv md tex", "nlc_table2": "csv md tex png pdf", "claims": "csv md"}


def figures(folder, *exhibits):
    """Run the command on a machine whose `python3` kernelspec leads nowhere."""
    (kernel := folder / "jupyter" / "kernels" / "python3").mkdir(parents=True, exist_ok=True)
    (kernel / "kernel.json").write_text(json.dumps({"argv": ["false"], "display_name": "broken"}))
    environment = os.environ | {"JUPYTER_PATH": str(folder / "jupyter"), "HF_HUB_OFFLINE": "1"}
    environment.pop("REPLICATION_DATA", None)
    options = [
        "--profile",
        "smoke",
        "--store",
        folder / "store",
        "--out",
        folder / "out dir",
        "--jobs",
        "1",
    ]
    command = [sys.executable, "-m", "replication", "figures", *exhibits, *options]
    return subprocess.run(command, env=environment, cwd=folder, capture_output=True, text=True)


@pytest.fixture(scope="module")
def smoke(tmp_path_factory):
    finished = figures(folder := tmp_path_factory.mktemp("smoke"))
    assert finished.returncode == 0, finished.stderr
    return folder, finished


def test_every_exhibit_is_written(smoke):
    expected = {
        f"{name}.{suffix}"
        for names in exhibits_by_notebook().values()
        for name in names
        for suffix in TABLES.get(name, "csv png pdf").split()
    }
    assert {path.name for path in (smoke[0] / "out dir").glob("*.*")} == expected


def test_progress_and_stand_ins_reach_the_terminal_the_footer_and_the_scorecard(smoke):
    out, finished = smoke[0] / "out dir", smoke[1]
    assert "training: 100%" in finished.stderr
    assert "STAND-IN: using photo patches" in finished.stderr
    assert "STAND-IN" in (out / "nlc_table1.md").read_text(encoding="utf-8")
    assert (out / "nlc_table2.tex").read_bytes().isascii()

    claims = pd.read_csv(out / "claims.csv", index_col="id")
    assert claims.verdict["nlc_fig2_cifar10"] == claims.verdict["nlc_dilution"] == "not run"
    assert claims.verdict["affinity_signatures_deep"] == "not run"
    assert claims.verdict["affinity_polynomials_3"] == "replicated"
    assert claims.verdict["nlc_table2_nlc_tau_relu"] == "replicated"
    assert f"{len(claims)} claims: " in finished.stdout


def test_redrawing_one_exhibit_retrains_nothing(smoke):
    def written():
        return {path: path.stat().st_mtime_ns for path in smoke[0].glob("store/*/*")}

    before, picture = written(), smoke[0] / "out dir" / "nlc_fig2.png"
    picture.unlink()
    finished = figures(smoke[0], "nlc_fig2")
    assert "[1/1" in finished.stdout
    assert picture.exists()
    assert written() == before


@pytest.mark.parametrize("path", exhibits_by_notebook(), ids=lambda path: path.stem)
def test_committed_without_outputs_and_with_one_parameters_cell(path):
    cells = [cell for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"]
    assert not any(cell.outputs or cell.execution_count for cell in cells)
    assert sum("parameters" in cell.metadata.get("tags", []) for cell in cells) == 1
    assert tuple(papermill.inspect_notebook(path)) == PARAMETERS


@pytest.mark.parametrize("path", exhibits_by_notebook(), ids=lambda path: path.stem)
def test_each_lesson_has_three_folded_solutions_that_ran(smoke, path):
    cells = nbformat.read(smoke[0] / "out dir" / "notebooks" / path.name, 4).cells
    solutions = [cell for cell in cells if "solution" in cell.metadata.get("tags", [])]
    assert len(solutions) >= 3
    for cell in solutions:
        assert cell.execution_count
        assert cell.metadata.jupyter.source_hidden
        assert "assert " in cell.source
    shown = {
        kind for cell in cells for each in cell.get("outputs", []) for kind in each.get("data", ())
    }
    assert "image/png" in shown
    assert not any("widget" in kind for kind in shown)


def test_the_site_is_whole_and_needs_no_network(smoke):
    site = smoke[0] / "site"
    command = [sys.executable, "-m", "website", smoke[0] / "out dir", site]
    finished = subprocess.run(command, cwd=files.ROOT, capture_output=True, text=True)
    assert finished.returncode == 0, finished.stderr

    for page in site.rglob("*.html"):
        text = page.read_text(encoding="utf-8")
        assert str(smoke[0]) not in text
        for tag, target in re.findall(r'<(\w+)[^>]*? (?:src|href)="([^"#?]+)', text):
            if "//" in target:
                assert tag == "a", f"{page} loads {target}"
            else:
                assert (page.parent / unquote(target)).exists(), f"{page} lacks {target}"
    assert "{width" not in (site / "gallery.html").read_text(encoding="utf-8")
    for lesson in exhibits_by_notebook():
        assert "<math" in (site / "notebooks" / f"{lesson.stem}.html").read_text(encoding="utf-8")
        assert f"notebooks/{lesson.name}" in (files.ROOT / "docs/syllabus.md").read_text("utf-8")


def test_a_failing_cell_fails_the_run_with_its_cause(tmp_path):
    cells = [nbformat.v4.new_code_cell("raise KeyError('the cause')")]
    notebook = nbformat.v4.new_notebook(cells=cells, metadata={"language_info": {"name": "python"}})
    nbformat.write(notebook, tmp_path / "bad.ipynb")
    with pytest.raises(ReplicationError, match=r"bad\.ipynb failed.*KeyError: 'the cause'"):
        run_notebook(tmp_path / "bad.ipynb", {}, tmp_path / "executed.ipynb")


def test_unknown_names_list_the_valid_ones():
    injected = papermill.translators.PythonTranslator.codify({"profil": "smoke"})
    with pytest.raises(BadInput, match="'profil'; choose from: profile, data"):
        start_run({"In": ["", injected]})
    with pytest.raises(BadInput, match="nlc_table1, "):
        notebooks_for(["nlc_fig99"])


def make(*arguments, **variables):
    inherited = ("VIRTUAL_ENV", "CONDA_PREFIX", "CONDA_DEFAULT_ENV", "MAKEFLAGS", "MFLAGS")
    environment = {k: v for k, v in os.environ.items() if k not in inherited} | variables
    command = ["make", "--dry-run", "--no-print-directory", *arguments]
    return subprocess.run(command, cwd=files.ROOT, env=environment, capture_output=True, text=True)


def test_make_passes_its_variables_on_and_refuses_others():
    printed = " ".join(
        make("nlc_fig2", "DATA=my data", "FRESH=1", "TF32=0", JOBS="9").stdout.split()
    )
    assert printed.endswith("figures --data 'my data' --fresh nlc_fig2")
    assert "unknown variable PROFIL; choose from: PROFILE" in make("figures", "PROFIL=x").stderr


def test_make_uses_an_active_environment():
    assert f'"{files.ROOT}/.venv/bin/python" -m pytest' in make("test").stdout
    assert '"/envs/a/bin/python" -m pytest' in make("test", CONDA_PREFIX="/envs/a").stdout
    assert '"/envs/b/bin/python" -m pytest' in make("test", VIRTUAL_ENV="/envs/b").stdout
