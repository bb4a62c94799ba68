"""A lesson's sliders on the site, over the frames that `course.explore` drew."""

import base64
import io
from html import escape
from pathlib import Path

from nbformat import NotebookNode
from PIL import Image

from replication.store.files import write_atomically
from website.controls import slider, widget


def add_sliders(cell: NotebookNode, site: Path, folder: str) -> bool:
    """Give the cell's picture its sliders, if it has frames. They go to `folder` in `site`.

    Lossless WebP takes under half the bytes of PNG, even at its quickest.
    """
    for output in cell.outputs:
        drawn = output.get("metadata", {}).get("image/png", {})
        if "frames" not in drawn:
            continue
        for number, png in enumerate(drawn.frames):
            frame = Image.open(io.BytesIO(base64.b64decode(png))).convert("RGB")
            frame.save(content := io.BytesIO(), "webp", lossless=True, method=1, quality=20)
            write_atomically(site / folder / f"{number}.webp", content.getvalue())

        start = 0
        for each in drawn.sliders:
            start = start * len(each.labels) + each.start
        image = (
            f'<img src="../{folder}/{start}.webp" alt="{escape(cell.metadata.alt)}" '
            f'width="{drawn.width}" height="{round(drawn.width * frame.height / frame.width)}">'
        )
        sliders = (slider(each.name, each.labels, each.start) for each in drawn.sliders)
        output.data = {"text/html": widget("frames", sliders, image, {"folder": f"../{folder}"})}
        output.metadata = {}
        return True
    return False
