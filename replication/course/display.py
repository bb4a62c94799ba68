"""What lessons use to show things: pictures, sliders, and prose that quotes the run."""

import inspect
import io
from collections.abc import Callable, Collection, Iterable
from dataclasses import asdict
from typing import Any

import ipywidgets
import numpy as np
import pandas as pd
from IPython.display import Image, Markdown
from matplotlib.figure import Figure

from replication.claims.verdicts import Claim
from replication.escaping import markdown_table
from replication.execution.progress import someone_is_there


def show(figure: Figure) -> Image:
    """A picture that is not an exhibit, and so is not saved."""
    figure.savefig(content := io.BytesIO(), format="png", dpi=130)
    return Image(content.getvalue(), width=int(90 * figure.get_figwidth()))


def explore(draw: Callable[..., Figure], **choices: Collection[Any]) -> Any:
    """`draw`, with a slider over the `choices` for each of its arguments.

    Under papermill nobody can move a slider, so there it is the picture at `draw`'s defaults.
    """
    defaults = inspect.signature(draw).parameters
    for name, options in choices.items():
        if (default := defaults[name].default) not in options:  # a reader has changed it
            choices[name] = (
                sorted([*options, default]) if np.isreal(default) else [*options, default]
            )
    picture = show(draw())
    if not someone_is_there():
        return picture

    view = ipywidgets.Image(value=picture.data, width=picture.width)
    sliders = {
        name: ipywidgets.SelectionSlider(
            options=list(options),
            value=defaults[name].default,
            description=name,
            continuous_update=False,
        )
        for name, options in choices.items()
    }

    def redraw(_: object) -> None:
        view.value = show(draw(**{name: slider.value for name, slider in sliders.items()})).data

    for slider in sliders.values():
        slider.observe(redraw, "value")
    return ipywidgets.VBox([*sliders.values(), view])


def beside_the_published(*claims: Iterable[Claim]) -> Markdown:
    """A table of what was published, what this run measured, and the verdict."""
    rows = [asdict(claim.naming_its_scale()) for group in claims for claim in group]
    shown = pd.DataFrame(rows, columns=["claim", "published", "measured", "verdict", "note"])
    if not any(shown.published):  # as for our own questions
        shown = shown.drop(columns="published")
    return Markdown(markdown_table(shown.rename(columns={"measured": "this run"})))
