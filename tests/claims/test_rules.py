"""Each rule says `replicated` on measurements made to fit the paper, and `differs` once they are
shuffled or shifted. The measurements here are synthetic."""

import re
from itertools import cycle

import numpy as np
import pandas as pd
import pytest

from replication.claims import (
    bridge,
    first_page,
    nlc_failures,
    nlc_fitting,
    nlc_large_test,
    nlc_scale,
    nlc_searches,
    nlc_tables,
    nlc_trained,
    nlc_untrained,
    published,
)

DATASETS = ["mnist", "waveform", "cifar10"]


def frame(rows):
    return pd.DataFrame(rows).assign(stand_in=False, changed="", resolved=True, inputs=50_000)


JITTER = cycle(np.linspace(0.99, 1.01, 7))


def networks():
    count, rng = 360, np.random.default_rng(0)
    skip, level = rng.choice([0, 0.5, 1], count), rng.random(count)
    nlc = 1.2 * 10 ** (8 * level**3 * (1.1 - skip))
    error = 0.1 + 0.5 * pd.Series(nlc).rank(pct=True) - 0.03 * skip + rng.normal(0, 0.01, count)
    return frame(
        {
            "dataset": np.repeat(DATASETS, count // 3),
            "depth": rng.integers(3, 50, count),
            "skip_strength": skip,
            "nlc": nlc,
            "nlc_after": 0.8 * nlc,
            "resolved_after": True,
            "weighted_nlc": nlc,
            "weighted_nlc_after": nlc,
            "region": 1 / nlc,
            "test_error": error,
            "original_error": error + 0.01,
            "dbc": 10 ** (5 * level),
            "at_chance": 10 ** (5 * level) > 300,
        }
    )


def against_figure_2(rows):
    return rows.assign(
        nlc=rows.nlc / 10,
        test_error=-rows.test_error - 0.06 * rows.skip_strength,
        skip_strength=-rows.skip_strength,
        at_chance=False,
    )


def two_sizes():
    rows = networks().assign(number=range(360))
    return pd.concat(rows.assign(budget=budget) for budget in (5000, 50_000, 1_000_000))


def other_order_at_each_size(rows):
    return rows.assign(nlc=rows.nlc.where(rows.budget != 50_000, 1e9 / rows.nlc**2)).assign(
        test_error=rows.test_error.where(rows.budget != 50_000, rows.depth)
    )


def searches():
    return networks().assign(runs=8, best_step_at_end=False)


def repeated():
    rows = networks()[:3].assign(number=range(3), step_size=0.1, compiled_step_size=0.1)
    return rows.assign(compiled_error=rows.test_error + 0.02, shared_runs=8, run_gap=0.01)


def at_an_end(rows):
    return rows.assign(best_step_at_end=rows.depth > 30)


def memorising():
    rows = networks().assign(dbc=1, best_error=0.1, chance_error=0.9, at_chance=False)
    return rows.assign(
        last_train_error=0.0,
        last_test_error=rows.test_error,
    )


def not_fitting(rows):
    return rows.assign(last_train_error=2 * rows.test_error)


def failing():
    rows = networks()[:60].assign(number=range(60), variant="sampled", test_error=0.66)
    rows = rows.assign(best_error=0.1, chance_error=0.66, fitted_test_error=0.65)
    rows["ladder_train_error"] = 0.2
    rows["normalisation"] = ["none", "batch"] * 30
    shuffled = rows.assign(fixed_batches=False, fitted_train_error=[0, 0.09] * 30)
    return pd.concat([shuffled, rows[1::2].assign(fixed_batches=True, fitted_train_error=0.0)])


def stuck_unless_fixed():
    return failing().assign(fitted_train_error=lambda rows: 0.6 * ~rows.fixed_batches)


def extended():
    return networks().assign(lower_rungs=3, extended_error=lambda rows: rows.test_error)


def on_generated_waves():
    return networks().assign(generated_test_error=lambda rows: rows.test_error)


def at_full_size():
    return pd.concat([with_rivals()] * 2).reset_index().assign(variant="full size")


def collapsing():
    rows = networks()
    return rows.assign(variant="new", obeys_rules=True, collapsed=rows.at_chance)


def deep_relu():
    return networks().assign(at_chance=True, width=20)


def with_rivals():
    """Rivals that know nothing."""
    rows, rng = networks()[::2], np.random.default_rng(2)
    names = (
        "gsc input_gvcs mean_affinity min_affinity output_correlation grad_norm snip synflow zico"
    )
    return rows.assign(
        **{name: rng.random(len(rows)) for name in names.split()},
        jacobian_covariance=-rng.random(len(rows)),
        data=rows.dataset,
        variant=["sampled", "new", "new"] * 60,
        dbc=1,
    )


def with_perfect_rivals(rows):
    rows = shuffled("test_error")(rows)
    return rows.assign(snip=rows.test_error, min_affinity=-rows.test_error)


def scales():
    return pd.DataFrame({"lipschitz": [100, 1, 0.01], "nlc": 2.0})


def compounding(measured):
    return nlc_tables.layers_compound(measured, analytic())


def table1():
    return frame(
        {"network": network, "depth": depth}
        | {
            m: float(published.TABLE1[network, m][depth]) * next(JITTER)
            for m in ("gsc", "dbc", "nlc")
        }
        for network in ("batchnorm ReLU", "plain ReLU")
        for depth in [2, 10, 50] * 10
    )


def table2():
    return frame(
        {"activation": name, "depth": depth, "nlc": float(printed) * next(JITTER)}
        for depth, cells in published.BATCHNORM_NLC.items()
        for name, printed in [*cells.items()] * 10
    )


def analytic():
    columns = {"nlc_tau": published.NLC_TAU, "linear_error": published.LINEAR_ERROR}
    return pd.DataFrame(columns).astype(float)


def sampler():
    shares = published.SAMPLER_PERCENT.items()
    return pd.DataFrame({name: np.arange(10_000) < 100 * float(share) for name, share in shares})


def pca():
    cells = published.PRINCIPAL_DIMENSIONS.items()
    return frame({"dataset": name, "dimensions": k, "images": n} for name, (k, n) in cells)


def transfer():
    pairs = ((name, number) for name in DATASETS for number in range(30))
    return frame({"dataset": name, "number": n, "nlc": 2**n * next(JITTER)} for name, n in pairs)


def layerwise():
    return frame(
        {"initialisation": i, "step": step, "nlc": 1.2 ** (9 - step), "gvcs": 1e7 ** (step % 2)}
        for i in range(10)
        for step in range(10)
    )


def sweeps():
    return frame(
        {"sweep": sweep, "initialisation": i, "value": value, "input_correlation": value / 100}
        | (
            {"nlc": value, "dbc": value, "gvcs": 1}
            if sweep == "depth"
            else {"nlc": 5 + i / 100, "gvcs": value}
        )
        for sweep in ("input scale", "input bias", "input width", "depth")
        for value in (1, 10, 100)
        for i in range(10)
    )


def shuffled(column):
    return lambda rows: rows.assign(**{column: np.random.default_rng(1).permutation(rows[column])})


def scaled(factor, *columns):
    return lambda rows: rows.assign(**{column: factor * rows[column] for column in columns})


def deep_relu_is_untrainable(rows):
    return nlc_untrained.deep_relu_is_untrainable(rows, networks())


RULES = [
    (nlc_tables.table1, table1, scaled(1.2, "gsc", "dbc", "nlc")),
    (nlc_tables.table2_networks, table2, scaled(0.8, "nlc")),
    (nlc_tables.table2_analytic, analytic, lambda rows: rows + 0.002),
    (nlc_tables.linear_error_tracks_nlc, analytic, scaled(2, "linear_error")),
    (nlc_tables.sampler, sampler, lambda rows: rows[500:]),
    (nlc_tables.principal_dimensions, pca, scaled(1.01, "dimensions")),
    (nlc_untrained.informative_region, networks, shuffled("region")),
    (nlc_untrained.data_independence, transfer, shuffled("nlc")),
    (nlc_untrained.steady_growth, layerwise, shuffled("nlc")),
    (nlc_untrained.steady_growth, layerwise, lambda rows: rows.assign(gvcs=1.0)),
    (nlc_untrained.confounders, sweeps, lambda rows: rows.assign(nlc=rows.value)),
    (nlc_untrained.confounders, sweeps, lambda rows: rows.assign(gvcs=1, input_correlation=0)),
    (nlc_untrained.plain_relu_depth, sweeps, lambda rows: rows.assign(gvcs=rows.value)),
    (nlc_untrained.plain_relu_depth, sweeps, lambda rows: rows.assign(dbc=1)),
    (nlc_trained.predicts_error, networks, shuffled("test_error")),
    (nlc_trained.best_nlc, networks, scaled(10, "nlc")),
    (nlc_trained.excessive_bias, networks, shuffled("at_chance")),
    (nlc_trained.skip_connections, networks, scaled(-1, "skip_strength")),
    (nlc_trained.depth_shows_no_pattern, networks, lambda rows: rows.assign(test_error=rows.depth)),
    (nlc_trained.stable_in_training, networks, scaled(10, "nlc_after")),
    (nlc_trained.adam_changes_nothing, networks, shuffled("test_error")),
    (nlc_trained.dilution_helps, networks, shuffled("test_error")),
    (nlc_trained.stable_in_training, networks, lambda rows: rows.assign(resolved_after=False)),
    (nlc_trained.weighted_stable_in_training, networks, scaled(10, "weighted_nlc_after")),
    (nlc_trained.at_full_size, networks, against_figure_2),
    (nlc_trained.depth_at_full_size, networks, lambda rows: rows.assign(test_error=rows.depth)),
    (nlc_trained.lower_bound, networks, scaled(-1, "test_error")),
    (nlc_trained.most_exceed_the_best, networks, scaled(1e-4, "nlc")),
    (nlc_scale.size_matters_little, two_sizes, other_order_at_each_size),
    (nlc_searches.reach_the_best_step, searches, at_an_end),
    (nlc_searches.reach_it_at_full_size, searches, at_an_end),
    (nlc_searches.engines_agree, repeated, lambda rows: rows.assign(test_error=[0.66, 0.1, 0.1])),
    (nlc_failures.overfitting, memorising, not_fitting),
    (nlc_failures.overfitting_at_full_size, memorising, not_fitting),
    (nlc_failures.collapse, collapsing, lambda rows: rows.assign(collapsed=~rows.collapsed)),
    (deep_relu_is_untrainable, deep_relu, lambda rows: rows.assign(at_chance=False)),
    (nlc_untrained.lipschitz, scales, lambda rows: rows.assign(lipschitz=1.0)),
    (compounding, table2, scaled(3, "nlc")),
    (nlc_fitting.can_fit, failing, lambda rows: rows.assign(fitted_train_error=0.5)),
    (nlc_fitting.can_fit, failing, lambda rows: rows.assign(fitted_test_error=0.2)),
    (nlc_fitting.shuffling_stops_batchnorm, stuck_unless_fixed, scaled(0, "fitted_train_error")),
    (nlc_fitting.lower_rungs_gain_nothing, extended, scaled(0.9, "extended_error")),
    (nlc_large_test.best_nlc_on_generated_waves, on_generated_waves, scaled(10, "nlc")),
    (bridge.gsc_at_full_size, at_full_size, lambda rows: rows.assign(gsc=rows.test_error + 1)),
    (bridge.rivals, with_rivals, with_perfect_rivals),
]


def verdicts(claims):
    return {claim.verdict.removesuffix(" on a substitute") for claim in claims}


# Columns that say what was asked for. All other numbers are results.
SETTINGS = "budget number depth skip_strength initialisation step value inputs images sigma mean"
SETTINGS += " power low high dimension layer block position year parameters trial"


def results_set_to(value, rows):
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
    measured = make()
    assert verdicts(rule(measured)) == {"replicated"}
    assert verdicts(rule(spoil(measured))) == {"differs"}


MAKERS = {rule: make for rule, make, _ in RULES if make is not sampler}  # which has only flags


@pytest.mark.parametrize("rule", MAKERS, ids=lambda rule: rule.__name__)
def test_no_rule_passes_on_missing_constant_changed_or_stand_in_results(rule):
    assert_passes_nothing_it_should_not(rule, MAKERS[rule]())


@pytest.mark.parametrize(
    "rule",
    [
        rule
        for rule in MAKERS
        if rule.__module__.endswith(("_trained", "failures", "scale", "bridge"))
    ],
    ids=lambda rule: rule.__name__,
)
def test_no_claim_about_training_passes_when_no_network_learns(rule):
    claims = rule(MAKERS[rule]().assign(at_chance=True))
    untrained = ("nlc_most_exceed", "nlc_rule3_nlc")
    trained = (claim for claim in claims if not claim.id.startswith(untrained))
    assert "replicated" not in verdicts(trained)


def test_a_part_of_the_paper_scale_sample_gives_no_verdict():
    for rule in (
        rule
        for rule in MAKERS
        if rule.__name__.endswith("at_full_size") and "gsc" not in rule.__name__
    ):
        for claim in rule(MAKERS[rule]()[:249]):
            assert (claim.verdict, claim.measured) == ("not run", "")
            assert "249 of the 250 searches are finished. On those it is" in claim.note
    pairs = two_sizes().query("budget < 1e6 or number < 99")
    claims = nlc_scale.size_matters_little(pairs)
    assert [claim.verdict for claim in claims] == ["not run"] * 4 + ["replicated"] * 4


def test_errors_that_keep_their_order_but_not_their_level_are_noted():
    rows = two_sizes().assign(nlc=lambda rows: np.where(rows.number < 40, 1000.0, 2.0))
    rows.loc[(rows.budget == 1_000_000) & (rows.number < 40), "test_error"] -= 0.125
    note = nlc_scale.size_matters_little(rows)[1].note
    assert "by -0.125 (-0.125 to -0.125; n = 40), and elsewhere by 0.00 (0.00 to 0.00" in note


def test_the_networks_that_set_the_collapse_threshold_never_judge_it():
    assert verdicts(nlc_failures.collapse(collapsing().assign(variant="sampled"))) == {"not run"}


def test_too_little_evidence_is_inconclusive():
    few = networks().groupby("dataset").head(4)
    assert verdicts(nlc_trained.predicts_error(few)) == {"inconclusive"}
    assert verdicts(nlc_trained.excessive_bias(few[:0])) == {"not run"}
    assert verdicts(nlc_trained.dilution_helps(few[:0])) == {"not run"}
    assert verdicts(nlc_tables.principal_dimensions(pca().assign(images=999))) == {"inconclusive"}


def test_a_network_without_a_finite_nlc_still_counts():
    measured = networks()
    measured.loc[:4, "nlc"] = np.nan
    assert "n = 120" in nlc_trained.predicts_error(measured)[0].measured


def test_a_cell_is_replicated_only_if_the_interval_that_it_shows_holds_the_printed_value():
    for factor in np.linspace(0.94, 1.06, 13):
        for claim in nlc_tables.table1(scaled(factor, "nlc", "gsc", "dbc")(table1())):
            low, high = map(float, re.search(r"\((.*) to (.*);", claim.measured).groups())
            margin = 0.005 * high  # of the three digits that are shown
            inside = low - margin <= float(claim.published) <= high + margin
            assert inside or claim.verdict == "differs"


def test_the_first_page_takes_the_best_scale_that_ran_and_sums_up_the_tables():
    small = nlc_trained.predicts_error(networks())
    for count, expected in ((249, "nlc_fig2_cifar10"), (250, "nlc_fig2_waveform_full_size")):
        assert (
            first_page.chosen(small + nlc_trained.at_full_size(networks()[:count]))[0] == expected
        )

    others = nlc_tables.table2_analytic(analytic()) + nlc_untrained.confounders(sweeps())
    for spoilt, verdict in (((), "replicated"), (("nlc",), "differs")):
        cells = nlc_tables.table1(scaled(2, *spoilt)(table1()))
        assert first_page.summaries(cells + others)[1].verdict == verdict
    assert first_page.summaries(cells + others)[1].measured == "0.67 (12 of 18)"
