"""Comparisons across architectures. Each zoo has panels of its own."""

from itertools import cycle

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from scipy.cluster import hierarchy

from replication.metrics.criteria import RIVAL_TITLES
from replication.plots.style import (
    BLUE,
    GREY,
    SCORE_LABEL,
    SERIES,
    SKY,
    VERMILION,
    intervals,
    panels,
    shared_legend,
)
from replication.studies.affinity.comparisons import GROUPS


def history(models: pd.DataFrame) -> Figure:
    """Each model's least, median and greatest score, oldest first, and its accuracy in red."""
    zoos = models.groupby("zoo", sort=False)
    widths = zoos.size() + 1
    size = (max(10, 0.3 * widths.sum()), 4.8)
    figure, (row,) = panels(1, zoos.ngroups, size, sharey=True, width_ratios=widths)
    for (zoo, rows), axes in zip(zoos, row, strict=True):
        places = np.arange(len(rows))
        axes.vlines(places, rows["minimum"], rows["maximum"], color=SKY, lw=2)
        for name, marker in (("maximum", "^"), ("median", "o"), ("minimum", "v")):
            axes.plot(places, rows[name], marker, color=BLUE, markersize=6, label=name)
        axes.set_xticks(
            places,
            rows.model + ", " + rows.year.astype(str),
            rotation=50,
            ha="right",
            rotation_mode="anchor",
        )
        axes.set(title=zoo, ylim=(0, 1.03), xlim=(-0.6, len(rows) - 0.4))
        if rows.accuracy.notna().any():
            twin = axes.twinx()
            twin.plot(
                places + 0.25,
                rows.accuracy,
                "x",
                color=VERMILION,
                markersize=6,
                label="accuracy (right axis)",
            )
            twin.set_ylabel("top-1 accuracy", color=VERMILION)
            twin.set_ylim(0, 1.03)
            twin.yaxis.set_major_formatter(PercentFormatter(1))
            twin.tick_params(colors=VERMILION)
            twin.grid(False)
    row[0].set_ylabel(SCORE_LABEL)
    shared_legend(figure)
    return figure


def accuracy(models: pd.DataFrame, correlations: pd.DataFrame, chosen: dict[str, str]) -> Figure:
    """For each zoo with accuracies: each group's `chosen` statistic, and then all five."""
    zoos = models.dropna(subset="accuracy").groupby("zoo", sort=False)
    figure, grid = panels(zoos.ngroups, 3, (11, 3.6 * zoos.ngroups))
    for (zoo, rows), (*scatters, summary) in zip(zoos, grid, strict=True):
        for number, ((group, name), axes) in enumerate(zip(chosen.items(), scatters, strict=True)):
            members = rows[rows.family.isin(GROUPS[group])].groupby("family", sort=False)
            for (family, each), (colour, marker) in zip(members, cycle(SERIES), strict=False):
                axes.plot(
                    each[name], each.accuracy, marker, color=colour, markersize=6, label=family
                )
            five = correlations[(correlations.zoo == zoo) & (correlations.group == group)]
            r = five.set_index("statistic").loc[name]
            result = (
                f"r = {r.value:.2f} ({r.low:.2f} to {r.high:.2f})" if r.n > 2 else "too few for r"
            )
            axes.set(title=f"{zoo}, {group} models\n{result}, n = {r.n}")
            axes.set(xlabel=f"{name} of the signature", ylabel="top-1 accuracy")
            axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=1))
            axes.locator_params(nbins=5, steps=[1, 2, 5, 10])
            axes.legend(frameon=True)
            style = {"color": ("black", GREY)[number], "marker": "os"[number]}
            intervals(
                summary, five, np.arange(5) + 0.25 * number - 0.12, **style, label=f"{group} models"
            )
        summary.set_yticks(range(5), five.statistic)
        _correlation_axis(summary, "correlation with accuracy, 95% interval")
        summary.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2)
    return figure


def criteria(correlations: pd.DataFrame) -> Figure:
    """For each model, each rival's correlation with the score over its n layers."""
    zoos = correlations.groupby("zoo", sort=False)
    heights = zoos.model.nunique() + 1
    size = (11, 1.6 + 0.24 * heights.sum())
    figure, grid = panels(zoos.ngroups, 5, size, sharex=True, sharey="row", height_ratios=heights)
    for (zoo, rows), row in zip(zoos, grid, strict=True):
        for (name, title), axes in zip(RIVAL_TITLES.items(), row, strict=True):
            each = rows[rows.criterion == name]
            intervals(axes, each, range(len(each)), color=BLUE, marker="o")
            axes.set_title(f"{title}\n{each.value.mean():.2f} ± {each.value.std():.2f}", size=9)
            _correlation_axis(axes, "")
        row[0].set_yticks(range(len(each)), each.model + " (n = " + each.n.astype(str) + ")")
        row[0].set(ylabel=zoo, ylim=(len(each) - 0.3, -0.7))
    grid[-1, 2].set_xlabel(
        "correlation with the affinity score over a model's n layers, 95% interval; "
        "titles give the mean ± s.d. over models"
    )
    return figure


def clustering(distances: dict[str, pd.DataFrame], trees: dict[str, np.ndarray]) -> Figure:
    """For each zoo, the dendrogram, and the distances in its order."""
    heights = [len(each) + 2 for each in distances.values()]
    size = (max(9.5, 0.42 * max(heights)), 2.5 + 0.26 * sum(heights))
    figure, grid = panels(len(distances), 2, size, height_ratios=heights, width_ratios=[1, 1.3])
    for (zoo, matrix), (left, right) in zip(distances.items(), grid, strict=True):
        drawn = hierarchy.dendrogram(
            trees[zoo],
            labels=list(matrix),
            orientation="left",
            leaf_font_size=8,
            link_color_func=lambda _: BLUE,
            ax=left,
        )
        left.set(title=zoo, xlabel="DTW distance, average linkage")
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
