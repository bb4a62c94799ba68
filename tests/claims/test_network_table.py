"""The recorded networks as a table, with no data set at hand, and a metric against the NLC."""

from contextlib import nullcontext
from dataclasses import fields

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from replication import compare_with_nlc, network_table
from replication.claims import network_table as module
from replication.config import paths
from replication.errors import BadInput
from replication.execution.sources import Sources
from replication.networks.activations import Activation
from replication.networks.architecture import Architecture
from replication.networks.sampler import sample_architecture
from replication.numerics import generator
from replication.studies import own_metric, training


@pytest.fixture(scope="module")
def table():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Sources, "_load", pytest.fail)
        return network_table()


def test_the_gallery_has_the_table_and_names_each_column(table):
    assert table.dataset.value_counts().tolist() == [250] * 3
    assert not table[table.resolved].isna().all().any()
    committed = pd.read_csv(paths.GALLERY / "networks.csv")
    pd.testing.assert_frame_equal(committed, table, check_dtype=False, rtol=1e-6)
    dictionary = (paths.GALLERY / "networks.md").read_text(encoding="utf-8").replace("\\", "")
    assert all(f"| {name} |" in dictionary for name in table)


def test_a_row_has_every_choice_of_the_sampler(table):
    for row in table[::37].to_dict("records"):
        activation = Activation(row["activation"], row["dilation"], row["shift"], row["debiased"])
        chosen = {each.name: row[each.name] for each in fields(Architecture)}
        sampled = sample_architecture(generator(0, "architecture", row["dataset"], row["number"]))
        assert Architecture(**chosen | {"activation": activation}) == sampled


def test_a_comparison_is_scipys_on_each_data_set_with_a_paired_interval(table):
    resolved = table[table.resolved]
    found = compare_with_nlc(resolved.depth)

    def lead(depth, nlc, error):
        return stats.spearmanr(depth, error).statistic - stats.spearmanr(nlc, error).statistic

    for name, rows in resolved.groupby("dataset"):
        columns, row = (rows.depth, rows.nlc, rows.test_error), found.loc[name]
        assert (row.lead, row.networks) == pytest.approx((lead(*columns), len(rows)))
        interval = stats.bootstrap(
            columns, lead, n_resamples=400, paired=True, method="percentile", rng=0
        ).confidence_interval
        assert (row.low, row.high) == pytest.approx(interval, abs=0.04)
    assert set(found.verdict) == {"loses to the NLC"}


def test_the_nlc_ties_with_itself_and_the_answer_beats_it(table):
    itself = compare_with_nlc(np.log(table.nlc.to_numpy()), dataset="mnist").squeeze()
    assert (itself.low, itself.high, itself.verdict) == (0, 0, "no clear difference")
    accuracy = compare_with_nlc(1 - table.test_error, higher_is_better=True)
    assert set(accuracy.verdict) == {"beats the NLC"}


def test_a_function_is_given_each_network_in_the_tables_order(new_run, monkeypatch):
    def layers(network, inputs, labels):
        return len(network.widths) - 1

    run = new_run()
    monkeypatch.setattr(module, "_recorded_run", lambda: nullcontext(run))
    monkeypatch.setattr(module, "Run", lambda *_, **__: run)
    assert own_metric.results(run, layers).layers.equals(training.results(run).depth.astype(float))
    expected = compare_with_nlc(network_table().depth, dataset="cifar10")
    pd.testing.assert_frame_equal(compare_with_nlc(layers, dataset="cifar10"), expected)


def test_a_function_is_refused_on_another_copy_of_the_data(monkeypatch):
    monkeypatch.setattr(Sources, "_real_or_stand_in", lambda _, source: (source.stand_in(), False))
    with pytest.raises(BadInput, match="another copy"):
        compare_with_nlc(lambda *_: 0.0, dataset="waveform")


@pytest.mark.parametrize(
    ("metric", "message"),
    [
        (lambda _: "snip", "a number for each row"),
        (lambda _: [1.0, 2.0], r"must have shape \(\d+,\)"),
        (lambda table: table.set_index("number").snip, "the index of network_table"),
        (lambda table: table.snip[:0], "no value for any network"),
        (lambda table: table.snip * np.nan, "one value for all networks of mnist"),
    ],
)
def test_a_metric_that_cannot_be_ranked_is_refused(table, metric, message):
    with pytest.raises(BadInput, match=message):
        compare_with_nlc(metric(table))
