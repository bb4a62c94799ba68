from replication import plots, studies
from replication.studies.bridge.mean_field import NARROW, UNEQUAL, USUAL


def test_the_theory_holds_for_the_recorded_networks_but_for_two_kinds(new_run):
    networks = studies.mean_field.results(new_run("standard"))
    summary = studies.mean_field.summary(networks)
    assert summary.networks[[USUAL, NARROW, UNEQUAL]].tolist() == [572, 127, 44]
    off = summary["median factor off"]
    assert off[USUAL] < 1.15 < 2 < off[NARROW] < 2.5 < 50 < off[UNEQUAL]
    assert summary["the same, with the output's factor"][NARROW] > 0.9
    predicted = networks.predicted_dbc
    assert predicted[networks.resolved].max() < 1e12 < 2 * predicted[~networks.resolved].min()

    assert len(plots.mean_field.against_measured(networks[:3]).axes) == 4
    assert len(plots.mean_field.against_measured(networks[~networks.resolved]).axes) == 1
