"""Choose an architecture, and see its predicted NLC beside the recorded networks most like it."""

from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from plotly import graph_objects as go

from replication.errors import BadInput
from replication.metrics.mean_field import predict_nlc
from replication.networks.activations import NONLINEARITIES, Activation
from replication.networks.architecture import NORMALISATIONS, Architecture
from replication.networks.sampler import outgrows_a_line
from replication.plots.style import BLUE, ORANGE
from website.controls import menu, slider, widget
from website.explorer import CHART, figure_of, measured, number, skips

SKIPS = (0, 0.5, 1)
DEPTHS = (3, 5, 7, 11, 15, 21, 29, 39, 49)
NEIGHBOURS = 4
# The chart takes the first of these axes that holds its points. Ranges are in powers of ten.
AXES = [
    {"range": [-0.1, 1.05], "tickvals": [1, 2, 5, 10], "exponentformat": "none"},
    {"range": [-0.1, 2.1], "tickvals": [1, 3, 10, 30, 100], "exponentformat": "none"},
    *({"range": [-0.2 * step, 4.2 * step], "dtick": step} for step in (1, 2, 3, 5)),
]
COLUMNS = ("Network", "NLC", "DBC", "Test error")
UNRELIABLE = (
    "Do not trust these numbers. This activation grows faster than a line, "
    "and then the theory holds only with layer norm."
)


def playground(networks: pd.DataFrame) -> str:
    """`curves` has an entry for each activation, normalisation and skip, in the menus' order."""
    networks = networks.reset_index(drop=True)
    datasets = dict(list(networks.groupby("data", sort=False)))
    controls = [
        menu("activation", NONLINEARITIES),
        menu("normalisation", NORMALISATIONS, NORMALISATIONS.index("batch")),
        menu("skips", map(skips, SKIPS)),
        menu("data set", datasets),
        slider("depth", list(map(str, DEPTHS)), DEPTHS.index(15)),
    ]
    curves = [
        [
            _entry(Architecture(depth, Activation(name), norm, skip_strength=skip), datasets)
            for depth in DEPTHS
        ]
        for name, norm, skip in product(NONLINEARITIES, NORMALISATIONS, SKIPS)
    ]
    header = "".join(f"<th>{each}</th>" for each in COLUMNS)
    display = (
        '<p aria-live="polite"><strong></strong> <span></span></p>'
        + CHART.format("The NLC against depth")
        + "<table><caption>The recorded networks that are most like yours</caption>"
        + f"<thead><tr>{header}</tr></thead><tbody></tbody></table>"
    )
    data = {"curves": curves, "networks": list(map(_network, networks.itertuples()))}
    chart = {"figure": _empty_chart().to_dict(), "axes": AXES}
    return widget("playground", controls, display, data | chart)


def most_like(architecture: Architecture, networks: pd.DataFrame) -> list[int]:
    """The index of the nearest `networks`, the nearest first.

    Twice the depth counts as 1, full skips for none as 2, another normalisation as 2, and
    another activation as more than all of these.
    """
    depth, skip, normalisation, activation = (
        networks[name].to_numpy()
        for name in ("depth", "skip_strength", "normalisation", "activation")
    )
    distance = (
        abs(np.log2(depth / architecture.depth))
        + 2 * abs(skip - architecture.skip_strength)
        + 2 * (normalisation != architecture.normalisation)
        + 10 * (activation != architecture.activation.name)
    )
    return networks.index[np.argsort(distance, kind="stable")[:NEIGHBOURS]].tolist()


def _entry(architecture: Architecture, datasets: dict[str, pd.DataFrame]) -> dict[str, Any]:
    nearest = [most_like(architecture, rows) for rows in datasets.values()]
    entry = {"depth": architecture.depth, "nearest": nearest}
    try:
        nlc, dbc = predict_nlc(architecture)
    except BadInput as error:
        return entry | {"nlc": None, "says": "No prediction:", "remark": f"{error}."}
    outgrows = outgrows_a_line(NONLINEARITIES[architecture.activation.name])
    return entry | {
        "nlc": float(f"{nlc:.4g}"),
        "says": f"Predicted: NLC {number(nlc)}, DBC {number(dbc)}.",
        "remark": UNRELIABLE * (outgrows and architecture.normalisation != "layer"),
    }


def _network(row: Any) -> dict[str, Any]:
    name = (
        f"{row.activation}, depth {row.depth}, normalisation: {row.normalisation}, "
        f"skips: {skips(row.skip_strength)}"
    )
    cells = [name, measured(row, "nlc"), measured(row, "dbc"), f"{row.test_error:.1%}"]
    nlc = row.nlc if row.resolved else None
    return {"depth": row.depth, "nlc": nlc, "text": row.text, "cells": cells}


def _empty_chart() -> go.Figure:
    ring = {"color": BLUE, "size": 15, "symbol": "circle-open", "line_width": 2}
    square = {"color": ORANGE, "size": 9, "symbol": "square", "line_width": 1}
    return figure_of(
        go.Scatter(name="predicted", mode="lines", line_color=BLUE, hoverinfo="skip"),
        go.Scatter(name="yours", mode="markers", marker=ring, hoverinfo="skip"),
        go.Scatter(name="recorded", mode="markers", marker=square, hoverinfo="text"),
        xaxis={"title": "depth", "range": [0, max(DEPTHS) + 3]},
        yaxis={"title": "NLC", "type": "log"},
    )
