"""The NLC paper's figures of trained networks."""

from collections.abc import Sequence
from string import ascii_uppercase

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from replication.plots.networks import (
    NLC_LABEL,
    as_points,
    describe,
    error_axis,
    key,
    network_legend,
    ranges_of_draws,
    rank_correlation,
    scatter_networks,
    width_for,
)
from replication.plots.style import (
    BLUE,
    GREEN,
    GREY,
    LIGHT_GREY,
    VERMILION,
    Room,
    fitted,
    is_narrow,
    logarithmic,
    marker_area,
    notice,
    one_panel,
    say,
)

ZOOM = (0.8, 100)
DBC_ZOOM = (0.8, 3000)
LOWEST_NLC = 0.01  # after training; a lower one stands at the edge of its panel
ALL_FAILED = "Every network failed. The column `failure` says why"


def best_band(axes: Axes) -> Patch:
    label = "the paper's best NLC, 1 to 2"
    return axes.axvspan(1, 2, color=GREEN, alpha=0.15, lw=0, zorder=0, label=label)


def nlc_against_error(sampled: pd.DataFrame, size: Room = None) -> Figure:
    """Figure 2: a column for each data set, whole above and zoomed below."""
    if (sampled := as_points(sampled)).empty:
        return notice(ALL_FAILED)
    groups, letters = sampled.groupby("data", sort=False), iter(ascii_uppercase)
    figure, grid = fitted(2, groups.ngroups, (width_for(groups.ngroups), 6.8), size, turns=True)
    for (_, rows), (whole, zoomed) in zip(groups, grid.T, strict=True):
        scatter_networks(whole, rows, "nlc", "test_error")
        logarithmic(whole.xaxis)
        whole.set_xlabel(NLC_LABEL)
        chance = error_axis(whole, rows)
        _zoom(zoomed, rows)
        band = best_band(zoomed)
        heading = f"{describe(rows)}\n{rank_correlation(rows, 'nlc', 'test_error')}"
        _title_pair((whole, zoomed), f"{next(letters)}. {heading}", f"{next(letters)}. Zoomed")
    network_legend(figure, sampled, (chance, band, key("above the zoom", "^", GREY)))
    return figure


def _title_pair(pair: Sequence[Axes], title: str, zoom_title: str) -> None:
    """A panel and its zoom. Where they stand side by side, the first title runs over both."""
    whole, zoomed = pair
    side_by_side = is_narrow(whole)
    whole.set_title(title, loc="left" if side_by_side else "center", pad=6)
    zoomed.set_title(zoom_title, loc="right" if side_by_side else "center", pad=6)
    if side_by_side:
        zoomed.set_ylabel("")


def _zoom(axes: Axes, rows: pd.DataFrame) -> None:
    """The good networks: those at most a quarter of the way from the best error to chance."""
    best = rows.test_error.min()
    quarter = (rows.chance_error.max() - best) / 4
    limits = (min(ZOOM[0], rows.nlc.min() / 1.2) if "family" in rows else ZOOM[0], ZOOM[1])
    rows = rows[rows.resolved & rows.nlc.between(*limits)]
    excess = rows.test_error - best
    span = max([0.02, *excess[excess <= quarter]])
    above = excess > span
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
    logarithmic(axes.xaxis)
    lowest = min(best, axes.dataLim.ymin)  # an error bar may reach below the best point
    axes.set(xlim=limits, ylim=(lowest - 0.05 * span, best + 1.05 * span))
    axes.set(xlabel=NLC_LABEL, xticks=[1, 2, 10, 100])


def robustness(
    before_after: pd.DataFrame,
    high_bias: pd.DataFrame,
    adam: pd.DataFrame,
    size: Room = None,
) -> Figure:
    """Figure 3: the NLC after training, the effect of bias, and Adam, each with a zoom below."""
    before_after, high_bias, adam = map(as_points, (before_after, high_bias, adam))
    figure, grid = fitted(2, 3, (11, 7), size, turns=True)
    parts = {
        "A": ("", before_after, _before_and_after),
        "B": ("High bias, ", high_bias, _bias),
        "C": ("Adam, ", adam, _adam),
    }
    keys: dict[object, Artist] = {}
    for (letter, (title, rows, draw)), both in zip(parts.items(), grid.T.tolist(), strict=True):
        if rows.empty:
            for axes in both:
                say(axes, "its networks are not in this run")
        else:
            keys |= {each.get_label(): each for each in draw(rows, *both)}
        heading = f"{letter}. {title}{describe(rows) if len(rows) else ''}".rstrip(", ")
        _title_pair(both, heading, f"{letter}, zoomed")
    network_legend(figure, pd.concat([before_after, high_bias, adam]), tuple(keys.values()))
    return figure


