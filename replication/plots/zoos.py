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
    VERMILION,
    as_text,
    intervals,
    notice,
    panels,
    say,
    shared_legend,
)
from replication.studies.affinity.comparisons import GROUPS


def history(models: pd.DataFrame) -> Figure:
    """Each model's least, median and greatest score, oldest first, and below them its accuracy.

    The columns `published_minimum`, `_median` and `_maximum`, if there, are drawn as the authors'.
    """
    zoos = models.groupby("zoo", sort=False)
    widths, known = zoos.size() + 2, models.accuracy.notna().any()
    figure, grid = panels(
        1 + known,
        zoos.ngroups,
        (max(10, 0.33 * widths.sum()), 4.6 + known),
        sharex="col",
        sharey="row",
        width_ratios=widths,
        height_ratios=[3, 1][: 1 + known],
    )
    for (zoo, rows), column in zip(zoos, grid.T, strict=True):
        places = np.arange(len(rows))
        _ranges(column[0], places, rows, "", BLUE, "o", "ours: minimum, median and maximum")
        if "published_median" in rows and rows.published_median.notna().any():
            label = "the authors', with torchvision's weights"
            _ranges(column[0], places + 0.28, rows, "published_", VERMILION, "s", label)
        column[0].set(title=zoo, ylim=(0, 1.03), xlim=(-0.6, len(rows) - 0.3))
        if rows.accuracy.notna().any():
            column[1].plot(places, rows.accuracy, "D", color="black")
        elif known:
            column[1].text(0.5, 0.5, "not known", ha="center", transform=column[1].transAxes)
        names = [
            as_text(name) if pd.isna(year) else f"{as_text(name)}, {year:.0f}"
            for name, year in zip(rows.model, rows.year, strict=True)
        ]
        column[-1].set_xticks(places, names, rotation=50, ha="right", rotation_mode="anchor")
    grid[0, 0].set_ylabel(SCORE_LABEL)
    if known:
        grid[1, 0].set_ylabel("accuracy")
        grid[1, 0].yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    shared_legend(figure)
    return figure


def _ranges(
    axes: Axes,
    places: np.ndarray,
    rows: pd.DataFrame,
    prefix: str,
    colour: str,
    marker: str,
    label: str,
) -> None:
    axes.vlines(places, rows[f"{prefix}minimum"], rows[f"{prefix}maximum"], colour, lw=2, alpha=0.5)
    axes.plot(places, rows[f"{prefix}median"], marker, color=colour, markersize=5, label=label)


def accuracy(models: pd.DataFrame, correlations: pd.DataFrame, chosen: dict[str, str]) -> Figure:
    """For each zoo with accuracies: each group's `chosen` statistic, and then all five."""
    zoos = models.dropna(subset="accuracy").groupby("zoo", sort=False)
    if not zoos.ngroups:
        return notice("No model of this run has a known accuracy")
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
            if members.ngroups:
                axes.legend(frameon=True)
            else:
                say(axes, "none in this run")
            style = {"color": ("black", GREY)[number], "marker": "os"[number]}
            intervals(
                summary, five, np.arange(5) + 0.25 * number - 0.12, **style, label=f"{group} models"
            )
        summary.set_yticks(range(5), five.statistic)
        _correlation_axis(summary, "correlation with accuracy, 95% interval")
        summary.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2)
    return figure


def criteria(correlations: pd.DataFrame) -> Figure:
    """For each model, each rival's correlation with the score over its n layers.

    The columns `published`, `published_mean` and `published_sd`, if there, are the authors'.
    """
    if correlations.empty:
        return notice("No model of this run has enough layers for a correlation")
    zoos = correlations.groupby("zoo", sort=False)
    heights = zoos.model.nunique() + 1
    size = (11, 1.8 + 0.3 * heights.sum())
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
            axes.set_title(f"{title}\n{average}", size=9)
            _correlation_axis(axes, "")
        layers = rows.groupby("model", sort=False).n.max()
        row[0].set_yticks(
            range(len(each)), [f"{as_text(model)} (n = {n})" for model, n in layers.items()]
        )
        row[0].set(ylabel=zoo, ylim=(len(each) - 0.3, -0.7))
    grid[-1, 2].set_xlabel(
        "correlation with the affinity score over a model's n layers, 95% interval; "
        "titles give the mean ± s.d. over models"
    )
    if "published" in correlations:
        shared_legend(figure)
    return figure


def _published(axes: Axes, rows: pd.DataFrame) -> None:
    mean, deviation = rows.published_mean.iloc[0], rows.published_sd.iloc[0]
    label = "the authors' mean ± s.d. over 33 models"
    axes.axvspan(mean - deviation, mean + deviation, color=VERMILION, alpha=0.12, lw=0, label=label)
    label = "the authors', for this architecture with other weights"
    axes.plot(rows.published, np.arange(len(rows)) + 0.25, "s", color=VERMILION, label=label)


def clustering(distances: dict[str, pd.DataFrame], trees: dict[str, np.ndarray]) -> Figure:
    """For each zoo, the dendrogram, and the distances in its order."""
    heights = [len(each) + 2 for each in distances.values()]
    size = (max(9.5, 0.42 * max(heights)), 2.5 + 0.26 * sum(heights))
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
