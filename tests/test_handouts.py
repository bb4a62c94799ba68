import io
import os
import subprocess
import sys
import zipfile
from types import SimpleNamespace

import nbformat
import pytest

from replication.config import paths
from replication.config.version import VERSION
from replication.errors import BadInput
from replication.publishing.notebooks import exhibits_by_notebook
from tests.lessons import tagged
from website.handouts import ANSWERS, COURSE, write_handouts

NAMES = [path.name for path in exhibits_by_notebook()]


@pytest.fixture(scope="module")
def zips(tmp_path_factory):
    write_handouts(out := tmp_path_factory.mktemp("handouts") / "new folder", "standard")
    return {name: zipfile.Path(out / f"{name}.zip", f"{name}/") for name in (COURSE, ANSWERS)}


def lesson(folder, name):
    return nbformat.reads((folder / "notebooks" / name).read_text("utf-8"), 4)


def wheel_in(folder):
    (wheel,) = (each for each in (folder / "notebooks").iterdir() if each.name.endswith(".whl"))
    return zipfile.ZipFile(io.BytesIO(wheel.read_bytes()))


def test_the_answers_are_in_their_own_zip_and_not_in_the_wheel(zips):
    packed = zipfile.Path(wheel_in(zips[COURSE]), "replication/")
    for name in NAMES:
        answers = tagged(nbformat.read(paths.NOTEBOOKS / name, 4), "solution")
        assert tagged(lesson(zips[ANSWERS], name), "solution") == answers
        for questions in (lesson(zips[COURSE], name), lesson(packed, name)):
            assert len(tagged(questions, "exercise")) >= len(answers)
            text = nbformat.writes(questions)
            assert not any(each in text for each in ("<details>", "assert ", "folded answer"))
        assert 'profile = "standard"' in tagged(lesson(zips[COURSE], name), "parameters")[0].source


def test_the_wheel_finds_its_records_with_no_clone_and_leaves_jupyter_alone(zips, tmp_path):
    wheel_in(zips[COURSE]).extractall(installed := tmp_path / "installed")
    program = """
from replication import course, studies
print(course.__file__)
run = course.Run("standard", store="store")
print(len(run.finished(run.tasks(["relu_depth"]))), run.changes)
"""
    finished = subprocess.run(
        [sys.executable, "-c", program],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(installed)},
        capture_output=True,
        text=True,
    )
    assert finished.stdout == f"{installed}/replication/course/__init__.py\n6 []\n", finished.stderr
    (metadata,) = (each.read_text("utf-8") for each in installed.glob("*.dist-info/METADATA"))
    assert "Requires-Dist: ipywidgets\n" in metadata
    assert "Requires-Dist: jupyterlab" not in metadata


def test_the_first_cell_installs_only_what_is_missing(zips, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cell = lesson(zips[COURSE], NAMES[0]).cells[1].source
    program = cell.replace("%pip install --quiet", "installing = True #")
    present = SimpleNamespace(version=VERSION)
    monkeypatch.setattr("importlib.metadata.distributions", lambda name: [present])
    exec(program, namespace := {})
    assert "installing" not in namespace

    present.version = "0.0.1"
    with pytest.raises(FileNotFoundError, match="beside this notebook"):
        exec(program, namespace)
    assert (zips[COURSE] / "notebooks" / namespace["wheel"].name).exists()
    namespace["wheel"].touch()
    exec(program, namespace)
    assert namespace["installing"]


def test_an_unknown_profile_is_refused(tmp_path):
    with pytest.raises(BadInput, match="unknown profile"):
        write_handouts(tmp_path, "standrad")
