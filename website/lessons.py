"""`python -m website.lessons` fills in the copies in lessons/, from the gallery's run."""

import base64
import io
import json
import re
from pathlib import Path
from typing import Any

import nbformat
from PIL import Image

from replication.config import paths
from replication.errors import ReplicationError
from replication.publishing.notebooks import exhibits_by_notebook
from replication.store.files import write_atomically

FOLDER = paths.ROOT / "lessons"
WIDEST = 1400  # pixels
OF_THE_MACHINE = {"data", "store", "out", "device", "jobs", "scheduler"}
NOTE = (
    "*A copy to read, filled in at the `standard` profile. "
    "To run or change it, open [the notebook](../notebooks/{}).*"
)


def for_reading(executed: Path) -> nbformat.NotebookNode:
    """Its cell of settings has the values with which it ran, and its `profile` is in its metadata.

    It lacks papermill's parameters and timings, and the consoles' lines, which hold paths.
    """
    if not executed.is_file():
        raise ReplicationError(f"{executed} is missing; run make figures first")
    notebook = nbformat.read(executed, 4)
    papermill = notebook.metadata.pop("papermill")
    if papermill.exception or not papermill.end_time:
        raise ReplicationError(f"{executed} did not run to its end; run make figures again")
    notebook.metadata.language_info = {"name": "python"}
    notebook.metadata.profile = papermill.parameters["profile"]
    notebook.cells = [c for c in notebook.cells if "injected-parameters" not in c.metadata.tags]
    for cell in notebook.cells:
        cell.metadata = {"tags": cell.metadata.tags}
        if cell.cell_type == "code":
            cell.outputs = [each for each in cell.outputs if each.get("name") != "stderr"]
        if "parameters" in cell.metadata.tags:
            cell.source = with_values(cell.source, papermill.parameters)
    return notebook


def with_values(settings: str, values: dict[str, Any]) -> str:
    """A cell of `settings`, whose lines assign these `values` and keep their comments."""

    def line(match: re.Match[str]) -> str:
        if (name := match[1]) not in values.keys() - OF_THE_MACHINE:
            return match[0]
        value = values[name]
        return f"{name} = {json.dumps(value) if isinstance(value, str) else value}"

    return re.sub(r"(?m)^(\w+) = .*?(?=  #|$)", line, settings)


def for_a_page(executed: Path) -> nbformat.NotebookNode:
    """With no empty cells to work in, and with `alt`, a text for each cell's picture."""
    notebook, section = for_reading(executed), ""
    notebook.cells = [cell for cell in notebook.cells if "exercise" not in cell.metadata.tags]
    exhibits = notebook.metadata.get("exhibits", {})
    for cell in notebook.cells:
        if cell.cell_type == "markdown":
            section = [section, *re.findall(r"(?m)^##? (.+)", cell.source)][-1]
        else:
            drawn = (exhibits[name] for name in exhibits if f'"{name}"' in cell.source)
            cell.metadata.alt = ". ".join(next(drawn, [f"A plot for the section “{section}”"]))
    return notebook


def fill_in() -> None:
    for lesson in exhibits_by_notebook():
        notebook = for_reading(paths.GALLERY / "notebooks" / lesson.name)
        note = nbformat.v4.new_markdown_cell(NOTE.format(lesson.name), id="note")
        notebook.cells.insert(0, note)
        for output in (each for cell in notebook.cells for each in cell.get("outputs", [])):
            if "image/png" in output.get("data", ()):
                output.data["image/png"] = _smaller(output.data["image/png"])
        write_atomically(FOLDER / lesson.name, nbformat.writes(notebook) + "\n")
    print(f"The filled-in lessons are in {FOLDER}.")


def _smaller(png: str) -> str:
    picture = Image.open(io.BytesIO(base64.b64decode(png))).convert("RGB")
    picture.thumbnail((WIDEST, picture.height))
    palette = picture.quantize(method=Image.Quantize.FASTOCTREE)
    palette.save(content := io.BytesIO(), "png", optimize=True)
    return base64.b64encode(content.getvalue()).decode()


if __name__ == "__main__":
    fill_in()
