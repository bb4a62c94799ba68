"""Non-linearity signatures: the affinity score against depth."""

from itertools import cycle

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from replication.plots.style import BLUE, GREEN, GREY, LIGHT_GREY, ORANGE, PURPLE, panels

POSITION_STYLES = ((BLUE, "o"), (ORANGE, "s"), (GREEN, "^"), (PURPLE, "D"))


def signatures(measured: pd.DataFrame) -> Figure:
    """A panel for each `model`. With several batches: their mean and standard deviation."""
    models = sorted(measured.groupby("model"), key=lambda item: item[1].layer.max())
    widths = [10 + rows.layer.max() for _, rows in models]
    size = (min(10, 1 + 5 * len(models)), 3.6)
    figure, (row,) = panels(1, len(models), size, sharey=True, width_ratios=widths)
    for (model, rows), axes in zip(models, row, strict=True):
        _signature(axes, rows)
        untrained = "pretrained" in rows and not rows.pretrained.all()
        axes.set_title(f"{model}, untrained" if untrained else str(model), parse_math=False)
    row[0].set(ylabel="affinity score (1 is affine)", ylim=(0, 1.03))
    keys = {line.get_label(): line for axes in row for line in axes.get_legend_handles_labels()[0]}
    figure.legend(keys.values(), keys, loc="outside upper center", ncols=min(5, len(keys)))
    return figure


def _signature(axes: Axes, rows: pd.DataFrame) -> None:
    layers = rows.groupby("layer").agg(
        score=("affinity", "mean"), spread=("affinity", "std"), position=("position", "first")
    )
    axes.plot(layers.score, color=LIGHT_GREY, lw=1)
    styles = dict(zip(range(1, layers.position.max() + 1), cycle(POSITION_STYLES), strict=False))
    for position, calls in layers.groupby("position"):
        colour, marker = styles.get(position, (GREY, "*"))
        label = f"call {position} in its block" if position else "outside any block"
        axes.plot(calls.score, marker, color=colour, markersize=5, label=label)
        axes.vlines(calls.index, calls.score - calls.spread, calls.score + calls.spread, colour)
    if len(unscored := layers.index[layers.score.isna()]):
        axes.plot(
            unscored, [0] * len(unscored), "x", color="black", clip_on=False, label="no score"
        )
    axes.set_xlabel("activation call, in order")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
