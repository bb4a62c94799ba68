import io
import os
import shutil
import subprocess
import sys
import sysconfig
import zipfile
from types import SimpleNamespace

import nbformat
import pytest
from nbgrader.api import Gradebook
from nbgrader.converters import Autograde, GenerateAssignment
from nbgrader.coursedir import CourseDirectory
from traitlets.config.loader import PyFileConfigLoader

from replication.config import paths
from replication.config.version import VERSION
from replication.errors import BadInput
from replication.publishing.kernels import kernel_manager
from replication.publishing.notebooks import exhibits_by_notebook
from replication.store.files import write_atomically
from tests.lessons import tagged
from website.assignments import exercises_of
from website.handouts import ANSWERS, ASSIGNMENTS, COURSE, write_handouts

BLANK = "    # YOUR CODE HERE\n    raise NotImplementedError()"  # as nbgrader leaves it
NAMES = [path.name for path in exhibits_by_notebook()]


@pytest.fixture(scope="module")
def zips(tmp_path_factory):
    write_handouts(out := tmp_path_factory.mktemp("handouts") / "new folder", "standard")
    names = (COURSE, ANSWERS, ASSIGNMENTS)
    return {name: zipfile.Path(out / f"{name}.zip", f"{name}/") for name in names}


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
            assert len(tagged(questions, "stub")) == len(tagged(questions, "test")) >= 2
            text = nbformat.writes(questions)
            secrets = ("<details>", "assert ", "folded answer", '"hidden":')
            assert not any(each in text for each in secrets)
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
    shutil.copy(zips[COURSE].root.filename, tmp_path)
    exec(program, namespace)
    assert namespace.pop("installing")
    assert "replication/errors.py" in zipfile.ZipFile(namespace["wheel"]).namelist()

    namespace["packed"].unlink()  # the wheel alone is enough
    exec(program, namespace)
    assert namespace["installing"]


@pytest.mark.filterwarnings("ignore::sqlalchemy.exc.SAWarning")  # of nbgrader's own tables
def test_nbgrader_gives_the_answers_full_marks_and_blanks_and_mistakes_none(
    zips, tmp_path, monkeypatch
):
    """The assignments are joined into one, which saves 45 kernels."""
    zips[ASSIGNMENTS].root.extractall(tmp_path)
    monkeypatch.chdir(folder := tmp_path / ASSIGNMENTS)
    # As in an active environment, since nbgrader runs the program `alembic`.
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)
    parts = [nbformat.read(each, 4) for each in sorted(folder.glob("source/lesson*/*.ipynb"))]
    joined = nbformat.v4.new_notebook(metadata=parts[0].metadata)
    for number, part in enumerate(parts):
        part.cells[1].metadata.nbgrader.grade_id += str(number)
        joined.cells += [nbformat.v4.new_code_cell("%reset -f"), *part.cells]
    write_atomically(folder / "source/all/all.ipynb", nbformat.writes(joined))

    config = PyFileConfigLoader("nbgrader_config.py", str(folder)).load_config()
    config.CourseDirectory.assignment_id = "all"
    course = CourseDirectory(config=config)
    GenerateAssignment(course, config=config).start()
    released = (folder / "release/all/all.ipynb").read_text("utf-8")
    assert not any(each in released for each in ("HIDDEN", "SOLUTION", '\\"hidden'))

    lessons = (nbformat.read(paths.NOTEBOOKS / name, 4) for name in NAMES)
    exercises = {each.name: each for lesson in lessons for each in exercises_of(lesson)}
    students = {
        "right": lambda exercise: exercise.answer,
        "blank": lambda _: BLANK,
        "wrong": lambda exercise: exercise.answer.replace(*exercise.solution.metadata.mistake),
    }
    for student, write in students.items():
        work = nbformat.reads(released, 4)
        for cell in work.cells:
            if exercise := exercises.get(cell.metadata.get("nbgrader", {}).get("grade_id")):
                assert cell.source.endswith(BLANK)
                cell.source = cell.source.replace(BLANK, write(exercise))
        write_atomically(folder / "submitted" / student / "all/all.ipynb", nbformat.writes(work))
    with kernel_manager({"PYTHONPATH": str(paths.ROOT)}) as manager:
        monkeypatch.setattr("nbgrader.preprocessors.execute.AsyncKernelManager", manager)
        Autograde(course, config=config).start()

    points = {f"test_{name}": each.test.metadata.points for name, each in exercises.items()}
    with Gradebook(course.db_url, course.course_id) as book:
        for student in students:
            grades = book.find_submission_notebook("all", "all", student).grades
            expected = points if student == "right" else dict.fromkeys(points, 0)
            assert {each.name: each.auto_score for each in grades} == expected


def test_an_unknown_profile_is_refused(tmp_path):
    with pytest.raises(BadInput, match="unknown profile"):
        write_handouts(tmp_path, "standrad")
