"""The one style of every figure.

It belongs to the figures themselves, so the caller's `rcParams` stay as they are, and what a reader
adds to a figure still matches it.
"""

import inspect
import io
import math
from collections.abc import Callable
from contextvars import ContextVar
from functools import wraps
from pathlib import Path
from typing import Any, TypeVar

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator
from numpy.typing import ArrayLike

STYLE = mpl.rc_params_from_file(
    Path(__file__).with_name("style.mplstyle"), use_default_template=False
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

Inches = tuple[float, float]  # a figure's width and height
Class = TypeVar("Class", bound=type)

_is_applied = ContextVar("whether the style is applied", default=False)


def _styled(cls: Class) -> Class:
    """Run each public method under the style. Matplotlib reads `rcParams` whenever it makes a part
    of a figure, and it makes some parts, such as ticks, only when it draws."""

    def in_style(method: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(method)
        def call(*args: Any, **kwargs: Any) -> Any:
            if _is_applied.get():
                return method(*args, **kwargs)
            outside = _is_applied.set(True)
            try:
                with mpl.rc_context(STYLE):
                    return method(*args, **kwargs)
            finally:
                _is_applied.reset(outside)

        return call

    for name, method in inspect.getmembers_static(cls, inspect.isfunction):
        is_public = name == "__init__" or not name.startswith("_")
        if is_public and name != "get_data_ratio":  # Matplotlib refuses twins of axes with another
            setattr(cls, name, in_style(method))
    return cls


@_styled
class StyledAxes(Axes):
    pass


@_styled
class StyledFigure(Figure):
    def add_subplot(self, *args: Any, **options: Any) -> Any:
        if not options.keys() & {"projection", "polar"}:
            options.setdefault("axes_class", StyledAxes)
        return super().add_subplot(*args, **options)

    def savefig(self, fname: Any, **options: Any) -> None:
        """With the TrueType fonts that publishers ask for. But a `PdfPages` writes its fonts when
        it is closed, under the caller's setting, and the page must agree with that."""
        with mpl.rc_context({} if hasattr(fname, "savefig") else {"pdf.fonttype": 42}):
            super().savefig(fname, **options)

    def _repr_png_(self) -> bytes:
        """How a notebook shows it."""
        self.savefig(content := io.BytesIO(), format="png", dpi=100)
        return content.getvalue()


def panels(
    rows: int, columns: int, size: tuple[float, float], **options: object
) -> tuple[Figure, np.ndarray]:
    """A figure of `size` inches, and its axes as a (rows, columns) array."""
    figure = StyledFigure(figsize=size, layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False, **options)  # type: ignore[call-overload]


def one_panel(ax: Axes | None, size: Inches) -> tuple[Figure, Axes]:
    """The caller's axes in their figure, or else new ones of `size`."""
    axes = ax or panels(1, 1, size)[1][0, 0]
    return axes.get_figure(root=True), axes  # type: ignore[return-value]


def wrapped(
    count: int, size: tuple[float, float], columns: int = 3, **options: object
) -> tuple[Figure, list[Axes]]:
    """`count` panels of `size` inches each, in rows of up to `columns`."""
    columns = min(count, columns)
    rows = math.ceil(count / columns)
    inches = (max(6, size[0] * columns), 0.6 + size[1] * rows)
    figure, grid = panels(rows, columns, inches, **options)
    for spare in grid.flat[count:]:
        spare.remove()
    for lowest in grid.flat[count - columns : count]:
        lowest.tick_params(labelbottom=True)
    return figure, list(grid.flat[:count])


def label_edges(figure: Figure, x: str, y: str) -> None:
    """One label for each axis that all panels share."""
    figure.supxlabel(x, size="medium")
    figure.supylabel(y, size="medium")


def logarithmic(*axes: Axis, ticks: int = 6) -> None:
    """Log scales with a few ticks. Minor ticks and formulas would take most of the drawing time."""
    for axis in axes:
        getattr(axis.axes, f"set_{axis.axis_name}scale")("log")  # type: ignore[attr-defined]
        axis.set_major_locator(_FewDecades(numticks=ticks))
        axis.set_minor_locator(NullLocator())
        axis.set_major_formatter(FuncFormatter(_power_of_ten))


class _FewDecades(LogLocator):
    """Powers of ten, with 2 and 5 between them on a short axis, and even steps on a shorter one."""

    def tick_values(self, vmin: float, vmax: float) -> Any:
        if 0 < vmin < vmax < 2.5 * vmin:
            return MaxNLocator(4).tick_values(vmin, vmax)
        if 0 < vmin < vmax < 60 * vmin:
            return LogLocator(subs=(1, 2, 5)).tick_values(vmin, vmax)
        return super().tick_values(vmin, vmax)


def _power_of_ten(value: float, _: int) -> str:
    exponent = round(math.log10(value))
    if 0.01 <= value <= 100 or not math.isclose(value, 10.0**exponent):
        return f"{value:,.10g}"
    return "10" + str(exponent).translate(str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹"))


def percent(share: float, _: float) -> str:
    """A tick's label, with as many decimals as it needs."""
    return f"{round(100 * share, 6):g}%"


def say(axes: Axes, text: str) -> None:
    """Fill a panel that has nothing to show."""
    axes.text(0.5, 0.5, text, ha="center", va="center", color=GREY, transform=axes.transAxes)
    axes.set(xticks=[], yticks=[])


def notice(text: str) -> Figure:
    """A figure that has nothing to show."""
    figure, ((axes,),) = panels(1, 1, (6, 1.5))
    say(axes, text)
    axes.set_frame_on(False)
    return figure


def shared_legend(figure: Figure, columns: int = 5) -> None:
    """One legend above the panels, with each label once."""
    found = (zip(*axes.get_legend_handles_labels(), strict=True) for axes in figure.axes)
    keys = {label: handle for pairs in found for handle, label in pairs}
    if keys:
        columns = min(columns, len(keys))
        figure.legend(keys.values(), keys, loc="outside upper center", ncols=columns)


def intervals(axes: Axes, estimates: pd.DataFrame, places: ArrayLike, **style: Any) -> None:
    """At the heights `places`: each `value` as a point, and `low` to `high` as a bar."""
    axes.hlines(places, estimates.low, estimates.high, color=style["color"], lw=1.2)
    axes.plot(estimates.value, places, ls="none", markersize=5, **style)


def two_lines(label: str) -> str:
    """A data set's label for a narrow title, with any remark in brackets on a line of its own."""
    return as_text(label.replace(" (", "\n("))


def as_text(name: object) -> str:
    """A name of the reader's, in which a dollar sign starts no formula."""
    return str(name).replace("$", r"\$")
