"""`python -m website.handouts OUT` writes one zip for the students, and one with the answers."""

import re
import shutil
import tempfile
from pathlib import Path

import nbformat
from hatchling.builders.wheel import WheelBuilder

from replication.config import paths
from replication.config.profiles import get_profile
from replication.publishing.notebooks import exhibits_by_notebook
from replication.store.files import write_atomically
from website.command import run_command

COURSE, ANSWERS = "nonlinearity-course", "nonlinearity-answers"
FOLDED_ANSWERS = " Its folded answer has code that runs on its own."
# A hub or Colab has its own Jupyter, which another version of these would break.
HOSTS_OWN = re.compile(r'"(ipykernel|jupyterlab)>=[\d.]+",|(?<="ipywidgets)>=[\d.]+')

INSTALL = """\
# Run this cell first. It installs the course's package, unless that is there already.
import importlib.metadata
import pathlib
import sys

wheel = pathlib.Path("{wheel}")
found = importlib.metadata.distributions(name="{project}")
if "{version}" not in [each.version for each in found]:
    if "google.colab" in sys.modules and not wheel.exists():
        print(f"Choose {{wheel}}, from the folder that this notebook came in.")
        importlib.import_module("google.colab.files").upload()
    if not wheel.exists():
        raise FileNotFoundError(f"Put {{wheel}} beside this notebook, and run this cell again.")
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
    """Write both zips to OUT. Their lessons start at PROFILE."""
    get_profile(profile)
    questions = {path.name: without_answers(path) for path in exhibits_by_notebook()}
    answers = {path.name: nbformat.read(path, 4) for path in exhibits_by_notebook()}
    with tempfile.TemporaryDirectory() as scratch:
        wheel = _build_wheel(Path(scratch, "project"), questions)
        for name, lessons in ((COURSE, questions), (ANSWERS, answers)):
            folder = Path(scratch, name)
            for file, lesson in lessons.items():
                write_atomically(folder / "notebooks" / file, _standalone(lesson, wheel, profile))
            shutil.copy(wheel, folder / "notebooks")
            _copy(["docs", "data/README.md", "CHANGELOG.md", "LICENSE"], folder)
            write_atomically(folder / "README.md", README.format(name=name))
            print(shutil.make_archive(str(out.resolve() / name), "zip", scratch, name))


def without_answers(path: Path) -> nbformat.NotebookNode:
    """The lesson less its solutions, and less the tests' checks, which give answers away."""
    lesson = nbformat.read(path, 4)
    lesson.cells = [c for c in lesson.cells if "solution" not in c.metadata.get("tags", [])]
    for cell in lesson.cells:
        cell.metadata.pop("check", None)
        cell.source = cell.source.replace(FOLDED_ANSWERS, "")
    return lesson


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
    install = INSTALL.format(wheel=wheel.name, project=project, version=version)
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
