"""Running a lesson's code with its checks.

A check that stood in a cell would stop a reader who edits the lesson. So each is in its cell's
metadata, under `check`, and only the tests run it.
"""

import re

import nbformat

IMPORTS = "from replication import affinity_score, estimates\n"  # which only a check may need


def tagged(notebook, tag):
    return [cell for cell in notebook.cells if tag in cell.metadata.get("tags", [])]


def fenced_code(markdown, language="python"):
    return re.findall(rf"^```{language}\n(.*?)^```", markdown, flags=re.DOTALL | re.MULTILINE)


def parameters_of(notebook):
    (cell,) = tagged(notebook, "parameters")
    exec(cell.source, namespace := {"__name__": "__main__"})
    return namespace


def check_of(cell):
    return "\n".join(cell.metadata.get("check", []))


def with_checks(path):
    """The notebook with a cell for each of its code's checks, and for its closing suggestion."""
    notebook, cells = nbformat.read(path, 4), []
    for cell in notebook.cells:
        cells.append(cell)
        if cell.cell_type == "code" and check_of(cell):
            cells.append(nbformat.v4.new_code_cell(IMPORTS + check_of(cell)))
    for cell in tagged(notebook, "try"):
        cells += map(nbformat.v4.new_code_cell, fenced_code(cell.source))
    notebook.cells = cells
    return notebook


def execute(notebook, **parameters):
    """In this process, which saves a kernel's imports. Returns the notebook's variables."""
    namespace = {"__name__": "__main__"}
    for cell in notebook.cells:
        if cell.cell_type == "code":
            exec(cell.source, namespace)
            if "parameters" in cell.metadata.get("tags", []):
                namespace |= parameters
    return namespace
