"""Our own results, which set the two metrics side by side."""

from itertools import cycle

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import (
    LogLocator,
    MaxNLocator,
    NullFormatter,
    PercentFormatter,
)

from replication.plots.style import (
    BLUE,
    GREY,
    ORANGE,
    SERIES,
    VERMILION,
    intervals,
    panels,
    shared_legend,
    two_lines,
)

STATES = {"untrained": (ORANGE, "s"), "trained": (BLUE, "o")}


def activations(cells: pd.DataFrame) -> Figure:
    """A panel for each activation, and a point for each μ and σ."""
    figure, grid = panels(3, 3, (10, 7.6), sharex=True, sharey=True)
    r = np.linspace(0, 1, 200)
    for (name, rows), axes in zip(cells.groupby("activation", sort=False), grid.flat, strict=True):
        axes.plot(
            1 - np.sqrt(1 - r),
            np.sqrt(2 - r**2),
            color=GREY,
            ls="--",
            lw=1,
            label="least NLC for a rising function",
        )
        for (sigma, each), (colour, marker) in zip(rows.groupby("sigma"), SERIES, strict=True):
            rising = each[each.correlation >= 0]
            axes.plot(rising.affinity, rising.nlc_tau, marker, color=colour, label=f"σ = {sigma:g}")
        falling = rows[rows.correlation < 0]
        axes.plot(falling.affinity, falling.nlc_tau, "x", color="black", label="falling on average")
        axes.set(
            title=name, xlabel="affinity score", ylabel=r"NLC$_\tau$", xlim=(0, 1.03), yscale="log"
        )
        axes.label_outer()
    grid[0, 0].set_yticks([1, 1.5, 2, 3], ["1", "1.5", "2", "3"])
    grid[0, 0].yaxis.set_minor_formatter(NullFormatter())
    shared_legend(figure, 4)
    return figure


def predictors(ranking: pd.DataFrame) -> Figure:
    groups = ranking.groupby("data", sort=False)
    figure, grid = panels(2, groups.ngroups, (10, 5.6), sharex="row", sharey="row")
    for (label, rows), (above, below) in zip(groups, grid.T, strict=True):
        rivals = rows[1:].assign(value=rows.lead, low=rows.lead_low, high=rows.lead_high)
        for axes, shown, colour in ((above, rows, BLUE), (below, rivals, VERMILION)):
            intervals(axes, shown, range(len(shown)), color=colour, marker="o")
            axes.set_yticks(range(len(shown)), shown.predictor)
            axes.set_ylim(len(shown) - 0.5, -0.5)
            axes.axvline(0, color=GREY, lw=0.8, zorder=0)
        above.set(
            title=f"{two_lines(str(label))}, n = {rows.n.iloc[0]}",
            xlabel="rank correlation with test error",
        )
        below.set_xlabel("the NLC's correlation less this one's")
    return figure


def search(curves: pd.DataFrame, savings: pd.DataFrame) -> Figure:
    """Above, the course of the median search. Below, what each filter saves."""
    groups = curves.groupby("data", sort=False)
    figure, grid = panels(2, groups.ngroups, (10, 5), height_ratios=[3, 1.1])
    filters = savings.groupby("chosen_on", sort=False).threshold.first()
    styles = dict(zip(filters.index, cycle(SERIES), strict=False))
    for (label, rows), (above, below) in zip(groups, grid.T, strict=True):
        plain = rows[rows.chosen_on == ""]
        above.plot(plain.epochs, plain.error, color="black", label="no filter")
        judged = savings[savings.data == label]
        for place, source in enumerate(judged.chosen_on):
            (colour, marker), line = styles[source], rows[rows.chosen_on == source]
            name = f"NLC ≤ {filters[source]:.2f}, chosen on {source}"
            above.plot(
                line.epochs,
                line.error,
                color=colour,
                marker=marker,
                markevery=(2 * place, 5),
                label=name,
            )
            intervals(below, judged[place : place + 1], [place], color=colour, marker=marker)
        above.set(
            title=two_lines(str(label)),
            xscale="log",
            xlabel="epochs of training spent",
            ylabel="best test error so far",
        )
        above.yaxis.set_major_formatter(PercentFormatter(1))
        above.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
        _plain_log_ticks(above)
        below.axvline(1, color="black", lw=1)
        below.set(
            yticks=[],
            ylim=(len(judged) - 0.4, -0.6),
            xlim=(-0.3, 1.05 * max(2, savings.high[np.isfinite(savings.high)].max())),
            xlabel="cost without the filter ÷ cost with it",
        )
    shared_legend(figure, 2)
    return figure


def modern(calls: pd.DataFrame) -> Figure:
    """For each zoo and model: the NLC with two standard errors, and its signature's quartiles."""
    zoos = calls.groupby("zoo", sort=False)
    heights = zoos.model.nunique() + 1
    size = (9.5, 1.8 + 0.3 * heights.sum())
    figure, grid = panels(zoos.ngroups, 2, size, sharex="col", sharey="row", height_ratios=heights)
    for (zoo, rows), (left, right) in zip(zoos, grid, strict=True):
        models = rows.model.unique()
        for shift, (state, (colour, marker)) in zip((-0.17, 0.17), STATES.items(), strict=True):
            each = rows[rows.state == state].groupby("model")
            nlc, error = each.weighted_nlc.first(), 2 * each.weighted_nlc_error.first()
            low, high = each.affinity.quantile(0.25), each.affinity.quantile(0.75)
            for axes, columns in (
                (
                    left,
                    {
                        "value": nlc,
                        "low": nlc * np.exp(-error / nlc),
                        "high": nlc * np.exp(error / nlc),
                    },
                ),
                (right, {"value": each.affinity.median(), "low": low, "high": high}),
            ):
                table = pd.DataFrame(columns).reindex(models)
                intervals(
                    axes,
                    table,
                    np.arange(len(models)) + shift,
                    color=colour,
                    marker=marker,
                    label=state,
                )
        left.set_yticks(range(len(models)), models)
        left.set(ylabel=zoo, ylim=(len(models) - 0.4, -0.6), xscale="log")
        left.axvline(1, color=GREY, lw=0.8, zorder=0)
        _plain_log_ticks(left)
    left.set_xlabel("covariance-weighted NLC (1 is affine), ± 2 standard errors")
    right.set(xlabel="affinity score (1 is affine): median and quartiles over layers", xlim=(0, 1))
    shared_legend(figure)
    return figure


def _plain_log_ticks(axes: Axes) -> None:
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.xaxis.set_major_formatter("{x:,g}")
    axes.xaxis.set_minor_formatter(NullFormatter())
