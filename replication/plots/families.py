"""The paper's question for three families of networks."""

import pandas as pd
from matplotlib.figure import Figure

from replication.estimates import FEWEST
from replication.plots.networks import (
    OPTIMISERS,
    error_axis,
    network_legend,
    rank_correlation,
    scatter_networks,
)
from replication.plots.nlc_training import best_band
from replication.plots.style import GREY, SERIES, Inches, intervals, logarithmic, panels

NAMES = {"mlp": "The paper's MLPs", "convnet": "Convnets", "transformer": "Vision transformers"}
FORMS = {"nlc": "NLC", "weighted_nlc": "covariance-weighted NLC"}
SHOWN: tuple[str, ...] = (
    *FORMS.values(),
    "|log GSC|",
    "Σ(1 − affinity)",
    "grad-norm",
    "SNIP",
    "SynFlow",
)
SHOWN += ("Jacobian covariance", "ZiCo")  # the CSV has all
LARGEST = 1e4  # a greater NLC is drawn here


def three_families(
    networks: pd.DataFrame, ranking: pd.DataFrame, size: Inches | None = None
) -> Figure:
    """A column for each family: test error against both forms of the NLC, and the rivals below."""
    groups = networks.groupby("family", sort=False)
    figure, grid = panels(3, groups.ngroups, size or (10.5, 9), sharex="row", sharey="row")
    for (family, rows), (*scatters, below) in zip(groups, grid.T, strict=True):
        for axes, (column, name) in zip(scatters, FORMS.items(), strict=True):
            scatter_networks(
                axes, rows.assign(nlc=rows[column].clip(upper=LARGEST)), "nlc", "test_error"
            )
            logarithmic(axes.xaxis)
            axes.set(
                xlabel=f"{name} before training", title=rank_correlation(rows, column, "test_error")
            )
            keys = (error_axis(axes, rows), best_band(axes))
        first = rows.iloc[0]
        optimiser = OPTIMISERS.get(first.optimiser, first.optimiser)
        recipe = f"{optimiser}, {first.training_examples:,} images"
        scatters[0].set_title(
            f"{NAMES[str(family)]} ({len(rows)})\n{recipe}\n{scatters[0].get_title()}"
        )

        own = ranking[(ranking.family == family) & ranking.predictor.isin(SHOWN)]
        for shift, (among, each), (colour, marker) in zip(
            (-0.17, 0.17), own.groupby("among", sort=False), SERIES, strict=False
        ):
            intervals(
                below,
                each,
                each.predictor.map(SHOWN.index) + shift,
                color=colour,
                marker=marker,
                label=among,
            )
        below.axvline(0, color=GREY, lw=0.8, zorder=0)
        count = (~rows.at_chance).sum()
        title = f"{count} networks train" + ", too few for intervals" * int(count < FEWEST)
        below.set(xlabel="rank correlation with test error", title=title)
    grid[2, 0].set_yticks(range(len(SHOWN)), [name.replace("covariance-w", "w") for name in SHOWN])
    grid[2, 0].set(ylim=(len(SHOWN) - 0.5, -0.5), xlim=(None, 1))
    for axes in grid[:2, 1:].flat:
        axes.set_ylabel("")
    network_legend(figure, networks, (*keys, *grid[2, 0].get_legend_handles_labels()[0]))
    return figure
