"""The one style of every figure.

It belongs to the figures themselves, so the caller's `rcParams` stay as they are, and what a reader
adds to a figure still matches it.
"""

import inspect
import io
import math
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from functools import wraps
from pathlib import Path
from typing import Any, TypeVar

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator
from numpy.typing import ArrayLike

from replication.errors import BadInput

STYLE = mpl.rc_params_from_file(
    Path(__file__).with_name("style.mplstyle"), use_default_template=False
)
# For a figure that is drawn much narrower than usual, as in a paper. No text is under 6 points.
SMALL_PRINT: dict[Any, Any] = {
    **STYLE,
    **dict.fromkeys(["font.size", "axes.titlesize"], 6.5),
    **dict.fromkeys(["legend.fontsize", "xtick.labelsize", "ytick.labelsize"], 6),
    **dict.fromkeys(["xtick.major.size", "ytick.major.size", "axes.labelpad"], 2),
    **dict.fromkeys(["xtick.major.pad", "ytick.major.pad"], 2),
    "axes.titlepad": 4,
    "legend.columnspacing": 1,
    "lines.linewidth": 1,
    "lines.markersize": 2.8,
}
SHRINKS = 0.75  # about how much smaller that is
ONE_COLUMN = 5  # inches; a narrower figure has no room for three panels in a row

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
TEXT_WIDTH = 6.75  # inches; a figure of this width keeps its font sizes in a report
SCORE_LABEL = "affinity score (1 is affine)"

Inches = tuple[float, float]  # a figure's width and height
Room = Inches | float | None  # the same, or the width alone, or None for the usual size
Class = TypeVar("Class", bound=type)

_is_applied = ContextVar("whether the style is applied", default=False)


def _styled(cls: Class) -> Class:
    """Run each public method under the style. Matplotlib reads `rcParams` whenever it makes a part
    of a figure, and it makes some parts, such as ticks, only when it draws."""

    def in_style(method: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(method)
        def call(self: Any, *args: Any, **kwargs: Any) -> Any:
            if _is_applied.get():
                return method(self, *args, **kwargs)
            outside = _is_applied.set(True)
            try:
                with mpl.rc_context(self.rc):
                    return method(self, *args, **kwargs)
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
    rc: Any = STYLE


@_styled
class StyledFigure(Figure):
    rc: Any = STYLE
    axes_class = StyledAxes

    def add_subplot(self, *args: Any, **options: Any) -> Any:
        if not options.keys() & {"projection", "polar"}:
            options.setdefault("axes_class", self.axes_class)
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


class SmallPrintAxes(StyledAxes):
    rc = SMALL_PRINT


class SmallPrintFigure(StyledFigure):
    rc, axes_class = SMALL_PRINT, SmallPrintAxes


def panels(
    rows: int, columns: int, size: tuple[float, float], **options: object
) -> tuple[Figure, np.ndarray]:
    """A figure of `size` inches, and its axes as a (rows, columns) array."""
    figure = StyledFigure(figsize=size, layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False, **options)  # type: ignore[call-overload]


def fitted(
    rows: int, columns: int, usual: Inches, size: Room, turns: bool = False, **options: Any
) -> tuple[Figure, np.ndarray]:
    """`panels` of the `usual` size, or of the caller's `size`, in small print if that needs it.

    A figure that `turns` is transposed under `ONE_COLUMN`, so that its columns become rows. The
    array of axes is (rows, columns) either way.
    """
    width, *given_height = inches(size, usual)
    turned = turns and width < ONE_COLUMN
    height = 0.7 + 1.85 * columns if turned else usual[1] * max(SHRINKS, width / usual[0])
    kind = SmallPrintFigure if width < 0.9 * usual[0] else StyledFigure
    figure = kind(figsize=(width, [*given_height, height][0]), layout="constrained")
    shape = (columns, rows) if turned else (rows, columns)
    grid = figure.subplots(*shape, squeeze=False, **options)
    return figure, grid.T if turned else grid


def inches(size: Room, usual: Inches) -> list[float]:
    """The width, and the height unless the caller left that open."""
    given = np.atleast_1d(usual if size is None else size)
    if given.shape not in ((1,), (2,)) or given.dtype.kind not in "iuf" or not all(given > 0):
        raise BadInput(f"size must be a width, or a width and a height, in inches, not {size!r}")
    return given.tolist()


def is_narrow(axes: Axes) -> bool:
    """Whether its figure has only the width of one column of text."""
    return axes.figure.bbox.width < ONE_COLUMN * axes.figure.dpi


def marker_area(axes: Axes, usual: float) -> float:
    """For `scatter`: the `usual` area of a point, which shrinks in small print."""
    return usual * SHRINKS**2 if isinstance(axes, SmallPrintAxes) else usual


def one_panel(ax: Axes | None, usual: Inches, size: Room = None) -> tuple[Figure, Axes]:
    """The caller's axes in their figure, or else new ones, as from `fitted`."""
    axes = ax or fitted(1, 1, usual, size)[1][0, 0]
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
        axis.set_major_locator(_FewDecades(ticks))
        axis.set_minor_locator(NullLocator())
        axis.set_major_formatter(FuncFormatter(_power_of_ten))


class _FewDecades(LogLocator):
    """Powers of ten, with 2 and 5 between them on a short axis, and even steps on a shorter one."""

    def __init__(self, most: int):
        super().__init__(numticks=most)
        self.most = most

    def __call__(self) -> Any:
        room = self.axis.get_tick_space()  # type: ignore[union-attr]
        self.set_params(numticks=min(self.most, max(3, room)))
        return super().__call__()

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
        legend_above(figure, [*keys.values()], [*keys], columns)


def legend_above(
    figure: Figure, keys: Sequence[Artist], labels: Sequence[str], columns: int
) -> None:
    """In as many `columns` as the figure has room for."""
    for count in range(min(columns, len(keys)), 0, -1):
        legend = figure.legend(keys, labels, loc="outside upper center", ncols=count)
        if count == 1 or legend.get_window_extent().width <= figure.bbox.width:
            return
        legend.remove()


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
