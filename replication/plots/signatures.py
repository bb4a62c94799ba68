"""Non-linearity signatures: the affinity score against depth."""

from collections.abc import Iterable, Mapping
from itertools import cycle, product

import pandas as pd
import seaborn as sns
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from replication.errors import BadInput
from replication.plots.style import (
    GREY,
    LIGHT_GREY,
    SCORE_LABEL,
    SERIES,
    TEXT_WIDTH,
    VERMILION,
    Inches,
    as_text,
    one_panel,
    panels,
    shared_legend,
)

COLUMNS = 3
# An Inception block has ten calls, so the markers come round again with other fillings.
CALL_STYLES = list(product(("full", "none", "left", "top"), SERIES))


def plot_signatures(
    tables: Mapping[str, pd.DataFrame] | pd.DataFrame,
    ax: Axes | None = None,
    size: Inches = (7, 3.8),
) -> Figure:
    """Results of `nonlinearity_signature` on one pair of axes, each under its name.

    Models with different numbers of activations are drawn against their relative depth. A table
    that has a `floor` shows it as a dotted line, and a cross marks a call without a score.
    It draws on `ax` if that is given, and otherwise on a new figure of `size` inches.
    """
    tables = {"signature": tables} if isinstance(tables, pd.DataFrame) else tables
    if not isinstance(tables, Mapping) or not tables:
        raise BadInput("pass a signature, or a dict from names to signatures")
    for name, table in tables.items():
        if not isinstance(table, pd.DataFrame) or not {"layer", "affinity"} <= set(table):
            raise BadInput(f"{name!r} is not a result of nonlinearity_signature")

    figure, axes = one_panel(ax, size)
    relative = len({table.layer.max() for table in tables.values()}) > 1
    lines: list[Artist] = []
    for number, (table, (colour, marker)) in enumerate(zip(tables.values(), cycle(SERIES))):
        depth = (table.layer - 1) / max(table.layer.max() - 1, 1) if relative else table.layer
        dashes = ("-", "--", "-.")[number // len(SERIES) % 3]
        lines += axes.plot(
            depth, table.affinity, color=colour, lw=1, ms=4, marker=marker, ls=dashes
        )
        unscored = depth[table.affinity.isna()]
        axes.plot(unscored, [0] * len(unscored), "x", color=colour, clip_on=False)
        if "floor" in table:
            axes.plot(depth, table.floor, color=colour, ls=":", lw=1.3)

    names = list(map(as_text, tables))
    if any("floor" in table for table in tables.values()):
        lines += axes.plot([], color=GREY, ls=":", lw=1.3)
        names.append("an independent output")
    if any(table.affinity.isna().any() for table in tables.values()):
        lines += axes.plot([], "x", color="black")
        names.append("no score")
    if ax:
        axes.legend(lines, names)
    else:
        figure.legend(lines, names, loc="outside upper center", ncols=min(4, len(names)))
    axes.set(xlabel="relative depth", ylabel=SCORE_LABEL, ylim=(0, 1.03))
    if not relative:
        _depth_axis(axes)
    return figure


def signatures(measured: pd.DataFrame, size: Inches | None = None) -> Figure:
    """A panel for each `model`. With several batches: their mean and standard deviation.

    Each `zoo` has rows of its own. The columns `published_minimum`, `_median` and `_maximum`, if
    there, are drawn as the authors'.
    """
    zoos = measured.groupby("zoo", sort=False) if "zoo" in measured else [("", measured)]
    lines = []
    for _, zoo in zoos:
        order = [name for name in ("year", "parameters", "model") if name in zoo]
        models = [rows for _, rows in zoo.groupby(order, dropna=False)]
        width = 2 if len(models) == 4 else COLUMNS
        lines += [models[start : start + width] for start in range(0, len(models), width)]

    columns = max(map(len, lines))
    size = size or (TEXT_WIDTH, 0.6 + 2.15 * len(lines))
    figure, grid = panels(len(lines), columns, size)
    for line, row in zip(lines, grid, strict=True):
        for rows, axes in zip(line, row, strict=False):
            _signature(axes, rows)
            axes.set_title(_title(rows), size=9, parse_math=False)
        row[0].set_ylabel(SCORE_LABEL)
        for axes in row[len(line) :]:
            axes.remove()
    shared_legend(figure, 4)
    return figure


def _title(rows: pd.DataFrame) -> str:
    first = rows.iloc[0]
    if "pretrained" in rows and rows.pretrained.eq(False).any():
        return f"{first.model}, untrained"
    if not first.get("accuracy", 0) > 0:
        return first.model
    where = "on CIFAR-10" if pd.notna(first.get("trained_on")) else "(published)"
    return f"{first.model}\n{first.accuracy:.1%} correct {where}"


def _signature(axes: Axes, rows: pd.DataFrame) -> None:
    layers = rows.groupby("layer").agg(
        score=("affinity", "mean"), spread=("affinity", "std"), position=("position", "first")
    )
    axes.plot(layers.score, color=LIGHT_GREY, lw=1)
    styles = dict(zip(range(1, layers.position.max() + 1), cycle(CALL_STYLES), strict=False))
    for position, calls in layers.groupby("position"):
        filling, (colour, marker) = styles.get(position, ("full", ("black", "*")))
        label = f"call {position} in its block" if position else "outside any block"
        size = (3 if len(layers) > 100 else 4) if position else 6
        axes.plot(calls.score, marker, color=colour, fillstyle=filling, ms=size, label=label)
        axes.vlines(calls.index, calls.score - calls.spread, calls.score + calls.spread, colour)
    if "floor" in rows:
        floor = rows.groupby("layer").floor.mean()
        axes.plot(floor, color=GREY, ls=":", lw=1.3, label="an independent output")
    if pd.notna((first := rows.iloc[0]).get("published_median")):
        low, high = first.published_minimum, first.published_maximum
        axes.axhspan(low, high, color=VERMILION, alpha=0.1, lw=0, label="the authors' range")
        axes.axhline(first.published_median, color=VERMILION, lw=0.8, label="the authors' median")
    if len(unscored := layers.index[layers.score.isna()]):
        axes.plot(
            unscored, [0] * len(unscored), "x", color="black", clip_on=False, label="no score"
        )
    _depth_axis(axes)


def overlaid(
    measured: pd.DataFrame, by: str, label: str = "{}", size: Inches = (TEXT_WIDTH, 2.8)
) -> Figure:
    """One model under each `convention`, with a colour for each value of the column `by`."""
    conventions = measured.groupby("convention", sort=False)
    figure, (row,) = panels(1, conventions.ngroups, size, sharey=True)
    for (convention, rows), axes in zip(conventions, row, strict=True):
        _lines(axes, ((label.format(value), each) for value, each in rows.groupby(by)))
        axes.set_title(f"{measured.model.iloc[0]},\npooled as in {convention}")
    row[0].set_ylabel(SCORE_LABEL)
    shared_legend(figure)
    return figure


def conventions(pair: pd.DataFrame, size: Inches = (TEXT_WIDTH, 2.8)) -> Figure:
    """A panel for each `convention`, with two models against their relative depth."""
    groups = pair.groupby("convention", sort=False)
    figure, (row,) = panels(1, groups.ngroups, size, sharey=True)
    for (convention, rows), axes in zip(groups, row, strict=True):
        medians = []
        for (model, calls), (colour, marker) in zip(rows.groupby("model"), SERIES, strict=False):
            depth = (calls.layer - 1) / (calls.layer.max() - 1)
            axes.plot(
                depth, calls.affinity, marker=marker, color=colour, lw=0.5, ms=2.5, label=model
            )
            axes.axhline(calls.affinity.median(), color=colour, ls="--", lw=1)
            medians.append(f"{calls.affinity.median():.2f}")
        name = convention.replace(", ", ",\n")
        axes.set_title(f"{name}\nmedians {', '.join(medians)}", size=8.5)
        axes.set(xlabel="relative depth", xticks=[0, 0.5, 1], ylim=(0, 1.03))
    row[0].set_ylabel(SCORE_LABEL)
    shared_legend(figure)
    return figure


def deviations(measured: pd.DataFrame, size: Inches | None = None) -> Figure:
    """For each model and data set, a box over the layers."""
    groups = measured.groupby("convention", sort=False)
    size = size or (TEXT_WIDTH, 1.2 + 0.5 * measured.model.nunique())
    figure, (row,) = panels(1, groups.ngroups, size, sharex=True, sharey=True)
    palette = [colour for colour, _ in SERIES[: measured.dataset.nunique()]]
    for (convention, rows), axes in zip(groups, row, strict=True):
        sns.boxplot(
            rows,
            x="deviation",
            y="model",
            hue="dataset",
            palette=palette,
            whis=(0, 100),
            gap=0.2,
            ax=axes,
        )
        axes.axvline(0, color="black", lw=0.8, zorder=0)
        axes.set(title=f"Pooled as in {convention}", xlabel=None, ylabel=None)
        axes.get_legend().remove()
    figure.supxlabel("score less that on ImageNet: quartiles and range over layers", size="medium")
    shared_legend(figure)
    return figure


def _lines(axes: Axes, series: Iterable[tuple[str, pd.DataFrame]]) -> None:
    """A line for each seed `number`, with a band of one standard deviation over batches."""
    for (label, rows), (colour, marker) in zip(series, cycle(SERIES), strict=False):
        for _, seed in rows.groupby("number"):
            mean, spread = (
                seed.groupby("layer").affinity.mean(),
                seed.groupby("layer").affinity.std(),
            )
            axes.plot(mean, marker=marker, color=colour, lw=0.8, ms=3, label=label)
            axes.fill_between(
                mean.index, mean - spread, mean + spread, color=colour, alpha=0.15, lw=0
            )
    _depth_axis(axes)


def _depth_axis(axes: Axes) -> None:
    axes.set(xlabel="activation call, in order", ylim=(0, 1.03))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, nbins=6, min_n_ticks=1))
