"""The affinity score of single functions."""

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import QuadMesh
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from replication.plots.style import (
    BLUE,
    GREY,
    LIGHT_GREY,
    SCORE_LABEL,
    SERIES,
    SKY,
    VERMILION,
    panels,
    shared_legend,
)


def polynomials(curves: pd.DataFrame) -> Figure:
    groups = curves.groupby("power")
    figure, (row,) = panels(1, groups.ngroups, (9, 2.6), sharey=True)
    for (power, curve), axes in zip(groups, row, strict=True):
        axes.plot(curve.x, curve.y, color=BLUE)
        axes.set(title=f"$y = x^{{{power}}}$: affinity {curve.affinity.iloc[0]:.2f}", xlabel="x")
    row[0].set_ylabel("y")
    return figure


def relu_domains(ranges: pd.DataFrame, shown: tuple[float, ...] = (-2.5, -1.75, -1, 0.5)) -> Figure:
    """Above, ReLU with the ranges that begin at `shown`; below, the score of every range."""
    figure = Figure(figsize=(9, 4.6), layout="constrained")
    names: list = [str(low) for low in shown]
    grid = figure.subplot_mosaic([names, ["all"] * len(shown)], height_ratios=[1, 1.3])
    chosen = ranges.set_index("low", drop=False).loc[list(shown)]
    for name, row in zip(names, chosen.itertuples(), strict=True):
        grid[name].plot([-3, 0, 3], [0, 0, 3], color=BLUE)
        grid[name].axvspan(row.low, row.high, color=SKY, alpha=0.3, lw=0)
        score = "constant" if np.isnan(row.affinity) else f"affinity {row.affinity:.2f}"
        grid[name].set(title=f"[{row.low:g}, {row.high:g}]: {score}", xlabel="x")
    grid[names[0]].set_ylabel("ReLU(x)")

    axes, centres = grid["all"], (ranges.low + ranges.high) / 2
    axes.plot(centres, ranges.affinity, color=BLUE)
    axes.plot(
        (chosen.low + chosen.high) / 2, chosen.affinity, "o", color=VERMILION, label="drawn above"
    )
    constant = centres[ranges.affinity.isna()]
    axes.axvspan(constant.min(), constant.max(), color=LIGHT_GREY, lw=0, label="constant: no score")
    axes.set(
        xlabel="centre of the input range, which is 2 wide", ylabel=SCORE_LABEL, ylim=(0, 1.05)
    )
    axes.legend(loc="lower right")
    return figure


def pooling(scores: pd.DataFrame) -> Figure:
    figure, (row,) = panels(1, 2, (10, 3.8), sharey=True)
    titles = {
        "activate first": "Activate, then pool (the authors' code)",
        "pool first": "Pool, then activate (the slides)",
    }
    for (order, title), axes in zip(titles.items(), row, strict=True):
        kinds = scores[scores.order == order].groupby("reduction", sort=False)
        for shift, (kind, rows), (colour, marker) in zip(
            (-0.2, 0, 0.2), kinds, SERIES, strict=False
        ):
            places = np.arange(len(rows))
            axes.plot(places + shift, rows.affinity, marker, color=colour, markersize=6, label=kind)
        axes.set_xticks(places, rows.activation, rotation=35, ha="right")
        axes.set_title(title)
    row[0].set(ylabel=SCORE_LABEL, ylim=(0, 1.05))
    shared_legend(figure)
    return figure


def shrinkage(scores: pd.DataFrame) -> Figure:
    figure, grid = panels(3, 3, (9, 6), sharex=True, sharey=True)
    labels = {True: "Ledoit-Wolf shrinkage", False: "sample covariance"}
    for (name, rows), axes in zip(scores.groupby("activation", sort=False), grid.flat, strict=True):
        for (shrunk, label), (colour, marker) in zip(labels.items(), SERIES, strict=False):
            line = rows[rows.shrinkage == shrunk]
            axes.plot(line.dimension, line.affinity, marker=marker, color=colour, label=label)
        axes.set(title=name, xlabel="dimension d", ylabel="affinity score", ylim=(0.4, 1))
        axes.label_outer()
    shared_legend(figure)
    return figure


def activation_maps(scores: pd.DataFrame, curves: pd.DataFrame) -> Figure:
    """For each activation, the slides' boxes over σ, and below them a heat map on a finer grid."""
    figure, grid = panels(6, 3, (11, 11.5), height_ratios=[1.5, 1] * 3)
    pairs = zip(grid[0::2].flat, grid[1::2].flat, strict=True)
    for (name, rows), (above, below) in zip(
        scores.groupby("activation", sort=False), pairs, strict=True
    ):
        _boxes(above, rows[rows.grid == "slides"], curves[name])
        above.set_title(name, fontweight="bold")
        mesh = _heat_map(below, rows[rows.grid == "fine"])
    figure.colorbar(
        mesh, ax=grid, label="affinity score", location="bottom", shrink=0.3, pad=0.01, aspect=30
    )
    keys = [
        Patch(color=SKY, label="scores over σ: quartiles and range"),
        Line2D([], [], color=VERMILION, ls="--", label="score on uniform [−20, 20]"),
        Line2D([], [], color=GREY, lw=1, label="the activation (right axis)"),
        Patch(color=LIGHT_GREY, label="constant output: no score"),
    ]
    figure.legend(handles=keys, loc="outside upper center", ncols=4)
    return figure


def _boxes(axes: Axes, rows: pd.DataFrame, curve: pd.Series) -> None:
    by_mean = {mean: group.affinity.dropna() for mean, group in rows.groupby("mean")}
    scored = {mean: values for mean, values in by_mean.items() if len(values)}
    axes.boxplot(
        list(scored.values()),
        positions=list(scored),
        widths=1.3,
        whis=(0, 100),
        patch_artist=True,
        manage_ticks=False,
        boxprops={"facecolor": SKY, "edgecolor": BLUE},
        medianprops={"color": BLUE, "linewidth": 1.5},
        whiskerprops={"color": BLUE},
        capprops={"color": BLUE},
    )
    half_gap = (max(by_mean) - min(by_mean)) / (len(by_mean) - 1) / 2
    for mean in by_mean.keys() - scored.keys():
        axes.axvspan(mean - half_gap, mean + half_gap, color=LIGHT_GREY, lw=0, zorder=0)
    axes.axhline(rows.whole_interval.iloc[0], color=VERMILION, ls="--", lw=1)
    axes.set(xlim=(-21, 21), ylim=(-0.03, 1.05), xlabel="μ", ylabel="affinity score")
    axes.grid(False)

    twin = axes.twinx()
    twin.plot(curve, color=GREY, lw=1)
    twin.tick_params(colors=GREY)
    twin.locator_params(axis="y", nbins=4)
    twin.grid(False)


def _heat_map(axes: Axes, rows: pd.DataFrame) -> QuadMesh:
    table = rows.pivot(index="sigma", columns="mean", values="affinity")
    colours = colormaps["viridis"].with_extremes(bad=LIGHT_GREY)
    mesh = axes.pcolormesh(table.columns, range(len(table)), table, cmap=colours, vmin=0, vmax=1)
    axes.set_yticks(range(len(table)), [f"{sigma:g}" for sigma in table.index])
    axes.set(xlabel="μ, zoomed", ylabel="σ")
    axes.grid(False)
    return mesh
