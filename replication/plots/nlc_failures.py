"""How networks fail: by overfitting, or by the collapse of their domain."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from replication.plots.networks import NLC_LABEL, describe, error_axis, width_for
from replication.plots.style import (
    BLUE,
    GREY,
    LIGHT_GREY,
    SERIES,
    VERMILION,
    logarithmic,
    notice,
    panels,
    shared_legend,
    wrapped,
)
from replication.studies.nlc.collapse import COLLAPSED, MODEST_NLC
from replication.studies.nlc.training import EXCESSIVE_DBC

LARGEST_NLC, LARGEST_DBC = 1e6, 1e12  # a point beyond is drawn there
SAMPLES = {
    "sampled": "first sample, which set the threshold",
    "new": "new networks",
    "screened": "new, trained because flagged",
}


def overfitting(networks: pd.DataFrame) -> Figure:
    """Both errors of each network's last state, joined by a line, and of any that was also
    trained only to fit."""
    groups = networks.groupby("data", sort=False)
    if not groups.ngroups:
        return notice("No record of this run holds a last state")
    columns = groups.ngroups if groups.ngroups <= 3 else 2
    figure, grid = wrapped(groups.ngroups, (width_for(columns) / columns, 3.6), columns)
    for (_, rows), axes in zip(groups, grid, strict=True):
        biased = ~(rows.dbc <= EXCESSIVE_DBC)
        nlc = rows.nlc.where(rows.resolved, np.inf).clip(upper=LARGEST_NLC)
        axes.vlines(nlc, rows.last_train_error, rows.last_test_error, LIGHT_GREY, lw=1)
        axes.plot(nlc[~biased], rows.last_test_error[~biased], "o", color=VERMILION, label="test")
        axes.plot(nlc[~biased], rows.last_train_error[~biased], "v", color=BLUE, label="training")
        label = f"test, with a DBC above {EXCESSIVE_DBC}"
        axes.plot(nlc[biased], rows.last_test_error[biased], "x", color=GREY, label=label)
        if len(fitted := rows.dropna(subset="fitted_train_error")):
            for column, marker, colour in (("test", "o", VERMILION), ("train", "v", BLUE)):
                errors = fitted[f"fitted_{column}_error"]
                label = f"{column.replace('train', 'training')}, if trained only to fit"
                axes.plot(
                    nlc[fitted.index], errors, marker, color=colour, mfc="none", ms=7, label=label
                )
        axes.axhline(rows.best_error.iloc[0], color=GREY, ls="--", lw=1, label="best test error")
        error_axis(axes, rows)
        logarithmic(axes.xaxis)
        axes.set(title=describe(rows), xlabel=f"{NLC_LABEL}, capped at 10⁶", ylim=(-0.02, None))
        axes.set_ylabel("error in the last state")
    shared_legend(figure, 4 if groups.ngroups > 1 else 3)
    return figure


def collapse(networks: pd.DataFrame) -> Figure:
    """The networks that obey both of the paper's rules, against the DBC and the median DBC."""
    obeying = networks[networks.obeys_rules]
    if obeying.empty:
        return notice("No network of this run obeys both rules")
    figure, ((left, right),) = panels(1, 2, (10, 4.2), sharey=True, width_ratios=[1, 2])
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
    left.set(title="The paper's DBC", xlabel="DBC before training")
    left.set_ylabel("test error, as a share of chance")
    left.yaxis.set_major_formatter(PercentFormatter(1))
    right.set(
        title=f"The same networks, all with an NLC up to {MODEST_NLC}, by a DBC built on medians",
        xlabel="median DBC before training, capped at 10¹²",
    )
    shared_legend(figure, 4)
    return figure
