"""The one style of every figure."""

from pathlib import Path
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

# Importing any plot applies the style, so that a reader's own additions to a figure match it.
mpl.rcParams.update(
    mpl.rc_params_from_file(Path(__file__).with_name("style.mplstyle"), use_default_template=False)
)

# Okabe and Ito's colours, which stay apart under colour blindness.
BLUE, ORANGE, GREEN, VERMILION, PURPLE, SKY = (
    "#0072B2",
    "#E69F00",
    "#009E73",
    "#D55E00",
    "#CC79A7",
    "#56B4E9",
)
GREY, LIGHT_GREY = "#707070", "#D9D9D9"

# For series that share a panel: each differs in marker as well as in colour.
SERIES = ((BLUE, "o"), (ORANGE, "s"), (GREEN, "^"), (PURPLE, "D"), (VERMILION, "v"), (SKY, "P"))
SCORE_LABEL = "affinity score (1 is affine)"


def panels(
    rows: int, columns: int, size: tuple[float, float], **options: object
) -> tuple[Figure, np.ndarray]:
    """A figure of `size` inches, and its axes as a (rows, columns) array."""
    figure = Figure(figsize=size, layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False, **options)  # type: ignore[call-overload]


def shared_legend(figure: Figure, columns: int = 5) -> None:
    """One legend above the panels, with each label once."""
    found = (zip(*axes.get_legend_handles_labels(), strict=True) for axes in figure.axes)
    keys = {label: handle for pairs in found for handle, label in pairs}
    figure.legend(keys.values(), keys, loc="outside upper center", ncols=min(columns, len(keys)))


def intervals(axes: Axes, estimates: pd.DataFrame, places: ArrayLike, **style: Any) -> None:
    """At the heights `places`: each `value` as a point, and `low` to `high` as a bar."""
    axes.hlines(places, estimates.low, estimates.high, color=style["color"], lw=1.2)
    axes.plot(estimates.value, places, ls="none", markersize=5, **style)


def two_lines(label: str) -> str:
    """A data set's label for a narrow title, with any remark in brackets on a line of its own."""
    return label.replace(" (", "\n(").replace("$", r"\$")  # or it would start a formula
