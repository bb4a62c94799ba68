"""Our own results, which set the two metrics side by side."""

from itertools import cycle

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from replication.plots.language import BELOW_ONE, NLC_LABEL, shade_below_one
from replication.plots.style import (
    BLUE,
    GREY,
    ORANGE,
    SERIES,
    Inches,
    as_text,
    intervals,
    label_edges,
    logarithmic,
    panels,
    percent,
    say,
    shared_legend,
    two_lines,
    wrapped,
)

FILTERS_SHOWN = ("NLC", "|log GSC|", "Σ(1 − affinity)", "SNIP", "depth")  # the CSV has all
STATES = {"untrained": (ORANGE, "s"), "trained": (BLUE, "o")}


def activations(cells: pd.DataFrame, size: Inches | None = None) -> Figure:
    """A panel for each activation, and a point for each μ and σ."""
    groups = cells.groupby("activation", sort=False)
    figure, grid = wrapped(groups.ngroups, (3.3, 2.3), sharex=True, sharey=True)
    figure.set_size_inches(size or tuple(figure.get_size_inches()))
    r = np.linspace(0, 1, 200)
    for (name, rows), axes in zip(groups, grid, strict=True):
        axes.plot(
            1 - np.sqrt(1 - r),
            np.sqrt(2 - r**2),
            color=GREY,
            ls="--",
            lw=1,
            label="least NLC for a rising function",
        )
        for (sigma, each), (colour, marker) in zip(
            rows.groupby("sigma"), cycle(SERIES), strict=False
        ):
            rising = each[each.correlation >= 0]
            axes.plot(rising.affinity, rising.nlc_tau, marker, color=colour, label=f"σ = {sigma:g}")
        falling = rows[rows.correlation < 0]
        axes.plot(falling.affinity, falling.nlc_tau, "x", color="black", label="falling on average")
        axes.set(title=as_text(name), xlim=(0, 1.03))
    logarithmic(grid[0].yaxis)
    grid[0].set_yticks([1, 1.5, 2, 3])
    label_edges(figure, "affinity score", r"NLC$_\tau$")
    shared_legend(figure, 4)
    return figure


def predictors(ranking: pd.DataFrame, size: Inches | None = None) -> Figure:
    """Each predictor's correlation with test error, on the samples that are a fair test of it.

    The first sample chose the rivals' forms, so it is drawn only if there is no other.
    """
    fair = ranking[~ranking.chose_forms]
    groups = (ranking if fair.empty else fair).groupby("data", sort=False)
    best_first = groups.get_group(list(groups.groups)[-1]).groupby("predictor").value.first()
    names = list(best_first.sort_values(ascending=False).index)
    inches = size or (max(6.5, 2.5 + 3 * groups.ngroups), 1.6 + 0.28 * len(names))
    figure, (row,) = panels(1, groups.ngroups, inches, sharex=True, sharey=True)
    for (label, rows), axes in zip(groups, row, strict=True):
        subsets = rows.groupby("among", sort=False)
        for shift, (among, each), (colour, marker) in zip(
            (-0.17, 0.17), subsets, SERIES, strict=False
        ):
            places = each.predictor.map(names.index) + shift
            intervals(axes, each, places, color=colour, marker=marker, label=among)
        counts = " and ".join(map(str, subsets.n.first()))
        axes.set_title(f"{as_text(label)}\n{_role(rows.iloc[0])}, n = {counts}")
        axes.set_xlabel("rank correlation with test error")
        axes.axvline(0, color=GREY, lw=0.8, zorder=0)
    row[0].set_yticks(range(len(names)), map(as_text, names))
    row[0].set(ylim=(len(names) - 0.5, -0.5), xlim=(None, 1))
    shared_legend(figure)
    return figure


def _role(row: pd.Series) -> str:
    """The full-size sample begins with the very architectures that chose the rivals' forms."""
    if row.chose_forms or not (held_out := row.get("held_out", row.n)):
        return "chose the forms"
    return "held out" if held_out == row.n else f"{held_out} held out"


def search(
    curves: pd.DataFrame,
    savings: pd.DataFrame,
    rivals: pd.DataFrame | None = None,
    size: Inches | None = None,
) -> Figure:
    """The course of the median search under each NLC filter, and what the `rivals` save."""
    groups = curves.groupby("data", sort=False)
    heights = [2.2] + ([] if rivals is None else [1.4])
    inches = size or (9 if groups.ngroups > 1 else 6.5, 2 + sum(heights))
    figure, grid = panels(len(heights), groups.ngroups, inches, height_ratios=heights)
    filters = savings.groupby("chosen_on", sort=False).threshold.first()
    styles = dict(zip(filters.index, cycle(SERIES), strict=False))
    for (label, rows), (above, *below) in zip(groups, grid.T, strict=True):
        plain = rows[rows.chosen_on == ""]
        above.plot(plain.epochs, plain.error, color="black", label="no filter")
        for place, source in enumerate(savings.chosen_on[savings.data == label]):
            (colour, marker), line = styles[source], rows[rows.chosen_on == source]
            name = f"NLC ≤ {filters[source]:.2f}, chosen on {source}"
            style = {"color": colour, "marker": marker}
            above.plot(line.epochs, line.error, markevery=(2 * place, 5), label=name, **style)
        logarithmic(above.xaxis)
        above.xaxis.set_major_formatter("{x:,.0f}")
        above.set(title=two_lines(str(label)), xlabel="epochs of training spent")
        above.yaxis.set_major_formatter(percent)
        above.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        if rivals is not None:
            own = rivals[(rivals.data == label) & rivals.predictor.isin(FILTERS_SHOWN)]
            intervals(below[0], own, range(len(own)), color=GREY, marker="o")
            _saving_axis(below[0], rivals, list(own.predictor), "no predictors")
            below[0].set_title("Keeping the better third", size=9)
            below[0].tick_params(labelleft=below[0] is grid[-1, 0])
    grid[0, 0].set_ylabel("best test error so far")
    shared_legend(figure, 2)
    return figure


def _saving_axis(axes: Axes, table: pd.DataFrame, names: list[str], if_empty: str) -> None:
    if not names:
        say(axes, if_empty)
        return
    axes.axvline(1, color="black", lw=1)
    axes.set_yticks(range(len(names)), map(as_text, names))
    widest = max([2, *table.high[np.isfinite(table.high)]])
    axes.set(ylim=(len(names) - 0.4, -0.6), xlim=(-0.3, 1.05 * widest))
    axes.set_xlabel("times cheaper than no filter")


def modern(calls: pd.DataFrame, size: Inches | None = None) -> Figure:
    """For each zoo and model: the NLC with two standard errors, and its signature's quartiles."""
    zoos = calls.groupby("zoo", sort=False)
    heights = zoos.model.nunique() + 1
    size = size or (9.5, 1.8 + 0.28 * heights.sum())
    figure, grid = panels(
        zoos.ngroups,
        2,
        size,
        sharex="col",
        sharey="row",
        height_ratios=heights,
        width_ratios=[1.5, 1],
    )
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
        left.set(ylabel=zoo, ylim=(len(models) - 0.4, -0.6))
        logarithmic(left.xaxis)
    for axes in grid[:, 0]:
        shade_below_one(axes)
    left.set_xlabel(f"{NLC_LABEL}\n{BELOW_ONE}")
    right.set(xlabel="affinity score (1 is affine):\nmedian and quartiles over layers", xlim=(0, 1))
    shared_legend(figure)
    return figure
