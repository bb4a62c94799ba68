"""The studies that judge on new networks: rivals, collapse, size, and the benchmark."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch

from replication import nonlinearity_coefficient, trained_networks
from replication.config import paths
from replication.datasets.classification import Subset
from replication.datasets.dataset import Sizes
from replication.errors import BadInput
from replication.execution.devices import one_thread
from replication.execution.sources import Sources
from replication.networks.activations import Activation
from replication.networks.architecture import Architecture
from replication.networks.mlp import MLP
from replication.networks.small_zoo import SmallModel
from replication.numerics import generator
from replication.plots import bridge, nlc_training
from replication.store.keys import source_name
from replication.studies import (
    collapse,
    engines,
    filtered_search,
    lipschitz,
    predictors,
    residual,
    scale,
    second_initialisation,
    trained,
    training,
    transfer,
    whole_data,
)
from replication.studies.nlc import searching
from replication.studies.run import Run
from replication.training.problem import classification_error
from replication.training.schedule import Schedule
from tests.claims.synthetic import with_rivals
from tests.problems import recorded_on_waves


def test_a_rivals_form_is_chosen_on_the_first_sample_alone():
    rows = with_rivals().query("dataset == 'mnist'")
    first = rows.variant == "sampled"
    sides = np.resize([1, -1], len(rows))
    rows = rows.assign(
        zico=np.where(first, -1, 1) * rows.test_error,  # helpful at first, and then misleading
        input_gvcs=np.exp(5 + sides * (rows.test_error - rows.test_error.min())),
        predictor_mine=rows.test_error,
    )
    table = predictors.ranking(rows).query("among == 'all networks'").set_index("predictor")
    forms, ranking = table.form[table.chose_forms], table[~table.chose_forms]
    assert (ranking.n == (~first).sum()).all()
    assert (forms["ZiCo"], ranking.value["ZiCo"]) == ("higher", pytest.approx(-1))
    assert forms["GVCS"] == "nearer its centre"
    assert ranking.value["GVCS"] > 0.9
    assert ranking.lead["mine"] == pytest.approx(ranking.value["NLC"] - 1)


def test_an_architecture_that_chose_the_forms_is_not_held_out_at_another_size():
    rows = with_rivals().query("dataset == 'waveform'")[:10].assign(at_chance=False)
    first = rows[:4].assign(variant="sampled", number=range(4))
    large = rows.assign(variant="full size", data="large", number=range(10))
    new = rows[:5].assign(variant="new", number=range(100, 105))
    ranking = predictors.ranking(pd.concat([first, large, new], ignore_index=True))
    assert [axes.get_title() for axes in bridge.predictors(ranking).axes[:3]] == [
        "large\n6 held out, n = 10 and 10",
        "new networks\nheld out, n = 5 and 5",
    ]


def test_an_unresolved_network_is_last_for_every_predictor_and_passes_no_filter():
    rows = with_rivals().assign(epochs=100)
    rows["resolved"] = np.arange(len(rows)) % 5 == 0
    assert np.isposinf(predictors.scores(rows)[0][~rows.resolved]).all(axis=None)
    assert (filtered_search.rival_savings(rows).kept <= 0.2).all()


def test_the_median_dbc_sees_what_one_outlier_hides_from_the_dbc():
    typical = torch.randn(250, 100, dtype=torch.float64)
    assert collapse.median_dbc(typical) == pytest.approx(1, abs=0.02)
    assert collapse.median_dbc(typical + 50) == pytest.approx(50, rel=0.02)
    typical[0] = 1e6
    normalised = (typical - typical.mean(0)) / typical.std(0)  # whose DBC is 1
    assert collapse.median_dbc(normalised) == pytest.approx(1e6 / 250**0.5, rel=0.02)


def test_the_power_iteration_finds_the_jacobians_norm():
    network = MLP(Architecture(2, Activation("tanh"), "batch"), [3, 4, 2], generator(0))
    x = torch.randn(6, 3, dtype=torch.float64)
    norm = torch.autograd.functional.jacobian(network, x).reshape(12, 18).svd().S[0]
    assert lipschitz.largest_stretch(network, x) == pytest.approx(norm.item(), rel=0.01)


def test_the_plain_resnet_differs_by_its_skips_alone():
    with_skips, without = (
        SmallModel("ResNet", 2).build(0),
        residual.WithoutSkips("ResNet", 2).build(0),
    )
    for name, weights in without.named_parameters():
        assert torch.equal(weights, with_skips.get_parameter(name))
    x, block = torch.randn(2, 24, 8, 8), without[2]
    branch = block.bn2(block.conv2(block.bn1(block.conv1(x)).relu()))
    assert torch.allclose(block(x), branch.relu())
    assert torch.allclose(with_skips[2](x), (branch + x).relu())


def test_the_paper_scale_sample_is_a_prefix_and_joins_figure_2_only_when_whole(
    tmp_path, monkeypatch, resize
):
    monkeypatch.setitem(vars(trained.FULL_SIZE), "parameters", 500)
    resize({trained.FULL_SIZE.counts: {"waveform": 3}})
    resize({training.ARCHITECTURES: {"mnist": 1, "waveform": 1, "cifar10": 0}})
    run = Run("smoke", store=tmp_path, jobs=1)

    def finish(number):
        run.compute([searching.varied(training.task(run, "waveform", number), "", parameters=500)])

    assert not trained.FULL_SIZE.finished(run)
    finish(0)
    finish(2)
    assert [each.labels["number"] for each in trained.FULL_SIZE.finished(run)] == [0]
    assert trained.largest(run).variant.tolist() == ["sampled"] * 2
    finish(1)
    assert trained.largest(run).variant.tolist() == ["sampled", *["full size"] * 3]


def test_a_whole_data_set_replaces_the_small_sample_once_its_own_searches_are_all_there(
    tmp_path, monkeypatch, resize
):
    resize({trained.WHOLE_DATA.counts: (counts := {"mnist": 1, "cifar10": 3})})
    monkeypatch.setattr(trained, "WHOLE", dict.fromkeys(trained.WHOLE, Sizes(300, 50, 50)))
    resize({training.ARCHITECTURES: {"mnist": 1, "waveform": 1, "cifar10": 1}})
    run = Run("smoke", store=tmp_path, jobs=1)
    assert not whole_data.tasks(run)
    for name in counts:
        data = Subset(name, 300, 50, 50)
        run.sources.manifest[source_name(data)] = run.sources.describe(data)
    mnist, *cifar = trained.WHOLE_DATA.searches(run)

    run.compute([mnist, cifar[0], cifar[2]])
    assert whole_data.results(run).number.tolist() == [0, 0]
    assert trained.largest(run).training_examples.tolist() == [300, 250, 250]
    run.compute(cifar)
    drawn = trained.largest(run)
    assert drawn.variant.tolist() == ["whole data", "sampled", *["whole data"] * 3]
    assert trained.describe(drawn) == "5 networks, 4 of them on the whole data set"
    assert "trained on 300 examples" in nlc_training.nlc_against_error(drawn).axes[0].get_title()


def test_a_variant_takes_its_larger_sample_once_that_is_whole(new_run, monkeypatch, resize):
    """A dilution is then set beside its original on the whole data, and not on a part of it."""
    resize({trained.WHOLE_DATA.counts: {"cifar10": 4}, trained.ALL_CIFAR10: {"cifar10": 4}})
    monkeypatch.setattr(trained, "WHOLE", dict.fromkeys(trained.WHOLE, Sizes(300, 50, 50)))
    run, data = new_run(), Subset("cifar10", 300, 50, 50)
    run.sources.manifest[source_name(data)] = run.sources.describe(data)
    assert not trained.DILUTED.searches(run)

    chosen = run.compute(trained.WHOLE_DATA.searches(run)).query("nlc > 10")
    assert 0 < len(chosen) < 4
    assert set(trained.diluted(run).training_examples) == {250}
    run.compute(trained.DILUTED.searches(run))
    diluted = trained.diluted(run)
    assert diluted.original_nlc.tolist() == chosen.nlc.tolist()
    assert (diluted.nlc < diluted.original_nlc).all()
    assert set(trained.diluted(run.with_settings(dilution=0.5)).dilution) == {0.5}


def test_a_second_initialisation_changes_only_the_weights(new_run):
    run = new_run()
    for first, second in zip(transfer.tasks(run), second_initialisation.tasks(run), strict=True):
        changed = [name for name, value in first.settings.items() if second.settings[name] != value]
        assert (changed, second.sources) == (["seed"], first.sources)


def test_the_first_large_searches_are_repeated_by_the_other_engine(tmp_path, monkeypatch):
    monkeypatch.setitem(vars(trained.FULL_SIZE), "parameters", 500)
    run = Run("smoke", store=tmp_path, device="cpu", jobs=1).with_settings(max_depth=3)
    assert engines.results(run).empty
    searches = [training.task(run, "waveform", number) for number in range(4)]
    compiled = run.compute([searching.varied(each, "", parameters=500) for each in searches])

    repeated = engines.results(run)
    assert repeated.engine.tolist() == ["batched"] * 3
    assert repeated.compiled_error.tolist() == compiled.test_error[:3].tolist()
    assert repeated.nlc.tolist() == compiled.nlc[:3].tolist()
    assert (repeated.shared_runs >= 7).all()


def test_runs_are_paired_by_step_size_where_one_search_began_lower():
    first = SimpleNamespace(run_step_sizes=[1e-9, 3e-9, 9e-9], run_errors=[0.5, 0.3, 0.2])
    second = SimpleNamespace(run_step_sizes=[3.001e-9, 9.003e-9, 27e-9], run_errors=[0.4, 0.2, 0.9])
    assert engines.run_gaps(first, second) == pytest.approx([0.1, 0])


def test_sizes_are_compared_on_the_architectures_that_they_share():
    small = pd.DataFrame({"number": range(9), "nlc": range(9), "test_error": range(9), "budget": 1})
    table = scale.summary(pd.concat([small, small[:5].assign(budget=2)]))
    errors = table[table.statistic == "median test error"].set_index(["n", "budget"])
    assert errors.value.to_dict() == {(5, 1): 2, (5, 2): 2, (9, 1): 4}


def test_the_benchmark_rebuilds_the_networks_that_were_trained():
    first, new = recorded_on_waves("waveform"), recorded_on_waves("waveform", sample="new")
    assert len(first) == training.ARCHITECTURES.at["standard"]["waveform"]
    assert {each.number for each in first}.isdisjoint(each.number for each in new)
    gallery = pd.read_csv(paths.FIGURES / "standard/nlc_scale.csv").query("budget == 50_000")
    assert [each.test_error for each in first] == pytest.approx(list(gallery.test_error.dropna()))

    # The recorded NLCs are of the real waves, so one search is begun again on these.
    chosen, cpu = first[3], torch.device("cpu")
    short = searching.varied(chosen.search, "short", schedule=Schedule(most_epochs=1))
    with one_thread():
        begun = short.function(device=cpu, data=chosen.data, **short.settings)
    train = chosen.data.train
    rebuilt = nonlinearity_coefficient(
        chosen.network(), train.inputs, train.labels, batch_size=250, covariance_weighted=False
    )
    assert rebuilt.nlc == pytest.approx(begun["nlc"], rel=1e-6)
    again = replace(chosen, search=short, step_size=begun["step_size"]).trained()
    assert classification_error(again, chosen.data.test, 250) == begun["test_error"]


def test_the_benchmark_refuses_other_data_and_trains_nothing(monkeypatch):
    monkeypatch.setattr(Sources, "_real_or_stand_in", lambda _, source: (source.stand_in(), False))
    with pytest.raises(BadInput, match="no records for this copy"):
        trained_networks("waveform")
    with pytest.raises(BadInput, match="full size, whole data, first, new"):
        trained_networks("waveform", sample="second")


def test_the_benchmark_has_the_searches_on_a_whole_data_set(monkeypatch, tmp_path):
    monkeypatch.setattr(Sources, "load", lambda _, request: request)
    recorded = whole_data.results(Run("standard", store=tmp_path)).query("dataset == 'cifar10'")
    networks = trained_networks("cifar10", sample="whole data")
    assert [each.test_error for each in networks] == recorded.test_error.tolist()
    assert (networks[0].data.train, networks[0].data.test) == (40_000, 10_000)
