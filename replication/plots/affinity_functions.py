"""The affinity score of single functions."""

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from replication.plots.style import (
    BLUE,
    GREY,
    LIGHT_GREY,
    ORANGE,
    SCORE_LABEL,
    SERIES,
    SKY,
    TEXT_WIDTH,
    VERMILION,
    Inches,
    StyledFigure,
    as_text,
    label_edges,
    panels,
    shared_legend,
    wrapped,
)


def polynomials(curves: pd.DataFrame, size: Inches = (TEXT_WIDTH, 1.9)) -> Figure:
    groups = curves.groupby("power")
    figure, (row,) = panels(1, groups.ngroups, size, sharey=True)
    for (power, curve), axes in zip(groups, row, strict=True):
        axes.plot(curve.x, curve.y, color=BLUE)
        axes.set(title=f"$y = x^{{{power}}}$: score {curve.affinity.iloc[0]:.2f}", xlabel="x")
    row[0].set_ylabel("y")
    return figure


def relu_domains(
    ranges: pd.DataFrame,
    shown: tuple[float, ...] = (-2.5, -1.75, -1, 0.5),
    size: Inches = (TEXT_WIDTH, 4),
) -> Figure:
    """Above, ReLU with the ranges that begin at `shown`; below, the score of every range."""
    figure = StyledFigure(figsize=size, layout="constrained")
    names: list = [str(low) for low in shown]
    grid = figure.subplot_mosaic([names, ["all"] * len(shown)], height_ratios=[1, 1.3])
    chosen = ranges.set_index("low", drop=False).loc[list(shown)]
    for name, row in zip(names, chosen.itertuples(), strict=True):
        grid[name].plot([-3, 0, 3], [0, 0, 3], color=BLUE)
        grid[name].axvspan(row.low, row.high, color=SKY, alpha=0.3, lw=0)
        score = "constant" if np.isnan(row.affinity) else f"score {row.affinity:.2f}"
        grid[name].set(title=f"[{row.low:g}, {row.high:g}]\n{score}", xlabel="x")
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


def pooling(scores: pd.DataFrame, size: Inches = (TEXT_WIDTH, 3)) -> Figure:
    figure, (row,) = panels(1, 2, size, sharey=True)
    titles = {
        "activate first": "Activate, then pool\n(the authors' code)",
        "pool first": "Pool, then activate\n(the slides' definition)",
    }
    for (order, title), axes in zip(titles.items(), row, strict=True):
        kinds = scores[scores.order == order].groupby("reduction", sort=False)
        for shift, (kind, rows), (colour, marker) in zip(
            (-0.2, 0, 0.2), kinds, SERIES, strict=False
        ):
            places = np.arange(len(rows))
            axes.plot(places + shift, rows.affinity, marker, color=colour, markersize=4, label=kind)
        axes.set_xticks(places, rows.activation.map(as_text), rotation=35, ha="right")
        axes.set_title(title)
    row[0].set(ylabel=SCORE_LABEL, ylim=(0, 1.05))
    shared_legend(figure)
    return figure


def shrinkage(scores: pd.DataFrame, size: Inches | None = None) -> Figure:
    groups = scores.groupby("activation", sort=False)
    figure, grid = wrapped(groups.ngroups, (TEXT_WIDTH / 3, 1.3), sharex=True, sharey=True)
    labels = {True: "Ledoit-Wolf shrinkage", False: "sample covariance"}
    for (name, rows), axes in zip(groups, grid, strict=True):
        for (shrunk, label), (colour, marker) in zip(labels.items(), SERIES, strict=False):
            line = rows[rows.shrinkage == shrunk]
            axes.plot(line.dimension, line.affinity, marker=marker, color=colour, label=label)
        axes.set(title=as_text(name), ylim=(min(0.4, scores.affinity.min() - 0.02), 1))
    label_edges(figure, "dimension d", SCORE_LABEL)
    shared_legend(figure)
    if size:
        figure.set_size_inches(size)
    return figure


