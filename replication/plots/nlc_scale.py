"""The same architectures at several sizes."""

from itertools import cycle

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from replication.plots.networks import NLC_LABEL, error_axis
from replication.plots.style import GREY, SERIES, logarithmic, notice, panels, shared_legend

NLC_RANGE = (0.5, 1e6)  # a point beyond is drawn at the edge
LINES = (("black", "o"), (GREY, "D"), ("#B0B0B0", "v"))


def sizes(measured: pd.DataFrame, summary: pd.DataFrame) -> Figure:
    """Above, each network, and its match at the size that has most. Below, the `summary`."""
    if measured.empty:
        return notice("This exhibit needs waveform-noise, which is not in this run")
    figure, (above, below) = panels(2, 3, (10.5, 6.8))
    measured = measured.assign(nlc=measured.nlc.where(measured.resolved, np.inf).clip(*NLC_RANGE))
    counts = measured.budget.value_counts()
    base = counts.index[counts == counts.max()].max()
    reference = measured[measured.budget == base].set_index("number")

    for (budget, rows), (colour, marker) in zip(
        measured.groupby("budget"), cycle(SERIES), strict=False
    ):
        style = {"color": colour, "alpha": 0.75, "markersize": 3.5}
        label = f"{budget:,} parameters ({len(rows)} networks)"
        above[0].plot(rows.nlc, rows.test_error, marker, label=label, **style)
        if budget != base:
            for axes, column in zip(above[1:], ("nlc", "test_error"), strict=True):
                axes.plot(reference[column][rows.number], rows[column], marker, **style)

    error_axis(above[0], measured)
    logarithmic(above[0].xaxis, above[1].xaxis, above[1].yaxis, above[2].xaxis, above[2].yaxis)
    above[0].set(xlabel=f"{NLC_LABEL}, capped at 10⁶", title="Figure 2 at each size")
    for axes, column, name in ((above[1], "nlc", "NLC"), (above[2], "test_error", "test error")):
        ends = [measured[column].min(), measured[column].max()]
        axes.plot(ends, ends, color=GREY, ls="--", lw=1, zorder=0)
        axes.set(xlabel=f"{name} at {base:,} parameters", ylabel=f"{name} at another size")
        axes.set_title(f"Each architecture's {name}")
    for axis in (above[2].xaxis, above[2].yaxis):
        axis.set_major_formatter(PercentFormatter(1, decimals=0))

    for (statistic, rows), axes in zip(
        summary.groupby("statistic", sort=False), below, strict=True
    ):
        _by_size(axes, rows)
        axes.set_ylabel(f"{statistic}, 95% interval")
    below[0].yaxis.set_major_formatter(PercentFormatter(1))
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
    axes.set_xlabel("parameters")
    axes.margins(x=0.15)
