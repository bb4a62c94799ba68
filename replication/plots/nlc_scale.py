"""The same architectures at several sizes."""

from itertools import cycle

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from replication.plots.style import (
    GREY,
    SERIES,
    Room,
    fitted,
    is_narrow,
    logarithmic,
    notice,
    percent,
    shared_legend,
)

NLC_RANGE = (0.5, 1e6)  # a point beyond is drawn at the edge
LINES = (("black", "o"), (GREY, "D"), ("#B0B0B0", "v"))


def sizes(measured: pd.DataFrame, summary: pd.DataFrame, size: Room = None) -> Figure:
    """Each architecture's NLC and error against those at the size that has most architectures,
    and two statistics of the `summary`."""
    if measured.empty:
        return notice("This exhibit needs waveform-noise, which is not in this run")
    figure, (above, below) = fitted(2, 2, (8, 6.6), size, height_ratios=[3, 2])
    measured = measured.assign(nlc=measured.nlc.clip(*NLC_RANGE))
    counts = measured.budget.value_counts().sort_index()
    candidates = counts.index[counts == counts.max()]
    base = candidates[len(candidates) // 2]
    reference = measured[measured.budget == base].set_index("number")
    others = measured[measured.budget != base].groupby("budget")

    for axes, column, name in ((above[0], "nlc", "NLC"), (above[1], "test_error", "test error")):
        for (budget, rows), (colour, marker) in zip(others, cycle(SERIES), strict=False):
            style = {"color": colour, "alpha": 0.75, "markersize": 3.5}
            label = f"{budget:,} parameters ({len(rows)} networks)"
            axes.plot(reference[column][rows.number], rows[column], marker, label=label, **style)
        logarithmic(axes.xaxis, axes.yaxis)
        ends = [measured[column].min(), measured[column].max()]
        axes.plot(ends, ends, color=GREY, ls="--", lw=1, zorder=0)
        space = "\n" if is_narrow(axes) else " "
        axes.set(xlabel=f"{name} at{space}{base:,} parameters", ylabel=f"{name} at another size")
        axes.set_title(f"Each architecture's{space}{name}" + ", capped at 10⁶" * (column == "nlc"))
    for axis in (above[1].xaxis, above[1].yaxis):
        axis.set_major_formatter(percent)

    for statistic, axes in zip(("NLC of the best tenth", "rank correlation"), below, strict=True):
        _by_size(axes, summary[summary.statistic == statistic])
        axes.set_ylabel(statistic)
    shared_legend(figure, 3)
    return figure


def _by_size(axes: Axes, rows: pd.DataFrame) -> None:
    """Only sizes that have the same architectures are joined."""
    lines = list(rows.groupby("n"))[::-1]
    for place, ((count, line), (colour, marker)) in enumerate(zip(lines, cycle(LINES))):
        sizes, label = 1.12**place * line.budget, f"on the first {count} architectures"
        axes.vlines(sizes, line.low, line.high, colour, lw=1)
        axes.plot(sizes, line.value, marker=marker, color=colour, lw=1, label=label)
    logarithmic(axes.xaxis)
    budgets = sorted(rows.budget.unique())
    axes.set_xticks(budgets, [f"{budget:,}" for budget in budgets])
    axes.tick_params("x", labelrotation=30 * is_narrow(axes))
    axes.set_xlabel("parameters")
    axes.margins(x=0.15)
