"""Each rule says `replicated` on measurements made to fit the paper, and `differs` once they are
shuffled or shifted. The measurements here are synthetic."""

import re
from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest

from replication import course
from replication.claims import (
    all_networks,
    bridge,
    checks,
    diagnosis,
    families,
    first_page,
    nas_benchmarks,
    nlc_failures,
    nlc_fitting,
    nlc_tables,
    nlc_trained,
    nlc_untrained,
    nlc_variants,
    report,
    scorecard,
)
from tests.claims.synthetic import (
    against_figure_2_in_both_forms,
    analytic,
    at_an_end,
    at_full_size,
    benchmark_statistics,
    collapsing,
    cured,
    deep_relu,
    extended,
    failing,
    largest_samples,
    layerwise,
    memorising,
    networks,
    not_fitting,
    on_generated_waves,
    other_order_at_each_size,
    pca,
    repeated,
    sampler,
    scaled,
    scales,
    searches,
    shuffled,
    stuck_unless_fixed,
    sweeps,
    table1,
    table2,
    transfer,
    two_families,
    two_sizes,
    under_both_optimisers,
    with_perfect_rivals,
    with_rivals,
    with_skips,
)

RULES = [
    (nlc_tables.table1, table1, scaled(1.2, "gsc", "dbc", "nlc")),
    (nlc_tables.table2_networks, table2, scaled(0.8, "nlc")),
    (nlc_tables.table2_analytic, analytic, lambda rows: rows + 0.002),
    (nlc_tables.linear_error_tracks_nlc, analytic, scaled(2, "linear_error")),
    (nlc_tables.sampler, sampler, lambda rows: rows[500:]),
    (nlc_tables.principal_dimensions, pca, scaled(1.01, "dimensions")),
    (nlc_untrained.informative_region, networks, shuffled("region")),
    (nlc_untrained.data_independence, transfer, shuffled("nlc")),
    (nlc_untrained.data_against_weights, transfer, lambda r: r.assign(second_nlc=1.001 * r.nlc)),
    (nlc_untrained.steady_growth, layerwise, shuffled("nlc")),
    (nlc_untrained.steady_growth, layerwise, lambda rows: rows.assign(gvcs=1.0)),
    (nlc_untrained.confounders, sweeps, lambda rows: rows.assign(nlc=rows.value)),
    (nlc_untrained.confounders, sweeps, lambda rows: rows.assign(gvcs=1, input_correlation=0)),
    (nlc_untrained.plain_relu_depth, sweeps, lambda rows: rows.assign(gvcs=rows.value)),
    (nlc_untrained.plain_relu_depth, sweeps, lambda rows: rows.assign(dbc=1)),
    (nlc_trained.predicts_error, networks, shuffled("test_error")),
    (nlc_trained.best_nlc, networks, scaled(10, "nlc")),
    (nlc_variants.excessive_bias, networks, shuffled("at_chance")),
    (nlc_trained.biased_networks_fail, networks, shuffled("at_chance")),
    (nlc_trained.skips_lower_the_nlc, with_skips, scaled(-1, "skip_strength")),
    (nlc_trained.skips_lower_the_error, networks, scaled(-1, "skip_strength")),
    (nlc_trained.bold_hypothesis, networks, lambda rows: rows.assign(test_error=rows.depth)),
    (nlc_trained.depth_shows_no_pattern, networks, lambda rows: rows.assign(test_error=rows.depth)),
    (nlc_variants.stable_in_training, networks, scaled(10, "nlc_after")),
    (nlc_variants.stable_on_the_plots_scale, networks, shuffled("nlc_after")),
    (all_networks.rule2_roughly, under_both_optimisers, shuffled("at_chance")),
    (nlc_variants.adam_changes_nothing, networks, shuffled("test_error")),
    (nlc_variants.dilution_helps, networks, shuffled("test_error")),
    (nlc_variants.stable_in_training, networks, lambda rows: rows.assign(resolved_after=False)),
    (nlc_variants.weighted_stable_in_training, networks, scaled(10, "weighted_nlc_after")),
    (nlc_trained.lower_bound, networks, scaled(-1, "test_error")),
    (nlc_trained.most_exceed_the_best, with_skips, scaled(1e-8, "nlc")),
    (checks.size_matters_little, two_sizes, other_order_at_each_size),
    (checks.reach_the_best_step, searches, at_an_end),
    (checks.engines_agree, repeated, lambda rows: rows.assign(test_error=[0.66, 0.1, 0.1])),
    (nlc_failures.overfitting, memorising, not_fitting),
    (nlc_failures.gap_widens, memorising, not_fitting),
    (nlc_failures.collapse, collapsing, lambda rows: rows.assign(collapsed=~rows.collapsed)),
    (nlc_untrained.deep_relu_is_untrainable, deep_relu, lambda rows: rows.assign(at_chance=False)),
    (nlc_untrained.lipschitz, scales, lambda rows: rows.assign(lipschitz=1.0)),
    (nlc_tables.layers_compound, table2, scaled(3, "nlc")),
    (nlc_fitting.can_fit, failing, lambda rows: rows.assign(fitted_train_error=0.5)),
    (nlc_fitting.can_fit, failing, lambda rows: rows.assign(fitted_test_error=0.2)),
    (nlc_fitting.shuffling_stops_batchnorm, stuck_unless_fixed, scaled(0, "fitted_train_error")),
    (checks.smaller_steps_gain_nothing, extended, scaled(0.9, "extended_error")),
    (checks.best_nlc_on_generated_waves, on_generated_waves, scaled(10, "nlc")),
    (
        checks.full_size_on_generated_waves,
        on_generated_waves,
        scaled(-1, "generated_test_error"),
    ),
    (bridge.gsc_at_full_size, at_full_size, lambda rows: rows.assign(gsc=rows.test_error + 1)),
    (families.carries_over, two_families, against_figure_2_in_both_forms),
    (
        nas_benchmarks.on_trained_convnets,
        benchmark_statistics,
        lambda _: benchmark_statistics(against=True),
    ),
    (diagnosis.cures, cured, lambda rows: rows.assign(after=0.5)),
    (bridge.rivals, with_rivals, with_perfect_rivals),
]


