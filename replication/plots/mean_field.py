"""The mean-field theory beside measured networks."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from replication.plots.networks import error_axis, rank_correlation
from replication.plots.style import (
    GREY,
    SERIES,
    logarithmic,
    notice,
    panels,
    shared_legend,
    two_lines,
)
from replication.studies.bridge.mean_field import KINDS, NARROW

PREDICTED = "predicted NLC"


def against_measured(networks: pd.DataFrame) -> Figure:
    """Above, the theory against the measurements. Below, against each data set's test errors."""
    resolved = networks[networks.resolved].assign(ratio=lambda rows: rows.nlc / rows.predicted_nlc)
    if resolved.empty:
        return notice("No network of this run has an NLC that float64 can resolve")
    figure, (above, below) = panels(2, 3, (11, 7.6))

    for axes, metric in zip(above, ("nlc", "dbc"), strict=False):
        _by_kind(axes, resolved, predicted := f"predicted_{metric}", metric)
        ends = [resolved[predicted].min(), resolved[predicted].max()]
        axes.plot(ends, ends, color=GREY, ls="--", lw=1, label="as predicted")
        logarithmic(axes.xaxis, axes.yaxis)
        name, title = metric.upper(), rank_correlation(resolved, predicted, metric)
        axes.set(xlabel=f"predicted {name}", ylabel=f"measured {name}", title=f"{name}\n{title}")
    _misses(above[2], resolved)

    data_sets = list(networks.groupby("data", sort=False))
    for axes, (data, rows) in zip(below, data_sets, strict=False):
        _by_kind(axes, rows, "predicted_nlc", "test_error")
        error_axis(axes, rows)
        logarithmic(axes.xaxis)
        title = rank_correlation(rows, "predicted_nlc", "test_error")
        axes.set(xlabel=PREDICTED, title=f"{two_lines(str(data))}, {len(rows)} networks\n{title}")
    for spare in below[len(data_sets) :]:
        spare.remove()
    shared_legend(figure, 3)
    return figure


def _misses(axes: Axes, resolved: pd.DataFrame) -> None:
    _by_kind(axes, resolved, "depth", "ratio")
    axes.axhline(1, color=GREY, ls="--", lw=1)
    for factor in resolved.output_factor[resolved.kind == NARROW].unique():
        axes.axhline(factor, color="black", lw=1, label="as predicted for three outputs")
    logarithmic(axes.yaxis)
    axes.set(xlabel="depth", ylabel="measured NLC / predicted NLC", title="Where the theory fails")


def _by_kind(axes: Axes, networks: pd.DataFrame, x: str, y: str) -> None:
    for kind, (colour, marker) in zip(KINDS, SERIES, strict=False):
        if len(rows := networks[networks.kind == kind]):
            axes.plot(rows[x], rows[y], marker, color=colour, markersize=3.5, alpha=0.7, label=kind)
