"""The NLC paper's figures of untrained networks."""

import math
from textwrap import fill

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from replication.plots.networks import (
    key,
    network_legend,
    rank_correlation,
    scatter_networks,
    width_for,
)
from replication.plots.style import (
    BLUE,
    GREY,
    SERIES,
    VERMILION,
    Room,
    fitted,
    is_narrow,
    legend_above,
    logarithmic,
    notice,
    one_panel,
    two_lines,
)


def nlc_against_region(measured: pd.DataFrame, size: Room = None) -> Figure:
    """Figure 1. A region beyond either end of the search is a triangle on that edge."""
    groups = measured.groupby("data", sort=False)
    figure, (row,) = fitted(
        1,
        groups.ngroups,
        (width_for(groups.ngroups), 4.2),
        size,
        turns=True,
        sharex=True,
        sharey=True,
    )
    edges = {0.0: (0, "v", "region below float64's reach"), math.inf: (1, "^", "region over 100")}
    for (label, rows), axes in zip(groups, row, strict=True):
        logarithmic(axes.xaxis, axes.yaxis)
        title = f"{two_lines(str(label))}\n{rank_correlation(rows, 'nlc', 'region')}"
        axes.set(xlabel="NLC", title=title)
        scatter_networks(axes, rows[~rows.region.isin(edges)], "nlc", "region")
        for region, (height, marker, _) in edges.items():
            beyond = rows[rows.region == region]
            for part, mark in ((beyond[beyond.resolved], marker), (beyond[~beyond.resolved], "x")):
                placed = mark != "x"
                axes.plot(
                    part.nlc if placed else np.ones(len(part)),
                    np.full(len(part), height),
                    mark,
                    color=GREY,
                    clip_on=False,
                    transform=axes.get_xaxis_transform() if placed else axes.transAxes,
                    in_layout=False,
                )
    figure.supylabel("relative size of the informative region", size="medium")

    ends, limits = np.array(row[0].get_xlim()), row[0].get_ylim()
    for axes in row:
        (guide,) = axes.plot(ends, 1 / ends, color=GREY, lw=1, ls="--", zorder=0, label="1 / NLC")
        axes.set(xlim=ends, ylim=limits)
    keys = [
        key(f"{text} ({count})", marker, GREY)
        for region, (_, marker, text) in edges.items()
        if (count := int((measured.resolved & (measured.region == region)).sum()))
    ]
    network_legend(figure, measured, (guide, *keys))
    return figure


def layerwise(measured: pd.DataFrame, size: Room = None) -> Figure:
    """Figure 4, with a panel for each metric, since they share no scale."""
    figure, grid = fitted(3, 1, (9, 6.4), size, sharex=True)
    metrics = (
        ("nlc", "NLC(l, L)", "black"),
        ("gvcs", "GVCS(l)", VERMILION),
        ("correlation", "correlation of two inputs", BLUE),
    )
    for (metric, label, colour), axes in zip(metrics, grid.flat, strict=True):
        _median_and_range(axes, measured, "step", metric, colour, "o")
        axes.set_ylabel(label)
    top, middle, bottom = grid.flat
    logarithmic(top.yaxis, middle.yaxis)

    steps = measured.drop_duplicates("step")
    names = {"input": "input", "normalisation": "batchnorm", "activation": "ReLU"}
    labels = [names.get(row.operation, f"linear to {row.width}") for row in steps.itertuples()]
    bottom.set_xticks(steps.step, labels, rotation=90)
    bottom.set_xlabel("after each operation, in order")
    return figure


def confounders(measured: pd.DataFrame, size: Room = None) -> Figure:
    """A column for each sweep, and a row for each metric. A row shares its scale."""
    groups = measured.groupby("sweep", sort=False)
    figure, grid = fitted(3, groups.ngroups, (10, 6.2), size, sharex="col", sharey="row")
    for (sweep, rows), (nlc, gvcs, correlation) in zip(groups, grid.T, strict=True):
        _median_and_range(nlc, rows, "value", "nlc", "black", "o")
        _median_and_range(gvcs, rows, "value", "gvcs", VERMILION, "o")
        _median_and_range(correlation, rows, "value", "input_correlation", BLUE, "o")
        _median_and_range(correlation, rows, "value", "output_correlation", GREY, "x")
        title = "plain ReLU" if sweep == "depth" else "batchnorm ReLU, depth 10"
        nlc.set_title(fill(title, 10) if is_narrow(nlc) else title)
        correlation.set(xscale="log", xlabel=sweep)
        ticks = rows.value.unique()[:: 1 if sweep == "depth" else 2]
        ticks = ticks[[0, -1]] if is_narrow(nlc) else ticks
        correlation.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
        correlation.margins(x=0.15 if is_narrow(nlc) else 0.05)
        correlation.set_xticks([], minor=True)
    grid[0, 0].set(ylabel="NLC(0, L)", ylim=(0, None))
    grid[1, 0].set_ylabel("GVCS(0)")
    logarithmic(grid[1, 0].yaxis)
    grid[2, 0].set(ylabel="correlation of two inputs")
    keys = [key("", "o", BLUE), key("", "x", GREY)]
    legend_above(figure, keys, ["correlation at the input", "correlation at the output"], 2)
    return figure


def _median_and_range(
    axes: Axes, rows: pd.DataFrame, x: str, y: str, colour: str, marker: str
) -> None:
    spread = rows.groupby(x)[y].agg(["min", "median", "max"])
    axes.fill_between(spread.index, spread["min"], spread["max"], color=colour, alpha=0.15, lw=0)
    axes.plot(spread.index, spread["median"], color=colour, marker=marker)


def transfer(networks: pd.DataFrame, ax: Axes | None = None, size: Room = None) -> Figure:
    """Each architecture's NLC on the other data sets, against that on the last one."""
    table = networks.pivot_table("nlc", "number", "data", sort=False).replace(np.inf, np.nan)
    if table.shape[1] < 2:
        return notice("This comparison needs two data sets")
    figure, axes = one_panel(ax, (6.5, 4.2), size)
    *others, last = table
    for name, (colour, marker) in zip(others, SERIES, strict=False):
        axes.plot(table[last], table[name], marker, color=colour, ms=4, mfc="none", label=name)
    ends = table[last].min(), table[last].max()
    axes.plot(ends, ends, color=GREY, ls="--", lw=1, label="the same NLC")
    logarithmic(axes.xaxis, axes.yaxis)
    axes.set(xlabel=f"NLC on {last}", ylabel="NLC on another data set")
    axes.legend(loc="upper left")
    return figure
