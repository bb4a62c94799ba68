"""The exercises that check themselves, as a course folder for nbgrader.

An assignment has a lesson's imports and those exercises, and none of its studies. So it is marked
in seconds, with no data.
"""

import ast
import re
import shutil
import textwrap
from pathlib import Path
from typing import Any, NamedTuple

import nbformat
from nbformat import NotebookNode
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from replication.publishing.notebooks import exhibits_by_notebook
from replication.store.files import write_atomically

GAP = "    raise NotImplementedError  # replace this line with your code"

INTRODUCTION = """\
# Assignment {title}

Complete each function, and run the cell below it, which says whether it is right. Your work is \
marked by those tests, and by others that you cannot see. The rest of a question earns no points.

Run the lesson's first cell once before you begin, since it installs the package."""

CONFIGURATION = """\
c = get_config()
c.CourseDirectory.course_id = "nonlinearity"
c.Execute.timeout = 120  # seconds for a cell; the first import of PyTorch can be slow
"""

README = """\
# Assignments for nbgrader

`source/` has an assignment for each lesson, with its answers and hidden tests. Keep it from the
students. In this folder:

```sh
pip install nbgrader {wheel}
nbgrader generate_assignment lesson01   # give the students release/lesson01/
# Put each student's notebook in submitted/<student>/lesson01/, under its own file name.
nbgrader autograde lesson01
nbgrader export                         # writes grades.csv
```

The answers are public, on the course's site and in its repository. Change a question in `source/`
if its mark matters.
"""


class Exercise(NamedTuple):
    """The four cells of an exercise that checks itself."""

    question: NotebookNode
    stub: NotebookNode
    test: NotebookNode
    solution: NotebookNode

    @property
    def name(self) -> str:
        return re.findall(r"def (\w+)", self.stub.source)[0]

    @property
    def answer(self) -> str:
        """The body of the function, as the folded answer has it."""
        (code,) = re.findall(r"(?ms)^```python\n(.*?)^```", self.solution.source)
        functions = (each for each in ast.parse(code).body if isinstance(each, ast.FunctionDef))
        function = next(each for each in functions if each.name == self.name)
        return "\n".join(code.splitlines()[function.lineno : function.end_lineno])


def exercises_of(lesson: NotebookNode) -> list[Exercise]:
    stubs = (n for n, cell in enumerate(lesson.cells) if "stub" in cell.metadata.get("tags", []))
    return [Exercise(*lesson.cells[n - 1 : n + 3]) for n in stubs]


def write_assignments(folder: Path, wheel: Path) -> None:
    for path in exhibits_by_notebook():
        source = folder / "source" / f"lesson{path.name[:2]}" / path.name
        write_atomically(source, nbformat.writes(assignment(nbformat.read(path, 4))))
    write_atomically(folder / "nbgrader_config.py", CONFIGURATION)
    write_atomically(folder / "README.md", README.format(wheel=wheel.name))
    shutil.copy(wheel, folder)


def assignment(lesson: NotebookNode) -> NotebookNode:
    """The instructor's version, from which nbgrader removes the answers and the hidden tests."""
    title = lesson.cells[0].source.splitlines()[0].removeprefix("# ")
    (start,) = (cell for cell in lesson.cells if "imports" in cell.metadata.get("tags", []))
    imports = re.split(r"\n\n(?=settings|run)", start.source)[0]  # it starts no run
    cells = [
        new_markdown_cell(INTRODUCTION.format(title=title)),
        new_code_cell(imports, metadata=_for_nbgrader("imports")),
    ]
    for exercise in exercises_of(lesson):
        cells += _cells_of(exercise)
    return new_notebook(cells=cells, metadata={"kernelspec": lesson.metadata.kernelspec})


def _cells_of(exercise: Exercise) -> list[NotebookNode]:
    name, points = exercise.name, exercise.test.metadata.points
    question = exercise.question.source[exercise.question.source.index("**") :]  # less any heading
    answer = f"    ### BEGIN SOLUTION\n{exercise.answer}\n    ### END SOLUTION"
    hidden = ["### BEGIN HIDDEN TESTS", *exercise.test.metadata.hidden, "### END HIDDEN TESTS"]
    visible = exercise.test.source.replace("course.check()", "course.check(strict=True)")
    return [
        new_markdown_cell(f"{question}\n\n*{points} points*"),
        new_code_cell(
            exercise.stub.source.replace(GAP, answer),
            metadata=_for_nbgrader(name, solution=True, locked=False),
        ),
        new_code_cell(
            visible + "\n" + textwrap.indent("\n".join(hidden), "    "),
            metadata=_for_nbgrader(f"test_{name}", grade=True, points=points),
        ),
    ]


def _for_nbgrader(name: str, **kind: Any) -> dict[str, Any]:
    locked = {"grade": False, "solution": False, "task": False, "locked": True}
    return {"nbgrader": {"schema_version": 3, "grade_id": name, **locked, **kind}}
