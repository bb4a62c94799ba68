"""Figure 2 as a chart whose points have names, with filters that pick among them."""

import math
from typing import Any

import numpy as np
import pandas as pd
from plotly import graph_objects as go

from replication.config import paths
from replication.plots.networks import NLC_LABEL, describe
from replication.plots.nlc_training import ZOOM
from replication.plots.style import BLUE, GREEN, GREY, LIGHT_GREY, PURPLE, VERMILION
from website.controls import menu, widget

CHART = '<div class="chart" role="img" aria-label="{}"></div>'
MARKERS = {  # as in the printed figure
    "skips": ("diamond", BLUE),
    "DBC > 2": ("circle-open", VERMILION),
    "both": ("diamond-open", PURPLE),
    "neither": ("circle", "black"),
    "unresolved": ("x", GREY),
}
DEPTHS = {"3 to 9": 9, "11 to 19": 19, "21 to 29": 29, "31 to 39": 39, "41 or more": math.inf}
VIEWS = ("everything", "only low errors")


def recorded_networks() -> pd.DataFrame:
    """The rows of the committed Figure 2, each with the `text` that names it."""
    networks = pd.read_csv(paths.GALLERY / "nlc_fig2.csv")
    return networks.assign(text=["<br>".join(_named(row)) for row in networks.itertuples()])


def explorer(networks: pd.DataFrame) -> str:
    """A chart for each data set. A filter's first position, "any", lets every network through."""
    filters = pd.DataFrame(
        {
            "activation": pd.Categorical(
                networks.activation, sorted(networks.activation.unique(), key=str.lower)
            ),
            "normalisation": pd.Categorical(networks.normalisation),
            "skips": pd.cut(networks.skip_strength, [-1, 0, math.inf], labels=["without", "with"]),
            "depth": pd.cut(networks.depth, [0, *DEPTHS.values()], labels=list(DEPTHS)),
        }
    )
    positions = filters.apply(lambda column: column.cat.codes + 1)
    groups = dict(list(networks.groupby("data", sort=False)))
    controls = [
        menu("data set", groups),
        menu("view", VIEWS),
        *(menu(name, ["any", *filters[name].cat.categories]) for name in filters),
    ]
    charts = [_chart(rows, positions) for rows in groups.values()]
    display = '<p aria-live="polite"></p>' + CHART.format("Test error against the NLC")
    return widget("explorer", controls, display, {"filters": list(filters), "charts": charts})


def figure_of(*traces: go.Scatter, **layout: Any) -> go.Figure:
    """In the style of the site's charts."""
    axis = {"gridcolor": "#EBEBEB", "showline": True, "zeroline": False, "automargin": True}
    axis |= {"exponentformat": "power", "minorloglabels": "complete"}
    figure = go.Figure(traces, {"template": "none"})
    figure.update_layout(
        font={"family": "system-ui, sans-serif", "size": 13, "color": "black"},
        margin={"l": 10, "r": 10, "t": 10, "b": 10},
        legend={"orientation": "h", "y": 1, "yanchor": "bottom", "x": 0},
        legend_font_size=12,
        legend_itemclick=False,
        legend_itemdoubleclick=False,
        hoverlabel={"bgcolor": "white", "font_color": "black", "align": "left"},
        showlegend=True,
        xaxis=axis,
        yaxis=axis,
    )
    return figure.update_layout(**layout)


def number(value: float) -> str:
    """Three significant digits, such as 1.21, 9,860 or 1.7 × 10⁷."""
    if value < 1e5:
        return f"{value:#.3g}" if value < 99.95 else f"{float(f'{value:.3g}'):,.0f}"
    digits, exponent = f"{value:.1e}".split("e")
    return f"{digits} × 10{str(int(exponent)).translate(str.maketrans('0123456789', '⁰¹²³⁴⁵⁶⁷⁸⁹'))}"


def skips(strength: float) -> str:
    return f"strength {strength:.2g}" if strength else "none"


def measured(row: Any, name: str) -> str:
    """A network's NLC or DBC. Neither means anything if float64 cannot resolve its output."""
    return number(getattr(row, name)) if row.resolved else "unresolved"


def _named(row: Any) -> list[str]:
    return [
        f"<b>{row.activation}, depth {row.depth}</b>",
        f"normalisation: {row.normalisation}",
        f"skips: {skips(row.skip_strength)}",
        f"NLC: {measured(row, 'nlc')}",
        f"DBC: {measured(row, 'dbc')}",
        f"training error: {row.train_error:.1%}",
        f"test error: {row.test_error:.1%}",
    ]


def _chart(rows: pd.DataFrame, positions: pd.DataFrame) -> dict[str, Any]:
    """Each point's `customdata` is its position in each filter. All lie in grey underneath."""
    edge = 3 * rows.nlc[rows.resolved].max()  # an unresolved NLC is noise, and stands there
    rows = rows.assign(nlc=rows.nlc.where(rows.resolved, edge))
    skipping, biased = rows.skip_strength > 0, rows.dbc > 2
    cases = {"unresolved": ~rows.resolved, "both": skipping & biased, "skips": skipping}
    kinds = np.select([*cases.values(), biased], [*cases, "DBC > 2"], "neither")
    grey = {"color": LIGHT_GREY, "size": 4}
    traces = [_points(rows, marker=grey, hoverinfo="skip", showlegend=False)]
    for name, (symbol, colour) in MARKERS.items():
        if len(chosen := rows[kinds == name]):
            marker = {"symbol": symbol, "color": colour, "size": 7}
            picked_by = positions.loc[chosen.index].to_numpy().tolist()
            trace = _points(chosen, name=name, marker=marker, hovertext=list(chosen.text))
            traces.append(trace.update(hoverinfo="text", customdata=picked_by))

    best, chance = rows.test_error.min(), rows.chance_error.max()
    figure = figure_of(
        *traces,
        xaxis={"title": NLC_LABEL, "type": "log"},
        yaxis={"title": "test error", "tickformat": ".1~%"},
    )
    band = {"fillcolor": GREEN, "opacity": 0.2, "line_width": 0, "layer": "below"}
    figure.add_vrect(1, 2, name="NLC 1 to 2", showlegend=True, **band)
    line = {"color": GREY, "dash": "dot", "width": 1}
    figure.add_hline(chance, name="chance", showlegend=True, line=line)

    def view(nlcs: tuple[float, float], worst: float, ticks: list[int] | None) -> dict[str, Any]:
        margin = 0.05 * (worst - best)
        x = {"range": np.log10(nlcs).tolist(), "tickvals": ticks}
        return {"xaxis": x, "yaxis": {"range": [best - margin, worst + margin]}}

    views = [
        view((rows.nlc.min() / 2, 2 * edge), max(chance, rows.test_error.max()), None),
        view(ZOOM, best + (chance - best) / 4, [1, 2, 5, 10, 20, 50]),
    ]
    _, sample = describe(rows).replace("\n", ", ").split(", ", 1)
    return {"figure": figure.to_dict(), "views": views, "sample": sample}


def _points(rows: pd.DataFrame, **style: Any) -> go.Scatter:
    """From lists, since Plotly would pack an array into bytes."""
    return go.Scatter(x=list(rows.nlc), y=list(rows.test_error), mode="markers", **style)