# The further tables of the rules that cannot do without them.
FURTHER = {
    nlc_tables.layers_compound: [analytic()],
    nlc_untrained.deep_relu_is_untrainable: [networks()],
}


def judged_by(rule):
    return lambda rows: rule(rows, *FURTHER.get(rule, []))


def verdicts(claims):
    return {claim.verdict.removesuffix(" on a substitute") for claim in claims}


# Columns that say what was asked for. All other numbers are results.
SETTINGS = "budget number depth skip_strength initialisation step value inputs images sigma mean"
SETTINGS += " power low high dimension layer block position year parameters trial"


def results_set_to(value, rows):
    if "statistic" in rows:  # already a table of estimates, and constant results give it none
        return rows.assign(value=np.nan, low=-np.inf, high=np.inf)
    results = rows.select_dtypes("number").columns.difference(SETTINGS.split())
    return rows.assign(**dict.fromkeys(results, value))


def assert_passes_nothing_it_should_not(rule, measured):
    """A printed number may equal a constant by accident, so only findings are held to that."""
    if "stand_in" in measured:
        assert verdicts(rule(measured.assign(stand_in=True))) == {"not run"}
        for claim in rule(measured.assign(changed="max_depth=9")):
            assert claim.verdict == "not run"
            assert "max_depth=9" in claim.note
    with np.errstate(all="ignore"):
        missing, constant = (rule(results_set_to(value, measured)) for value in (np.nan, 0.6))
    assert verdicts(missing) <= {"not run"}
    assert not any(claim.measured for claim in missing)
    assert "replicated" not in verdicts(claim for claim in constant if claim.kind != "table cell")


@pytest.mark.parametrize(("rule", "make", "spoil"), RULES, ids=[each[0].__name__ for each in RULES])
def test_each_rule_can_say_replicated_and_differs(rule, make, spoil):
    rule, measured = judged_by(rule), make()
    assert verdicts(rule(measured)) == {"replicated"}
    assert verdicts(rule(spoil(measured))) == {"differs"}


