"""No network is left off a figure, whatever went wrong with it."""

import math

import numpy as np
import pandas as pd
import pytest

from replication.plots.networks import paper_colours
from replication.plots.nlc_training import depth_against_error, nlc_against_error
from replication.plots.nlc_untrained import nlc_against_region
from replication.plots.tables import four_digits

NETWORKS = pd.DataFrame(
    {
        "nlc": [1.5, 20, 1e17, 1.0, math.nan, 1e-9],
        "dbc": [1, 4, 1, 1, math.nan, 1e15],
        "skip_strength": [0, 0.5, 0, 1, 0, 0],
        "region": [0.7, 0.05, 0, math.inf, 0, 3.0],
        "resolved": [True, True, True, True, False, False],
    }
).assign(data="made up", depth=3, test_error=0.5, chance_error=0.9)


@pytest.mark.parametrize("plot", [nlc_against_error, depth_against_error, nlc_against_region])
def test_every_network_is_inside_the_first_panel(plot):
    figure = plot(NETWORKS)
    figure.draw_without_rendering()
    axes = figure.axes[0]
    points = [axes.transData.transform(each.get_offsets()) for each in axes.collections]
    marked = (line for line in axes.lines if line.get_marker() != "None")
    points += [line.get_transform().transform(line.get_xydata()) for line in marked]
    assert sum(axes.bbox.padded(1).contains(*xy) for xy in np.concatenate(points)) == len(NETWORKS)


@pytest.mark.parametrize("span", [0.002, 0.03, 0.4])
def test_an_errors_label_is_the_value_of_its_tick(span):
    errors = 0.5 + np.linspace(0, span, len(NETWORKS))
    figure = nlc_against_error(NETWORKS.assign(test_error=errors, chance_error=errors[-1]))
    figure.draw_without_rendering()
    for axes in figure.axes:
        labels = [float(each.get_text().rstrip("%")) for each in axes.get_yticklabels()]
        assert labels == pytest.approx(100 * axes.get_yticks())


def test_the_zoom_spans_the_good_networks_and_their_bars():
    good = NETWORKS[:3].assign(nlc=[1, 2, 3], test_error=[0.02, 0.07, 0.9])
    bars = good.assign(test_error_low=good.test_error - 0.01, test_error_high=good.test_error)
    for networks, lowest in ((good, 0.02), (bars, 0.01)):
        zoomed = nlc_against_error(networks).axes[1]
        assert zoomed.get_ylim() == pytest.approx((lowest, 0.07), abs=0.003)


def test_colours_are_the_papers():
    assert paper_colours(NETWORKS)[:2].tolist() == [[0, 0, 0], [0.75, 0, 0.5]]


def test_four_digits():
    printed = [four_digits(value) for value in (1, 0.00234949, 9860.2, 4.755e17)]
    assert printed == ["1.000", "0.002349", "9860", "4.755e17"]
