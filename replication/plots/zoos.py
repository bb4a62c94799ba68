"""Comparisons across architectures. The authors' numbers are always vermilion squares."""

import textwrap
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike
from scipy.cluster import hierarchy

from replication.metrics.criteria import RIVAL_TITLES
from replication.networks.catalogue import AUTHORS_WEIGHTS
from replication.plots.style import (
    BLUE,
    GREY,
    SCORE_LABEL,
    TEXT_WIDTH,
    VERMILION,
    Inches,
    as_text,
    intervals,
    notice,
    panels,
    percent,
    say,
    shared_legend,
)
from replication.studies.affinity.comparisons import GROUPS, STATISTICS

THEIRS = "published by the authors"


def history(
    models: pd.DataFrame, authors: pd.DataFrame | None = None, size: Inches | None = None
) -> Figure:
    """Each model's least, median and greatest score, oldest first. Below, the `authors`' own.

    The columns `published_minimum`, `_median` and `_maximum`, if there, are drawn as the authors'.
    """
    rows = 1 if authors is None else 2
    figure, grid = panels(rows, 1, size or (max(TEXT_WIDTH, 0.25 * len(models)), 0.9 + 2.1 * rows))
    axes, places = grid[0, 0], np.arange(len(models))
    _ranges(axes, places, models, "", "ours: minimum, median and maximum")
    if "published_median" in models and models.published_median.notna().any():
        _ranges(axes, places + 0.2, models, "published_", THEIRS)
    names = [
        as_text(name) if pd.isna(year) else f"{as_text(name)}, {year:.0f}"
        for name, year in zip(models.model, models.year, strict=True)
    ]
    axes.set_xticks(places, names, rotation=30, ha="right", rotation_mode="anchor")
    if (known := models.accuracy.notna()).any():
        style: dict[str, Any] = {"color": "black", "lw": 1, "ls": "--", "marker": "x"}
        axes.plot(
            places[known], models.accuracy[known], label="top-1 accuracy (published)", **style
        )
        right = axes.secondary_yaxis("right", ylabel="top-1 accuracy")
        right.yaxis.set_major_formatter(percent)
    axes.set(title="The models of this run", xlim=(-0.6, len(models) - 0.4))

    if authors is not None:
        axes, authors = grid[1, 0], authors.sort_values("year", kind="stable")
        authors = authors.assign(
            place=np.arange(len(authors)) + 3 * pd.factorize(authors.family)[0]
        )
        _ranges(axes, authors.place, authors.add_prefix("published_"), "published_", THEIRS)
        families = authors.groupby("family")[["place", "year"]].mean()
        names = [f"{family}\n{year:.0f}" for family, year in families.year.items()]
        axes.set_xticks(families.place, names, size=7)
        axes.set_title(f"The authors' {len(authors)} models, read from their figure")
    for axes in grid.flat:
        axes.set(ylabel=SCORE_LABEL, ylim=(0, 1.03))
        axes.grid(axis="x", visible=False)
    shared_legend(figure)
    return figure


def _ranges(axes: Axes, places: ArrayLike, rows: pd.DataFrame, prefix: str, label: str) -> None:
    colour, marker = (VERMILION, "s") if prefix else (BLUE, "o")
    axes.vlines(places, rows[f"{prefix}minimum"], rows[f"{prefix}maximum"], colour, lw=2, alpha=0.5)
    axes.plot(places, rows[f"{prefix}median"], marker, color=colour, markersize=5, label=label)


def accuracy(
    models: pd.DataFrame,
    correlations: pd.DataFrame,
    chosen: dict[str, str],
    authors: pd.DataFrame | None = None,
    size: Inches = (TEXT_WIDTH, 3.2),
) -> Figure:
    """For one zoo: each group's `chosen` statistic against accuracy, and then all five statistics.

    The `authors`' models are drawn too, where they have both numbers.
    """
    if (known := models.dropna(subset="accuracy")).empty:
        return notice("No model of this run has a known accuracy")
    figure, ((*scatters, summary),) = panels(1, 3, size, width_ratios=[3, 3, 2])
    small = known.zoo.eq("small zoo").all()
    for number, ((group, name), axes) in enumerate(zip(chosen.items(), scatters, strict=True)):
        _named_points(
            axes, known[known.family.isin(GROUPS[group])], name, BLUE, "o", "measured here"
        )
        if authors is not None and name in authors:
            theirs = authors[authors.family.isin(GROUPS[group])]
            _named_points(axes, theirs, name, VERMILION, "s", THEIRS)
        five = correlations[correlations.group == group]
        r = five.set_index("statistic").loc[name]
        result = f"r = {r.value:.2f} ({r.low:.2f} to {r.high:.2f})" if r.n > 2 else "too few for r"
        axes.set_title(f"{group} models (n = {r.n})\n{result}", size=9)
        axes.set_xlabel(f"{name} of the signature")
        axes.set_ylabel("accuracy on CIFAR-10" if small else "published accuracy on ImageNet")
        axes.yaxis.set_major_formatter(percent)
        axes.locator_params(nbins=5, steps=[1, 2, 5, 10])
        axes.margins(0.3, 0.12)
        if r.n > 2:
            style = {"color": ("black", GREY)[number], "marker": "D^"[number]}
            intervals(summary, five, np.arange(5) + 0.2 * number, **style, label=f"{group} models")
    summary.set_yticks(range(len(STATISTICS)), STATISTICS)
    summary.set_title("All five statistics", size=9)
    _correlation_axis(summary, "r with accuracy,\n95% interval")
    if not summary.collections:
        say(summary, "too few models")
    shared_legend(figure)
    return figure