MAKERS = {rule: make for rule, make, _ in RULES if make is not sampler}  # which has only flags


@pytest.mark.parametrize("rule", MAKERS, ids=lambda rule: rule.__name__)
def test_no_rule_passes_on_missing_constant_changed_or_stand_in_results(rule):
    assert_passes_nothing_it_should_not(judged_by(rule), MAKERS[rule]())


@pytest.mark.parametrize(
    "rule",
    [
        rule
        for rule in MAKERS
        if rule.__module__.endswith(("_trained", "failures", "checks", "bridge"))
    ],
    ids=lambda rule: rule.__name__,
)
def test_no_claim_about_training_passes_when_no_network_learns(rule):
    claims = rule(MAKERS[rule]().assign(at_chance=True))
    untrained = ("nlc_most_exceed", "nlc_rule3_nlc", "nlc_engines")
    trained = (claim for claim in claims if not claim.id.startswith(untrained))
    assert "replicated" not in verdicts(trained)


def test_a_part_of_the_pairs_of_sizes_gives_no_verdict():
    claims = checks.size_matters_little(two_sizes().query("budget < 1e6 or number < 99"))
    assert [claim.verdict for claim in claims] == ["not run"] * 4 + ["replicated"] * 4


def test_rule_2_counts_a_shared_search_once_and_each_optimiser_apart():
    rows = under_both_optimisers()
    rows.loc[rows[rows.variant == "Adam"].dbc.idxmax(), "at_chance"] = False
    sgd, adam = all_networks.rule2_roughly(pd.concat([rows, rows[::2].assign(variant="resized")]))
    assert (sgd.verdict, adam.verdict) == ("replicated", "differs")
    assert f"n = {(rows[::2].dbc > 1000).sum()})" in sgd.measured


def test_the_scale_of_data_independence_is_the_factor_between_two_initialisations():
    rows = transfer().assign(
        nlc=lambda rows: 2.0**rows.number * (1 + 7 * (rows.dataset == "mnist"))
    )
    (claim,) = nlc_untrained.data_independence(rows.assign(second_nlc=3 * rows.nlc))
    assert "a factor of 4.00, and another initialisation on the same data by 3.00" in claim.note


def test_an_id_names_its_data_set_and_its_sample():
    assert [claim.id for claim in nlc_trained.predicts_error(largest_samples())] == [
        "nlc_fig2_mnist",
        "nlc_fig2_waveform_full_size",
        "nlc_fig2_cifar10_whole_data",
    ]
    for variant, id in (("diluted", ""), ("diluted, whole data", "_whole_data")):
        (claim,) = nlc_variants.dilution_helps(networks().assign(variant=variant))
        assert (claim.topic, claim.id) == ("nlc_dilution", f"nlc_dilution{id}")


def test_the_first_page_and_a_lesson_show_the_verdict_on_each_data_set():
    rows = largest_samples()
    rows["test_error"] *= np.where(rows.dataset == "waveform", -1, 1)
    claims = nlc_trained.predicts_error(rows)
    table = pd.DataFrame(asdict(claim.in_full()) for claim in claims).assign(headline=True)
    page = report.first_page(table)
    assert page.verdict.tolist() == ["replicated", "differs", "replicated"]
    assert page.claim.str.partition(" on ")[2].tolist() == ["MNIST", "waveform-noise", "CIFAR-10"]
    assert report.totals(table).endswith("3 verdicts: 2 replicated, 1 differs")

    header, _, row = course.beside_the_published(claims).data.splitlines()
    assert header.endswith("| MNIST | waveform-noise | CIFAR-10 |")
    assert re.findall(r"\| (\w+): -?0", row) == page.verdict.tolist()
    unreal = course.beside_the_published(nlc_trained.predicts_error(rows.assign(stand_in=True)))
    assert unreal.data.count("a stand-in ran") == 1