def activation_maps(
    scores: pd.DataFrame, curves: pd.DataFrame, size: Inches | None = None
) -> Figure:
    """The slides' figure: for each activation and mean, a box over σ. Behind them, its curve.

    Rows whose `grid` is "jittered" get boxes of their own.
    """
    groups = scores.groupby("activation", sort=False)
    figure, grid = wrapped(groups.ngroups, (TEXT_WIDTH / 3, 1.65), sharex=True, sharey=True)
    for (name, rows), axes in zip(groups, grid, strict=True):
        shape = curves[name] - curves[name].min()
        axes.plot(shape / (shape.max() or 1), color=GREY, lw=0.8, label="the activation, rescaled")
        ours, jittered = (rows[rows.grid == grid] for grid in ("slides", "jittered"))
        if jittered.empty:
            _boxes(axes, ours, BLUE, "o", "scores over σ: median, quartiles and range")
        else:
            _boxes(axes, ours, BLUE, "o", "scores over σ: median, quartiles and range", -0.22)
            _boxes(axes, jittered, ORANGE, "s", "the same, with the authors' Σ + 10⁻⁶ I", 0.22)
        _background(axes, ours)
        axes.set_title(as_text(name))
    label_edges(figure, "mean μ of the input", SCORE_LABEL)
    shared_legend(figure, 2)
    if size:
        figure.set_size_inches(size)
    return figure


def _boxes(
    axes: Axes, rows: pd.DataFrame, colour: str, marker: str, label: str, shift: float = 0
) -> None:
    """`shift` moves each box by that share of the gap between two means."""
    quantiles = rows.groupby("mean").affinity.quantile([0, 0.25, 0.5, 0.75, 1]).unstack()
    places = quantiles.index + shift * np.diff(quantiles.index).mean()
    axes.vlines(places, quantiles[0], quantiles[1], colour, lw=0.6)
    axes.vlines(places, quantiles[0.25], quantiles[0.75], colour, lw=2.6, alpha=0.55)
    axes.plot(places, quantiles[0.5], marker, color=colour, markersize=2.6, mew=0, label=label)


def _background(axes: Axes, rows: pd.DataFrame) -> None:
    means = np.unique(rows["mean"])
    gap = np.diff(means).mean()
    # Narrow inputs lose their scores first, and the box of the others lies lower.
    constant = rows.affinity.isna().groupby(rows["mean"])
    for where, alpha, label in (
        (constant.any() & ~constant.all(), 0.35, "output constant for some σ, which are left out"),
        (constant.all(), 1, "output constant for every σ: no score"),
    ):
        bands = [(mean - gap / 2, gap) for mean in means[where]]
        axes.broken_barh(bands, (-1, 3), color=LIGHT_GREY, alpha=alpha, lw=0, zorder=0, label=label)
    label = "score on uniform [−20, 20]"
    axes.axhline(rows.whole_interval.iloc[0], color="black", ls="--", lw=0.8, label=label)
    axes.set(xlim=(-21, 21), ylim=(-0.04, 1.08), xticks=range(-20, 21, 10), yticks=[0, 0.5, 1])
    axes.grid(False)


def heat_maps(scores: pd.DataFrame, size: Inches | None = None) -> Figure:
    """The same scores on the finer grid, which does not step over a kink at 0."""
    groups = scores[scores.grid == "fine"].groupby("activation", sort=False)
    figure, grid = wrapped(groups.ngroups, (TEXT_WIDTH / 3, 1.4), sharex=True, sharey=True)
    colours = colormaps["viridis"].with_extremes(bad=LIGHT_GREY)
    for (name, rows), axes in zip(groups, grid, strict=True):
        table = rows.pivot(index="sigma", columns="mean", values="affinity")
        mesh = axes.pcolormesh(
            table.columns, range(len(table)), table, cmap=colours, vmin=0, vmax=1
        )
        axes.set_yticks(range(len(table)), [f"{sigma:g}" for sigma in table.index])
        axes.set(title=as_text(name), xticks=range(-8, 9, 4))
        axes.grid(False)
    label_edges(figure, "mean μ of the input", "its standard deviation σ")
    figure.colorbar(mesh, ax=grid, label="affinity score; grey has none", aspect=30)
    if size:
        figure.set_size_inches(size)
    return figure


def theorems(sides: pd.DataFrame, size: Inches | None = None) -> Figure:
    """How near each random pair comes to the two bounds. A ratio above 1 would refute one."""
    figure, (row,) = panels(1, 2, size or (TEXT_WIDTH, 2.8), sharey=True)
    ratios = {
        "Gelbrich's bound": ("W₂ of the Gaussians ÷ true W₂", sides.gaussian / sides.exact),
        "The upper bound": ("W₂(TX, Y) ÷ √(2 tr Σ(Y))", sides.residual),
    }
    for (title, (label, ratio)), axes in zip(ratios.items(), row, strict=True):
        for (kind, rows), (colour, marker) in zip(sides.groupby("kind"), SERIES, strict=False):
            axes.plot(rows.trial + 1, ratio[rows.index], marker, color=colour, label=f"Y is {kind}")
        axes.axhline(1, color=GREY, ls="--", lw=1, zorder=0, label="the bound")
        axes.set(title=title, xlabel="random pair", ylabel=label)
    shared_legend(figure)
    return figure
