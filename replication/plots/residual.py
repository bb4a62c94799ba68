"""One ResNet's signature, with and without its skips."""

import pandas as pd
from matplotlib.figure import Figure

from replication.plots.style import (
    LIGHT_GREY,
    SCORE_LABEL,
    SERIES,
    TEXT_WIDTH,
    Inches,
    panels,
    shared_legend,
)

CALLS = {1: "a block's first ReLU", 2: "its second, which follows any addition"}


def with_and_without_skips(measured: pd.DataFrame, size: Inches | None = None) -> Figure:
    """A row for each pooling convention. A point is the mean over seeds, and a bar their range."""
    conventions = measured[measured.state == "trained"].groupby("convention")
    size = size or (TEXT_WIDTH, 0.6 + 2 * conventions.ngroups)
    figure, grid = panels(conventions.ngroups, 2, size, sharex=True, sharey=True)
    for (convention, both), row in zip(conventions, grid, strict=True):
        for skips, axes in zip((True, False), row, strict=True):
            rows = both[both.skips == skips]
            axes.plot(rows.groupby("layer").affinity.mean(), color=LIGHT_GREY, lw=1)
            for (position, label), (colour, marker) in zip(CALLS.items(), SERIES, strict=False):
                scores = rows[rows.position == position].pivot_table("affinity", "layer", "number")
                axes.vlines(scores.index, scores.min(axis=1), scores.max(axis=1), colour, lw=1)
                axes.plot(scores.mean(axis=1), marker, color=colour, label=label)
            model = f"{rows.model.iloc[0]} {'with' if skips else 'without'} skips"
            correct = f"{rows.accuracy.mean():.1%} correct"
            title = f"{model}, {correct}\npooled as in {convention}"
            axes.set_title(title, size=9)
            axes.set_ylim(0, 1.03)
            axes.locator_params(axis="x", integer=True)
        row[0].set_ylabel(SCORE_LABEL)
    for axes in grid[-1]:
        axes.set_xlabel("activation call, in order")
    shared_legend(figure)
    return figure
