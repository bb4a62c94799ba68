"""Sampled networks as points, in the paper's colours. No network is left off a panel unsaid."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from replication.estimates import FEWEST, bootstrap, spearman
from replication.plots.style import GREY, as_text, legend_above, marker_area, percent, two_lines

NLC_LABEL = "NLC before training"
OPTIMISERS = {"momentum": "SGD with momentum"}
MEASURES = ["nlc", "dbc", "nlc_after", "test_error", "original_error"]


def as_points(frame: pd.DataFrame) -> pd.DataFrame:
    """A row for each architecture that has a test error, with the count of those that `failed`.

    Several initialisations become their median, with the least and the greatest of each
    measure in `…_low` and `…_high`.
    """
    if "outcome" in frame:
        failed = frame.outcome == "failed"
        frame = frame.assign(failed=failed.groupby(frame.data.to_numpy()).transform("sum"))[~failed]
    if "repeat" not in frame or not frame.repeat.any():
        return frame
    groups = frame.groupby(["variant", "data", "number"], sort=False, as_index=False)
    points = groups.first().assign(draws=groups.size()["size"])
    for name in frame.columns.intersection(MEASURES):
        for suffix, statistic in (("", "median"), ("_low", "min"), ("_high", "max")):
            points[name + suffix] = groups[name].agg(statistic)[name]
    return points.assign(resolved=np.isfinite(points.nlc))


def paper_colours(frame: pd.DataFrame) -> np.ndarray:
    """RGB rows: red is 1 − 1/DBC and blue is the strength of the skip connections."""
    red = (1 - 1 / frame.dbc).fillna(1).clip(0, 1)
    return np.column_stack([red, np.zeros(len(frame)), frame.skip_strength.fillna(0).clip(0, 1)])


def scatter_networks(axes: Axes, frame: pd.DataFrame, x: str, y: str) -> None:
    """Shape repeats what colour says, for readers who cannot tell red or blue from black.

    An NLC that float64 cannot resolve is noise, so its cross stands at the end of the axis.
    """
    colours = paper_colours(frame)
    ranges_of_draws(axes, frame[frame.resolved], x, y)
    skips, biased = frame.skip_strength > 0, frame.dbc > 2
    for marker, chosen in (("o", ~skips), ("D", skips)):
        for hollow in (False, True):
            shown = (chosen & frame.resolved & (biased == hollow)).to_numpy()
            axes.scatter(
                frame[x][shown],
                frame[y][shown],
                s=marker_area(axes, 18 if marker == "o" else 13),
                marker=marker,
                facecolors="none" if hollow else colours[shown],
                edgecolors=colours[shown] if hollow else "white",
                linewidths=1.0 if hollow else 0.3,
            )
    lost = frame[~frame.resolved]
    crosses: dict[str, Any] = {"marker": "x", "linestyle": "none", "color": GREY, "clip_on": False}
    if x == "nlc" and len(lost):
        along, heights = np.ones(len(lost)), lost[y]
        axes.plot(along, heights, transform=axes.get_yaxis_transform(), scalex=False, **crosses)
    elif len(lost):
        axes.plot(lost[x], lost[y], **crosses)


def ranges_of_draws(axes: Axes, points: pd.DataFrame, x: str, y: str) -> None:
    """Error bars, for the `points` that stand for several initialisations."""
    style: dict[str, Any] = {"colors": GREY, "lw": 0.7, "zorder": 0.9}  # over the grid
    if f"{y}_low" in points:
        axes.vlines(points[x], points[f"{y}_low"], points[f"{y}_high"], **style)
    if f"{x}_low" in points:
        highest = points[f"{x}_high"].replace(np.inf, np.nan).fillna(points[x])
        axes.hlines(points[y], points[f"{x}_low"], highest, **style)


def network_legend(figure: Figure, frame: pd.DataFrame, extra: tuple[Artist, ...] = ()) -> None:
    keys: list[Artist] = [
        key("DBC ≤ 2, no skips", "o", "black"),
        key("skips (bluer: stronger)", "D", "blue"),
        key("DBC > 2 (redder: higher)", "o", "red", hollow=True),
        key("both", "D", "magenta", hollow=True),
    ]
    if frame.skip_strength.isna().all():  # as in a family that does not say
        keys = [key("DBC ≤ 2", "o", "black"), keys[2]]
    if "draws" in frame:
        keys.append(key("range of the initialisations", "+", GREY))
    if unresolved := int((~frame.resolved).sum()):
        keys.append(key(f"NLC unresolved in float64 ({unresolved})", "x", GREY))
    keys += extra
    labels = [str(each.get_label()) for each in keys]
    legend_above(figure, keys, labels, len(keys) if len(keys) < 7 else 4)


def describe(frame: pd.DataFrame) -> str:
    """A panel's title: its data, how many networks of what size, and how many examples."""
    size = ""
    if "parameters" in frame:
        size = f" of {float(f'{frame.parameters.median():.2g}'):,.0f} parameters"
    first = frame.iloc[0]
    lines = [two_lines(str(first.data)), f"{len(frame)} networks{size}"]
    if "family" in frame:
        lines[0] += f"\n{as_text(first.family)}, {OPTIMISERS.get(first.optimiser, first.optimiser)}"
        lines[1] = lines[1].replace(" of ", ", median ")
    if pd.notna(examples := first.get("training_examples")):
        lines.append(f"trained on {examples:,.0f} examples")
    if "draws" in frame:
        lines.append(f"each the median of {frame.draws.max()} initialisations")
    if first.get("failed"):
        lines.append(f"and {first.failed} that failed")
    return "\n".join(lines)


def rank_correlation(frame: pd.DataFrame, x: str, y: str) -> str:
    """With its 95% interval, if there are enough networks for one."""
    r = bootstrap(spearman, frame[x], frame[y])
    if r.n < FEWEST or not np.isfinite(r[:3]).all():
        return "no rank correlation" if np.isnan(r.value) else f"rank correlation {r.value:.2f}"
    return f"rank correlation {r.value:.2f} ({r.low:.2f} to {r.high:.2f})"


def width_for(count: int) -> float:
    """Inches for a row of `count` panels."""
    return 6.5 if count == 1 else 10


def key(label: str, marker: str, colour: str, hollow: bool = False) -> Line2D:
    face = "none" if hollow else colour
    return Line2D([], [], ls="none", marker=marker, ms=4, color=colour, mfc=face, label=label)


def error_axis(axes: Axes, frame: pd.DataFrame) -> Line2D:
    """Label the y axis as test error, and return the line that marks chance."""
    axes.set_ylabel("test error")
    axes.yaxis.set_major_formatter(percent)
    axes.locator_params(axis="y", steps=[1, 2, 5, 10])
    return axes.axhline(frame.chance_error.max(), color=GREY, ls=":", lw=1, label="chance")
