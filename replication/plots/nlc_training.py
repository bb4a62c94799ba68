"""The NLC paper's figures of trained networks."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import ScalarFormatter

from replication.plots.networks import (
    NLC_LABEL,
    error_axis,
    key,
    network_legend,
    scatter_networks,
)
from replication.plots.style import BLUE, GREY, LIGHT_GREY, VERMILION, panels, two_lines

ZOOM = (0.8, 100)


def nlc_against_error(sampled: pd.DataFrame) -> Figure:
    """Figure 2: a column for each data set, whole above and zoomed below."""
    groups = sampled.groupby("data", sort=False)
    figure, grid = panels(2, groups.ngroups, (10 if groups.ngroups > 1 else 7.5, 6.2))
    for (label, rows), (whole, zoomed) in zip(groups, grid.T, strict=True):
        scatter_networks(whole, rows, "nlc", "test_error")
        whole.set(xscale="log", xlabel=NLC_LABEL, title=two_lines(str(label)))
        chance = error_axis(whole, rows)
        _zoom(zoomed, rows)
    network_legend(figure, sampled, (chance, key("above the zoom", "^", GREY)))
    return figure


def _zoom(axes: Axes, rows: pd.DataFrame) -> None:
    """The quarter of the way from the best error to chance, where the good networks differ."""
    best = rows.test_error.min()
    span = max((rows.chance_error.max() - best) / 4, 0.02)
    rows = rows[rows.resolved & rows.nlc.between(*ZOOM)]
    above = rows.test_error > best + span
    scatter_networks(axes, rows[~above], "nlc", "test_error")
    axes.plot(
        rows.nlc[above],
        [best + 1.05 * span] * above.sum(),
        "^",
        color=GREY,
        clip_on=False,
        in_layout=False,
    )
    error_axis(axes, rows)
    axes.set(xscale="log", xlim=ZOOM, ylim=(best - 0.05 * span, best + 1.05 * span))
    axes.set(xlabel=f"{NLC_LABEL}, zoomed", xticks=[1, 2, 10, 100])
    axes.xaxis.set_major_formatter(ScalarFormatter())


def robustness(before_after: pd.DataFrame, high_bias: pd.DataFrame, adam: pd.DataFrame) -> Figure:
    """Figure 3: the NLC after training, the effect of bias, and Adam."""
    figure, ((left, middle, right),) = panels(1, 3, (10.5, 3.9))

    scatter_networks(left, before_after, "nlc", "nlc_after")
    left.set(xscale="log", yscale="log", xlabel=NLC_LABEL, ylabel="NLC after training")
    ends = np.array(left.get_xlim())
    (unchanged,) = left.plot(ends, ends, color=GREY, lw=1, ls="--", zorder=0, label="no change")
    left.set_title(f"A. {two_lines(before_after.data.iloc[0])}")

    redness = (1 - 1 / high_bias.nlc.clip(lower=1)).fillna(1)
    scatter_networks(middle, high_bias, "dbc", "test_error", np.outer(redness, [1, 0, 0]))
    threshold = middle.axvline(300, color=BLUE, lw=1, ls="-.", label="DBC = 300")
    middle.set(xscale="log", xlabel="DBC before training (here, redder: higher NLC)")
    middle.set_title(f"B. High bias, {two_lines(high_bias.data.iloc[0])}")
    error_axis(middle, high_bias)

    scatter_networks(right, adam, "nlc", "test_error")
    right.set(xscale="log", xlabel=NLC_LABEL, title=f"C. Adam, {two_lines(adam.data.iloc[0])}")
    chance = error_axis(right, adam)

    everything = pd.concat([before_after, high_bias, adam])
    network_legend(figure, everything, (unchanged, threshold, chance))
    return figure


def depth_against_error(sampled: pd.DataFrame) -> Figure:
    """Figure 5, for every data set."""
    groups = sampled.groupby("data", sort=False)
    figure, (row,) = panels(1, groups.ngroups, (10, 3.5))
    for (label, rows), axes in zip(groups, row, strict=True):
        scatter_networks(axes, rows, "depth", "test_error")
        axes.set(xlabel="depth (layers)", title=two_lines(str(label)), xlim=(0, 52))
        chance = error_axis(axes, rows)
    network_legend(figure, sampled, (chance,))
    return figure


def dilution(paired: pd.DataFrame) -> Figure:
    """Each network's move, in NLC and test error, when its nonlinearity is diluted."""
    figure, ((axes,),) = panels(1, 1, (6.5, 4))
    axes.set(xscale="log", xlabel=NLC_LABEL)
    if paired.empty:
        axes.set_title("No sampled network has an NLC above 10")
        return figure
    nlc, error = paired[["original_nlc", "nlc"]].T, paired[["original_error", "test_error"]].T
    axes.plot(nlc, error, color=LIGHT_GREY, lw=0.8, zorder=1)
    axes.plot(paired.original_nlc, paired.original_error, "o", color=VERMILION)
    axes.plot(paired.nlc, paired.test_error, "s", color=BLUE)
    improved = int((paired.test_error < paired.original_error).sum())
    axes.set_title(f"{paired.data.iloc[0]}: {improved} of {len(paired)} networks improve")
    keys = [key("as sampled, NLC > 10", "o", VERMILION), key("diluted: 0.1τ(s) + 0.9s", "s", BLUE)]
    figure.legend(handles=[*keys, error_axis(axes, paired)], loc="outside upper center", ncols=3)
    return figure
