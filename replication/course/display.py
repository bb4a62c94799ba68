"""What lessons use to show things: pictures, sliders, and prose that quotes the run."""

import base64
import inspect
import io
import itertools
import math
import os
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any

import ipywidgets
import numpy as np
import pandas as pd
from IPython.display import Image, Markdown
from matplotlib.figure import Figure

from replication.claims.verdicts import Claim
from replication.escaping import for_markdown, markdown_table
from replication.execution.progress import someone_is_there

FRAMES = "REPLICATION_FRAMES"  # `make site` sets this variable to the most frames of one picture


def show(figure: Figure) -> Image:
    """A picture that is not an exhibit, and so is not saved."""
    figure.savefig(content := io.BytesIO(), format="png", dpi=130)
    return Image(content.getvalue(), width=int(90 * figure.get_figwidth()))


def explore(draw: Callable[..., Figure], **choices: Collection[Any]) -> Any:
    """`draw`, with a slider over the `choices` for each of its arguments.

    Under papermill nobody can move a slider, so there it is the picture at `draw`'s defaults.
    For the site, that picture's metadata also has a frame for each position of the sliders.
    """
    defaults = inspect.signature(draw).parameters
    for name, options in choices.items():
        if (default := defaults[name].default) not in options:  # a reader has changed it
            choices[name] = (
                sorted([*options, default]) if np.isreal(default) else [*options, default]
            )
    picture = show(draw())
    if not someone_is_there():
        if most := os.environ.get(FRAMES):
            start = {name: defaults[name].default for name in choices}
            picture.metadata = _frames(draw, _thinned(choices, start, int(most)), start)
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


def _thinned(
    choices: Mapping[str, Collection[Any]], start: dict[str, Any], most: int
) -> dict[str, list[Any]]:
    """At `most` combinations, with `start` among them. A long slider loses every second position.

    Sliders of numbers go first, since a reader can imagine what lies between two numbers.
    """
    kept = {name: list(options) for name, options in choices.items()}

    def dispensable(name: str) -> tuple[bool, int]:
        return len(kept[name]) > 3 and not isinstance(start[name], str), len(kept[name])

    while math.prod(map(len, kept.values())) > max(most, 1):
        name = max(kept, key=dispensable)
        kept[name] = kept[name][kept[name].index(start[name]) % 2 :: 2]
    return kept


def _frames(
    draw: Callable[..., Figure], choices: dict[str, list[Any]], start: dict[str, Any]
) -> dict[str, Any]:
    """The sliders, and a PNG for each of their combinations. The last slider changes fastest."""
    sliders = [
        {"name": name, "labels": list(map(str, options)), "start": options.index(start[name])}
        for name, options in choices.items()
    ]
    combinations = (
        dict(zip(choices, each, strict=True)) for each in itertools.product(*choices.values())
    )
    frames = [base64.b64encode(show(draw(**each)).data).decode() for each in combinations]
    return {"sliders": sliders, "frames": frames}


def source(*functions: Callable[..., Any]) -> Markdown:
    """The code of `functions`, to be read in a lesson."""
    code = "\n\n".join(map(inspect.getsource, functions))
    return Markdown(f"```python\n{code}```")


def beside_the_published(*groups: Iterable[Claim]) -> Markdown:
    """A table of what was published, what this run measured, and the verdict.

    Claims that are judged on each data set have a column for each. The scorecard has their notes.
    """
    claims = [claim for group in groups for claim in group]
    rows: dict[str, dict[str, str]] = {}
    for claim in claims:
        described = {"claim": claim.claim, "published": claim.published, "rule": claim.rule}
        outcome = {"this run": claim.measured, "verdict": claim.verdict}
        if claim.dataset:
            outcome = {claim.dataset: ": ".join(filter(None, [claim.verdict, claim.measured]))}
        rows.setdefault(claim.topic or claim.id, described).update(outcome)
    table = pd.DataFrame(rows.values()).fillna("")
    reasons = dict.fromkeys(for_markdown(claim.reason) for claim in claims if claim.reason)
    footnote = [f"Why “not run”: {' '.join(reasons)}"] if reasons else []
    return Markdown("\n\n".join([markdown_table(table.loc[:, table.any()]), *footnote]))
