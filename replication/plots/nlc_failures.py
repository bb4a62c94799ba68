"""How networks fail: by overfitting, or by the collapse of their domain."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from replication.plots.networks import NLC_LABEL, describe, error_axis
from replication.plots.style import (
    BLUE,
    GREY,
    LIGHT_GREY,
    SERIES,
    VERMILION,
    Room,
    fitted,
    logarithmic,
    notice,
    one_panel,
    percent,
    shared_legend,
)
from replication.studies.nlc.collapse import COLLAPSED, MODEST_NLC

LARGEST_DBC = 1e12  # a point beyond is drawn there
SAMPLES = {
    "sampled": "first sample, which set the threshold",
    "new": "new networks",
    "screened": "new, trained because flagged",
}


def fitting(networks: pd.DataFrame, size: Room = None) -> Figure:
    """The networks that fail: both errors of the state that fits best, joined by a line."""
    if networks.empty:
        return notice("No waveform-noise network of this run fails with a high NLC")
    batchnorm, fixed = networks.normalisation == "batch", networks.fixed_batches
    parts = {
        "No batchnorm": networks[~batchnorm],
        "Batchnorm, shuffled batches": networks[batchnorm & ~fixed],
        "Batchnorm, fixed batches": networks[fixed],
    }
    figure, (row,) = fitted(1, 3, (10, 4), size, turns=True, sharex=True, sharey=True)
    for (title, rows), axes in zip(parts.items(), row, strict=True):
        axes.vlines(rows.nlc, rows.fitted_train_error, rows.fitted_test_error, LIGHT_GREY, lw=1)
        axes.plot(rows.nlc, rows.fitted_test_error, "o", color=VERMILION, label="test error")
        axes.plot(rows.nlc, rows.fitted_train_error, "v", color=BLUE, label="training error")
        best = networks.best_error.iloc[0]
        axes.axhline(best, color=GREY, ls="--", lw=1, label="best test error of any network")
        error_axis(axes, networks)
        logarithmic(axes.xaxis)
        axes.set(title=f"{title} ({len(rows)})", xlabel=NLC_LABEL, ylabel="", ylim=(-0.02, 0.75))
    figure.supylabel("error of the state that fits best", size="medium")
    shared_legend(figure, 4)
    return figure


def collapse(networks: pd.DataFrame, size: Room = None) -> Figure:
    """The networks that obey both of the paper's rules, against the DBC and the median DBC."""
    obeying = networks[networks.obeys_rules]
    if obeying.empty:
        return notice("No network of this run obeys both rules")
    figure, ((left, right),) = fitted(1, 2, (10, 4.2), size, turns=True, sharey=True)
    for (variant, label), (colour, marker) in zip(SAMPLES.items(), SERIES, strict=False):
        rows = obeying[obeying.variant == variant]
        error, style = rows.test_error / rows.chance_error, {"color": colour, "alpha": 0.8}
        left.plot(rows.dbc, error, marker, **style)
        bias = rows.median_dbc.clip(upper=LARGEST_DBC)
        right.plot(bias, error, marker, label=f"{label} ({len(rows)})", **style)
    right.axvline(COLLAPSED, color="black", lw=1, ls="-.", label=f"median DBC = {COLLAPSED:,}")
    for axes in (left, right):
        axes.axhline(1, color=GREY, ls=":", lw=1)
        logarithmic(axes.xaxis)
    left.set(
        title=f"The paper's DBC, where the NLC is up to {MODEST_NLC}", xlabel="DBC before training"
    )
    figure.supylabel("test error, as a share of chance", size="medium")
    left.yaxis.set_major_formatter(percent)
    right.set(
        title="The same networks, by a DBC built on medians",
        xlabel="median DBC before training, capped at 10¹²",
    )
    shared_legend(figure, 4)
    return figure


def deep_relu(networks: pd.DataFrame, ax: Axes | None = None, size: Room = None) -> Figure:
    """The test error of each initialisation of one very deep, plain ReLU architecture."""
    if networks.empty:
        return notice("This run has none of the paper's networks on waveform-noise")
    figure, axes = one_panel(ax, (6.5, 3.4), size)
    for label, chosen, (colour, marker) in zip(
        ("learns", "stays at chance"),
        (~networks.at_chance, networks.at_chance),
        SERIES,
        strict=False,
    ):
        rows = networks[chosen]
        axes.plot(rows.number + 1, rows.test_error, marker, color=colour, label=label)
    error_axis(axes, networks)
    axes.set(
        xlabel="initialisation",
        xticks=networks.number + 1,
        ylim=(0, None),
        title=describe(networks),
    )
    axes.legend(loc="lower right", ncols=3)
    return figure
