import math

import numpy as np
import pandas as pd
import pytest
import torch

from replication import affinity_score, nonlinearity_coefficient
from replication.datasets.classification import Subset
from replication.metrics.approximability import nlc_tau
from replication.networks.activations import COMMON_ACTIVATIONS, Activation
from replication.networks.architecture import Architecture
from replication.studies import both_metrics, filtered_search
from replication.studies.bridge.rivals import measure_rivals
from replication.studies.nlc.sample import build


@pytest.mark.parametrize("name", ["ReLU", "sigmoid", "hardtanh"])
def test_both_metrics_match_their_closed_forms(name):
    tau = COMMON_ACTIVATIONS[name]
    both = both_metrics.measure_both(tau, 1 + 2 * torch.randn(300, 100, dtype=torch.float64))
    assert both["nlc_tau"] == pytest.approx(nlc_tau(lambda s: tau(1 + s), sigma=2), rel=0.02)
    assert both["affinity"] == pytest.approx(1 - math.sqrt(1 - both["correlation"]), abs=0.01)


def test_a_flat_activation_has_neither():
    assert np.isnan([*both_metrics.measure_both(torch.relu, torch.randn(50, 9) - 9).values()]).all()


def test_the_rivals_are_those_of_the_sampled_network():
    data, cpu = Subset("waveform", 250).stand_in(), torch.device("cpu")
    architecture = Architecture(2, Activation("ReLU"))
    rivals = measure_rivals(architecture, 1000, 7, data, cpu)

    network, x = build(architecture, 1000, 7, data, cpu), data.train.inputs.double()
    hidden = network.linears[0](x)
    assert rivals["mean_affinity"] == pytest.approx(affinity_score(hidden, hidden.relu()))
    dbc = nonlinearity_coefficient(network, x).dbc
    assert rivals["output_correlation"] == pytest.approx(1 - 1 / dbc**2)


def networks(seed, data="a", count=60):
    rng = np.random.default_rng(seed)
    nlc = np.exp(rng.exponential(2, count))
    columns = {"nlc": nlc, "test_error": np.log(nlc) + rng.normal(0, 0.5, count)}
    return pd.DataFrame(columns).assign(
        epochs=rng.integers(20, 200, count), resolved=True, data=data
    )


def test_the_saving_matches_searches_played_out_one_draw_at_a_time():
    nlc, error, epochs = networks(0)[["nlc", "test_error", "epochs"]].to_numpy().T
    goal, rng = np.sort(error)[5], np.random.default_rng(1)

    def cost(threshold, measuring):
        total = 0
        while True:
            draw = rng.integers(60)
            total += measuring + epochs[draw] * (nlc[draw] <= threshold)
            if nlc[draw] <= threshold and error[draw] <= goal:
                return total

    plain, filtered = (
        np.mean([cost(*each) for _ in range(4000)]) for each in ((np.inf, 0), (2, 2))
    )
    assert filtered_search.saving(2, nlc, error, epochs) == pytest.approx(
        plain / filtered, rel=0.07
    )


def test_a_filter_is_never_judged_on_the_data_that_chose_it():
    first = networks(0, "a")
    table = filtered_search.savings(pd.concat([first, networks(1, "b")]))
    assert table[["chosen_on", "data"]].to_numpy().tolist() == [["a", "b"], ["b", "a"]]
    assert table.threshold[0] == filtered_search.choose_threshold(first)


def test_an_unresolved_network_passes_no_filter_and_an_open_one_only_costs():
    sample = networks(0)
    assert filtered_search.progress(sample.assign(resolved=False), threshold=1e9).isna().all()
    plain, opened = filtered_search.progress(sample), filtered_search.progress(sample, 1e99)
    assert plain.dropna().is_monotonic_decreasing
    assert not (opened < plain).any()


def test_measuring_is_paid_for():
    """Where a search costs as much as measuring, a filter that removes nothing doubles the cost."""
    sample = networks(0).assign(epochs=filtered_search.MEASURING)
    assert filtered_search.MEASURING > 0
    columns = sample[["nlc", "test_error", "epochs"]].to_numpy().T
    assert filtered_search.saving(np.inf, *columns) == pytest.approx(0.5)
    plain, opened = filtered_search.progress(sample), filtered_search.progress(sample, np.inf)
    assert opened.iloc[-1] == plain[: 15.99 * filtered_search.MEASURING].iloc[-1] > plain.iloc[-1]


def test_an_unresolved_network_is_kept_in_no_column():
    judged = networks(1, "b")
    judged.loc[judged.test_error.idxmin(), ["nlc", "resolved"]] = 1e-9, False
    row = filtered_search.savings(pd.concat([networks(0, "a"), judged])).iloc[0]
    assert row.best_error_kept > row.best_error
    assert row.kept == (judged.nlc <= row.threshold).mean() - 1 / 60