def _named_points(
    axes: Axes, rows: pd.DataFrame, x: str, colour: str, marker: str, label: str
) -> None:
    axes.plot(rows[x], rows.accuracy, marker, color=colour, markersize=6, label=label)
    # The authors' names go right of their points. Ours go above, or left if a point is in the way.
    for name, across, up in rows[["model", x, "accuracy"]].itertuples(index=False):
        offset, side = ((6, -3), "left") if label == THEIRS else ((0, 5), "center")
        just_above = rows[(rows.accuracy - up).between(0, 0.01, "right")]
        if label != THEIRS and ((just_above[x] - across).abs() < 0.05).any():
            offset, side = (-5, -4), "right"
        axes.annotate(
            as_text(name), (across, up), offset, textcoords="offset points", ha=side, size=7
        )


def criteria(correlations: pd.DataFrame, size: Inches | None = None) -> Figure:
    """For each model, each rival's correlation with the score over its n layers.

    The columns `published`, `published_mean` and `published_sd`, if there, are the authors'.
    """
    if correlations.empty:
        return notice("No model of this run has enough layers for a correlation")
    zoos = correlations.groupby("zoo", sort=False)
    heights = zoos.model.nunique() + 1
    size = size or (TEXT_WIDTH, 1.5 + 0.21 * heights.sum())
    figure, grid = panels(zoos.ngroups, 5, size, sharex=True, sharey="row", height_ratios=heights)
    for (zoo, rows), row in zip(zoos, grid, strict=True):
        for (name, title), axes in zip(RIVAL_TITLES.items(), row, strict=True):
            each = rows[rows.criterion == name]
            intervals(axes, each, range(len(each)), color=BLUE, marker="o", label="ours")
            if "published" in each:
                _published(axes, each)
            known = each.value.dropna()
            spread = f" ± {known.std():.2f}" if len(known) > 1 else ""
            average = f"{known.mean():.2f}{spread}" if len(known) else "constant: no value"
            axes.set_title(f"{textwrap.fill(title, 13)}\n{average}", size=8.5)
            _correlation_axis(axes, "")
        layers = rows.groupby("model", sort=False).n.max()
        row[0].set_yticks(
            range(len(each)), [f"{as_text(model)} (n = {n})" for model, n in layers.items()]
        )
        row[0].set(ylabel=zoo, ylim=(len(each) - 0.3, -0.7))
    figure.supxlabel(
        "correlation with the affinity score over a model's n layers, with its 95% interval\n"
        "(titles give the mean ± s.d. over models)",
        size="medium",
    )
    if "published" in correlations:
        shared_legend(figure, 2)
    return figure


def _published(axes: Axes, rows: pd.DataFrame) -> None:
    mean, deviation = rows.published_mean.iloc[0], rows.published_sd.iloc[0]
    label = "the authors' mean ± s.d. over 33 models"
    axes.axvspan(mean - deviation, mean + deviation, color=VERMILION, alpha=0.12, lw=0, label=label)
    places, same = np.arange(len(rows)) + 0.25, rows.model.isin(AUTHORS_WEIGHTS)
    for chosen, filling, weights in ((same, "full", "the same"), (~same, "none", "other")):
        if rows.published[chosen].notna().any():
            style: dict[str, Any] = {"color": VERMILION, "fillstyle": filling}
            label = f"the authors', with {weights} weights"
            axes.plot(rows.published[chosen], places[chosen], "s", label=label, **style)


def clustering(
    distances: dict[str, pd.DataFrame], trees: dict[str, np.ndarray], size: Inches | None = None
) -> Figure:
    """For each zoo, the dendrogram, and the distances in its order."""
    heights = [len(each) + 2 for each in distances.values()]
    size = size or (max(TEXT_WIDTH, 0.35 * max(heights)), 1.2 + 0.18 * sum(heights))
    figure, grid = panels(len(distances), 2, size, height_ratios=heights, width_ratios=[1, 1.3])
    for (zoo, matrix), (left, right) in zip(distances.items(), grid, strict=True):
        if len(matrix) < 2:
            say(left, f"{zoo}: one model makes no tree")
            right.set_axis_off()
            continue
        drawn = hierarchy.dendrogram(
            trees[zoo],
            labels=list(matrix),
            orientation="left",
            leaf_font_size=8,
            link_color_func=lambda _: BLUE,
            ax=left,
        )
        left.set(title=zoo, xlabel="distance, average linkage")
        left.grid(axis="y", visible=False)
        left.spines["left"].set_visible(False)
        ordered = matrix.loc[drawn["ivl"], drawn["ivl"][::-1]]
        mesh = right.pcolormesh(ordered, cmap="viridis", vmin=0)
        right.set_xticks(
            np.arange(len(matrix)) + 0.5,
            ordered.columns,
            rotation=40,
            ha="right",
            rotation_mode="anchor",
        )
        right.set_yticks([])
        figure.colorbar(mesh, ax=right, label="DTW distance", aspect=1.5 * len(matrix) + 3)
    return figure


def _correlation_axis(axes: Axes, label: str) -> None:
    axes.axvline(0, color=GREY, lw=0.8, zorder=0)
    axes.set(xlim=(-1.08, 1.08), xlabel=label, xticks=[-1, 0, 1])