def test_a_smaller_sample_is_shown_only_where_its_verdict_differs():
    first = searches().assign(variant="sampled", last_train_error=0.0, last_test_error=0.5)
    first = first.assign(chance_error=0.9).query("dataset == 'mnist'")
    large = first.assign(variant="whole data", nlc=10 * first.nlc)
    table = scorecard.across_samples(pd.concat([large, first], ignore_index=True))
    rule1 = table.loc["Rule 1: the best networks have an NLC of about 1 to 2, on MNIST"]
    assert rule1.str.partition(":")[0].to_dict() == {
        "largest sample": "differs",
        "first sample": "replicated",
    }
    assert not table.index.str.contains("predicts test error").any()


def test_the_order_of_the_networks_below_an_nlc_of_5_is_noted_apart_from_that_of_all():
    rows = networks()
    rows["test_error"] = rows.nlc.mask(rows.nlc < 5, 5 - rows.nlc).rank(pct=True)
    assert "Below 5 it is -1.00 (-1.00 to -1.00" in nlc_trained.predicts_error(rows)[0].note
    assert "Below 5" not in nlc_trained.predicts_error(rows.assign(nlc=rows.nlc + 5))[0].note


def test_a_pattern_against_depth_is_set_beside_that_of_the_same_architectures_made_wider():
    rows = networks().assign(test_error=lambda rows: rows.depth / 100, width=25)
    small = rows[rows.dataset == "cifar10"].head(16).assign(budget=1, training_examples=5000)
    large = small.assign(test_error=1 - small.test_error, width=140, budget=2)
    mnist, _, cifar = nlc_trained.depth_shows_no_pattern(rows, pd.concat([small, large]))
    assert cifar.verdict == "differs"
    assert "1.00 (1.00 to 1.00; n = 16) at our size and -1.00 (-1.00 to" in cifar.note
    assert "our size" not in mnist.note


def test_errors_that_keep_their_order_but_not_their_level_are_noted():
    rows = two_sizes().assign(nlc=lambda rows: np.where(rows.number < 40, 1000.0, 2.0))
    rows.loc[(rows.budget == 1_000_000) & (rows.number < 40), "test_error"] -= 0.125
    note = checks.size_matters_little(rows)[1].note
    assert "by -0.125 (-0.125 to -0.125; n = 40), and elsewhere by 0.00 (0.00 to 0.00" in note


def test_the_networks_that_set_the_collapse_threshold_never_judge_it():
    assert verdicts(nlc_failures.collapse(collapsing().assign(variant="sampled"))) == {"not run"}


def test_too_little_evidence_is_inconclusive():
    few = networks().groupby("dataset").head(4)
    assert verdicts(nlc_trained.predicts_error(few)) == {"inconclusive"}
    assert verdicts(nlc_variants.excessive_bias(few[:0])) == {"not run"}
    assert verdicts(nlc_variants.dilution_helps(few[:0])) == {"not run"}
    assert verdicts(nlc_tables.principal_dimensions(pca().assign(images=999))) == {"inconclusive"}


def test_a_network_without_a_finite_nlc_still_counts():
    measured = networks()
    measured.loc[:4, "nlc"] = np.nan
    assert "n = 240" in nlc_trained.predicts_error(measured)[0].measured


def test_a_cell_is_replicated_only_if_the_interval_that_it_shows_holds_the_printed_value():
    for factor in np.linspace(0.94, 1.06, 13):
        for claim in nlc_tables.table1(scaled(factor, "nlc", "gsc", "dbc")(table1())):
            low, high = map(float, re.search(r"\((.*) to (.*);", claim.measured).groups())
            margin = 0.005 * high  # of the three digits that are shown
            inside = low - margin <= float(claim.published) <= high + margin
            assert inside or claim.verdict == "differs"


def test_the_first_page_sums_up_the_tables():
    others = nlc_tables.table2_analytic(analytic()) + nlc_untrained.confounders(sweeps())
    for spoilt, verdict in (((), "replicated"), (("nlc",), "differs")):
        cells = nlc_tables.table1(scaled(2, *spoilt)(table1()))
        assert first_page.summaries(cells + others)[1].verdict == verdict
    assert first_page.summaries(cells + others)[1].measured == "0.67 (12 of 18)"
