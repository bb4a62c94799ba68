"""The affinity score of single functions."""

import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import QuadMesh
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from replication.plots.style import BLUE, GREY, LIGHT_GREY, SKY, VERMILION, panels


def polynomials(curves: pd.DataFrame) -> Figure:
    groups = curves.groupby("power")
    figure, (row,) = panels(1, groups.ngroups, (9, 2.6), sharey=True)
    for (power, curve), axes in zip(groups, row, strict=True):
        axes.plot(curve.x, curve.y, color=BLUE)
        axes.set(title=f"$y = x^{{{power}}}$: affinity {curve.affinity.iloc[0]:.2f}", xlabel="x")
    row[0].set_ylabel("y")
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
