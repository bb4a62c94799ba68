"""The one style of every figure."""

from pathlib import Path

import matplotlib as mpl
import numpy as np
from matplotlib.figure import Figure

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


def panels(
    rows: int, columns: int, size: tuple[float, float], **options: object
) -> tuple[Figure, np.ndarray]:
    """A figure of `size` inches, and its axes as a (rows, columns) array."""
    figure = Figure(figsize=size, layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False, **options)  # type: ignore[call-overload]


def two_lines(label: str) -> str:
    """A data set's label for a narrow title, with any remark in brackets on a line of its own."""
    return label.replace(" (", "\n(").replace("$", r"\$")  # or it would start a formula