def _before_and_after(rows: pd.DataFrame, *places: Axes) -> list[Artist]:
    whole, zoomed = places
    below = rows.resolved & (rows.nlc_after < LOWEST_NLC)
    edge = whole.plot(
        rows.nlc[below], [LOWEST_NLC] * below.sum(), "v", color=GREY, label=f"below {LOWEST_NLC}"
    )
    rows = rows.assign(nlc_after=rows.nlc_after.clip(lower=LOWEST_NLC))[~below]
    for axes, shown in ((whole, rows), (zoomed, rows[rows.nlc.between(*ZOOM)])):
        scatter_networks(axes, shown, "nlc", "nlc_after")
        logarithmic(axes.xaxis, axes.yaxis)
        axes.set(xlabel=NLC_LABEL, ylabel="NLC after training")
        ends = np.array(axes.get_xlim() if axes is whole else ZOOM)
        (line,) = axes.plot(ends, ends, color=GREY, lw=1, ls="--", zorder=0, label="no change")
    zoomed.set(xlim=ZOOM, xticks=[1, 2, 10, 100])
    return [line, best_band(zoomed), *edge * int(below.any())]


def _bias(rows: pd.DataFrame, *places: Axes) -> list[Artist]:
    """The DBC is the axis here, so colour shows the NLC, on a scale and a marker of its own."""
    whole, zoomed = places
    known, lost = rows[rows.resolved], rows[~rows.resolved]
    for axes in places:
        ranges_of_draws(axes, known, "dbc", "test_error")
        colours = known.nlc.clip(1, 1000)
        area = marker_area(axes, 16)
        points = axes.scatter(
            known.dbc, known.test_error, area, colours, marker="s", norm=LogNorm(1, 1000)
        )
        axes.plot(lost.dbc, lost.test_error, "x", color=GREY)
        logarithmic(axes.xaxis)
        axes.set_xlabel("DBC before training")
        keys = [
            axes.axvline(300, color=BLUE, lw=1, ls="-.", label="DBC = 300"),
            error_axis(axes, rows),
        ]
    zoomed.set(xlim=DBC_ZOOM, xticks=[1, 10, 100, 1000])
    bar = whole.figure.colorbar(
        points, ax=places, label="NLC (squares)", extend="max", pad=0.02, aspect=30
    )
    logarithmic(bar.ax.yaxis)
    return [*keys]


def _adam(rows: pd.DataFrame, *places: Axes) -> list[Artist]:
    """Each network's error under SGD is a grey dash, joined to its error under Adam."""
    whole, zoomed = places
    scatter_networks(whole, rows, "nlc", "test_error")
    logarithmic(whole.xaxis)
    whole.set_xlabel(NLC_LABEL)
    _zoom(zoomed, rows)
    known = rows[rows.resolved]
    for axes in places:
        axes.vlines(known.nlc, known.original_error, known.test_error, LIGHT_GREY, lw=0.8, zorder=0)
        (sgd,) = axes.plot(
            known.nlc, known.original_error, "_", color=GREY, zorder=0, label="the same under SGD"
        )
    return [error_axis(whole, rows), sgd, best_band(zoomed), key("above the zoom", "^", GREY)]


def depth_against_error(sampled: pd.DataFrame, size: Room = None) -> Figure:
    """Figure 5, for every data set."""
    if (sampled := as_points(sampled)).empty:
        return notice(ALL_FAILED)
    groups = sampled.groupby("data", sort=False)
    figure, (row,) = fitted(1, groups.ngroups, (width_for(groups.ngroups), 4), size, turns=True)
    for (_, rows), axes in zip(groups, row, strict=True):
        scatter_networks(axes, rows, "depth", "test_error")
        title = f"{describe(rows)}\n{rank_correlation(rows, 'depth', 'test_error')}"
        axes.set(xlabel="depth (layers)", title=title, xlim=(0, 1.06 * sampled.depth.max()))
        chance = error_axis(axes, rows)
    network_legend(figure, sampled, (chance,))
    return figure


def dilution(paired: pd.DataFrame, ax: Axes | None = None, size: Room = None) -> Figure:
    """Each network's move, in NLC and test error, when its nonlinearity is diluted."""
    if paired.empty:
        return notice("No network of this run has an NLC above 10 to dilute")
    figure, axes = one_panel(ax, (6.5, 4), size)
    logarithmic(axes.xaxis)
    axes.set_xlabel(NLC_LABEL)
    nlc, error = paired[["original_nlc", "nlc"]].T, paired[["original_error", "test_error"]].T
    axes.plot(nlc, error, color=LIGHT_GREY, lw=0.8, zorder=1)
    axes.plot(paired.original_nlc, paired.original_error, "o", color=VERMILION)
    axes.plot(paired.nlc, paired.test_error, "s", color=BLUE)
    improved = int((paired.test_error < paired.original_error).sum())
    axes.set_title(f"{paired.data.iloc[0]}: {improved} of {len(paired)} networks improve")
    share = paired.dilution.iloc[0] if "dilution" in paired else 0.9
    mixture = f"diluted: {1 - share:g}τ(s) + {share:g}s"
    keys = [key("as sampled, NLC > 10", "o", VERMILION), key(mixture, "s", BLUE)]
    axes.legend(handles=[*keys, error_axis(axes, paired)], loc="lower right")
    return figure
