"""`python -m website.handouts OUT` writes zips for students, for lecturers and for nbgrader."""

import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import nbformat
from hatchling.builders.wheel import WheelBuilder

from replication.config import paths
from replication.config.profiles import get_profile
from replication.publishing.notebooks import exhibits_by_notebook
from replication.store.files import write_atomically
from website.assignments import write_assignments
from website.command import run_command

COURSE, ANSWERS = "nonlinearity-course", "nonlinearity-answers"
ASSIGNMENTS = "nonlinearity-assignments"
FOLDED_ANSWERS = " Each folded answer has code that runs on its own."
# A hub or Colab has its own Jupyter, which another version of these would break.
HOSTS_OWN = re.compile(r'"(ipykernel|jupyterlab)>=[\d.]+",|(?<="ipywidgets)>=[\d.]+')

INSTALL = """\
# Run this cell first. It installs the course's package, unless that is there already.
import importlib.metadata
import pathlib
import sys
import zipfile

wheel = pathlib.Path("{wheel}")
packed = pathlib.Path("{course}.zip")
found = importlib.metadata.distributions(name="{project}")
if "{version}" not in [each.version for each in found]:
    if "google.colab" in sys.modules and not (wheel.exists() or packed.exists()):
        print(f"Choose {{packed}}, or {{wheel}} from inside it.")
        importlib.import_module("google.colab.files").upload()
    if packed.exists() and not wheel.exists():
        wheel.write_bytes(zipfile.Path(packed, f"{course}/notebooks/{{wheel}}").read_bytes())
    if not wheel.exists():
        raise FileNotFoundError(
            f"Put {{packed}}, which the course's site offers, or {{wheel}} from inside it, "
            "beside this notebook. Then run this cell again."
        )
    %pip install --quiet {wheel}"""

README = """\
# How non-linear is a neural network?

The lessons are in `notebooks/`, and [the syllabus](docs/syllabus.md) says what each asks. You need
Python 3.11 or later. A lesson's first cell installs the rest, from the `.whl` file beside it.

- **JupyterHub or JupyterLab:** upload this zip, and unpack it with `python -m zipfile -e {name}.zip .`
  in a terminal. Open a lesson, and run its cells from the top.
- **Colab:** unpack the zip on your own computer, and upload one lesson. Its first cell asks for the
  `.whl` file.

Just after the installation, restart the kernel if an import fails, and reload the page if a slider
does not appear. To skip the computing and the downloads, set `profile = "standard"` in the cell of
settings, which reads recorded results.
"""  # noqa: E501


def write_handouts(out: Path, profile: str = "quick") -> None:
    """Write the three zips to OUT. Their lessons start at PROFILE."""
    answers = {path.name: nbformat.read(path, 4) for path in exhibits_by_notebook()}
    with _scratch_and_wheel(profile) as (scratch, wheel):
        print(_pack_lessons(scratch / COURSE, _questions(), wheel, profile, out))
        print(_pack_lessons(scratch / ANSWERS, answers, wheel, profile, out))
        write_assignments(scratch / ASSIGNMENTS, wheel)
        print(_pack(scratch / ASSIGNMENTS, out))


def write_course(out: Path, profile: str) -> Path:
    """Write only the students' zip, and return its path."""
    with _scratch_and_wheel(profile) as (scratch, wheel):
        return _pack_lessons(scratch / COURSE, _questions(), wheel, profile, out)


def without_answers(path: Path) -> nbformat.NotebookNode:
    """The lesson less its solutions, and less the tests' checks, which give answers away."""
    lesson = nbformat.read(path, 4)
    lesson.cells = [c for c in lesson.cells if "solution" not in c.metadata.get("tags", [])]
    for cell in lesson.cells:
        for key in ("check", "hidden"):
            cell.metadata.pop(key, None)
        cell.source = cell.source.replace(FOLDED_ANSWERS, "")
    return lesson


def _questions() -> dict[str, nbformat.NotebookNode]:
    return {path.name: without_answers(path) for path in exhibits_by_notebook()}


@contextmanager
def _scratch_and_wheel(profile: str) -> Iterator[tuple[Path, Path]]:
    """A temporary folder, and in it the wheel that every zip holds."""
    get_profile(profile)
    with tempfile.TemporaryDirectory() as scratch:
        yield Path(scratch), _build_wheel(Path(scratch, "project"), _questions())


def _pack_lessons(
    folder: Path, lessons: dict[str, nbformat.NotebookNode], wheel: Path, profile: str, out: Path
) -> Path:
    for file, lesson in lessons.items():
        write_atomically(folder / "notebooks" / file, _standalone(lesson, wheel, profile))
    shutil.copy(wheel, folder / "notebooks")
    _copy(["docs", "data/README.md", "CHANGELOG.md", "LICENSE"], folder)
    write_atomically(folder / "README.md", README.format(name=folder.name))
    return _pack(folder, out)


def _pack(folder: Path, out: Path) -> Path:
    name = str(out.resolve() / folder.name)
    return Path(shutil.make_archive(name, "zip", folder.parent, folder.name))


def _build_wheel(project: Path, lessons: dict[str, nbformat.NotebookNode]) -> Path:
    """From a copy of the project, since a wheel carries the notebooks too."""
    _copy(["replication", "data/recorded", "README.md", "LICENSE"], project)
    for file, lesson in lessons.items():
        write_atomically(project / "notebooks" / file, nbformat.writes(lesson))
    settings = (paths.ROOT / "pyproject.toml").read_text(encoding="utf-8")
    write_atomically(project / "pyproject.toml", HOSTS_OWN.sub("", settings))
    (wheel,) = WheelBuilder(str(project)).build(versions=["standard"])
    return Path(wheel)


def _standalone(lesson: nbformat.NotebookNode, wheel: Path, profile: str) -> str:
    """With the cell that installs `wheel` under its title."""
    project, version, *_ = wheel.name.split("-")
    install = INSTALL.format(wheel=wheel.name, project=project, version=version, course=COURSE)
    lesson.cells.insert(1, nbformat.v4.new_code_cell(install, id="install"))
    for cell in lesson.cells:
        if "parameters" in cell.metadata.get("tags", []):
            cell.source = re.sub(r'(?m)^profile = "\w+"', f'profile = "{profile}"', cell.source)
    return nbformat.writes(lesson)


def _copy(names: list[str], folder: Path) -> None:
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        if (source := paths.ROOT / name).is_dir():
            unwanted = shutil.ignore_patterns("__pycache__", ".*")
            shutil.copytree(source, folder / name, ignore=unwanted)
        else:
            shutil.copy(source, folder / name)


if __name__ == "__main__":
    run_command(write_handouts)
