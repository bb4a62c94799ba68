"""A lesson's sliders on the site, over the frames that `course.explore` drew."""

import io
from html import escape
from pathlib import Path

from nbformat import NotebookNode

from replication.store.files import write_atomically
from website.controls import slider, widget
from website.lessons import in_few_colours


def add_sliders(cell: NotebookNode, site: Path, folder: str) -> bool:
    """Give the cell's picture its sliders, if it has frames. They go to `folder` in `site`."""
    for output in cell.outputs:
        drawn = output.get("metadata", {}).get("image/png", {})
        if "frames" not in drawn:
            continue
        for number, png in enumerate(drawn.frames):
            in_few_colours(png).save(content := io.BytesIO(), "webp", lossless=True)
            write_atomically(site / folder / f"{number}.webp", content.getvalue())

        start = 0
        for each in drawn.sliders:
            start = start * len(each.labels) + each.start
        width, height = in_few_colours(drawn.frames[start]).size
        image = (
            f'<img src="../{folder}/{start}.webp" alt="{escape(cell.metadata.alt)}" '
            f'width="{drawn.width}" height="{round(drawn.width * height / width)}">'
        )
        sliders = (slider(each.name, each.labels, each.start) for each in drawn.sliders)
        output.data = {"text/html": widget("frames", sliders, image, {"folder": f"../{folder}"})}
        output.metadata = {}
        return True
    return False
