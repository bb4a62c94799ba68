"""Tests of explanations for the NLC claims that did not plainly replicate. Notes, not verdicts.

`docs/findings.md` draws the conclusions.
"""

from decimal import ROUND_HALF_UP, Decimal

import numpy as np
import pandas as pd

from replication.claims import published
from replication.claims.nlc_failures import last_states, ranked_gap
from replication.claims.nlc_trained import changed_little
from replication.claims.verdicts import Notes, slug
from replication.config.profiles import PROFILES
from replication.estimates import RESAMPLES, bootstrap, median, proportion, spearman
from replication.numerics import generator
from replication.studies.nlc.scale import DATASET, nlc_of_the_best
from replication.studies.nlc.training import EXCESSIVE_DBC


def from_region(measured: pd.DataFrame) -> Notes:
    for name, rows in measured.groupby("dataset"):
        kept = rows[rows.resolved]
        estimate = bootstrap(spearman, kept.nlc, kept.region)
        lost = len(rows) - len(kept)
        yield slug("nlc_fig1", name), f"Without the {lost} unresolved networks it is {estimate}."


def from_transfer(measured: pd.DataFrame) -> Notes:
    nlc = measured.pivot(index="number", columns="dataset", values="nlc").dropna()
    ratio, mild = nlc.max(axis=1) / nlc.min(axis=1), nlc.median(axis=1) < 10
    yield (
        "nlc_data_independence",
        f"It is {bootstrap(median, ratio[mild])} where the NLC is under 10, and "
        f"{bootstrap(median, ratio[~mild])} elsewhere. Any two data sets rank the architectures "
        f"with a correlation of {nlc.corr('spearman').min(axis=None):.3f} or more.",
    )


def from_analytic(exact: pd.DataFrame) -> Notes:
    for name in exact.linear_error.dropna().index.intersection(list(published.LINEAR_ERROR)):
        value, digits = Decimal(exact.linear_error[name]), Decimal(published.LINEAR_ERROR[name])
        once = value.quantize(digits.scaleb(-1), ROUND_HALF_UP)
        twice = once.quantize(digits, ROUND_HALF_UP)
        yield (
            slug("nlc_table2_linear_error", name),
            f"The value is {value:.7f}. Rounding it in two steps gives {once} and then {twice}.",
        )


def from_sampled(sampled: pd.DataFrame) -> Notes:
    percentile = sampled.groupby("dataset").test_error.rank(pct=True)
    pooled = bootstrap(nlc_of_the_best, sampled.nlc, percentile)
    for name, rows in sampled.groupby("dataset"):
        yield slug("nlc_fig2", name), _within_rule_2(rows)
        yield (
            slug("nlc_rule1", name),
            f"The best tenth is only {np.ceil(len(rows) / 10):.0f} networks; pooling the data sets "
            f"gives {pooled}.",
        )


def from_full_size(networks: pd.DataFrame) -> Notes:
    yield "nlc_fig2_waveform_full_size", _within_rule_2(networks)
    yield "nlc_rule1_waveform_full_size", _plateau(networks)
    for id, note in from_last_states(networks):
        yield f"{id}_full_size", note


def _plateau(networks: pd.DataFrame) -> str:
    """Where the error is flat, the noise of the test set picks the best tenth."""
    trained = networks[~networks.at_chance]
    bands = trained.groupby(pd.cut(trained.nlc, [0, 2, 10, 100]), observed=False)
    best, next_best, beyond = bands.test_error.median()
    tests = PROFILES["paper"].sizes[DATASET].test
    return (
        f"Among networks that train, the median error is {best:.3f} up to an NLC of 2, "
        f"{next_best:.3f} from there to 10, and {beyond:.3f} from there to 100. An error on "
        f"{tests:,} test examples has a standard error of {np.sqrt(best * (1 - best) / tests):.3f}."
    )


def from_last_states(networks: pd.DataFrame) -> Notes:
    """Most networks at chance have no gap, and so count against the rule."""
    rows = last_states(networks[~networks.at_chance])
    fit = rows.groupby("dataset").last_train_error.rank(pct=True)
    yield (
        "nlc_overfit_gap",
        f"Among networks that train it is {bootstrap(spearman, rows.nlc, ranked_gap(rows))}, and "
        f"that of the NLC and training error is {bootstrap(spearman, rows.nlc, fit)}. "
        "That subset was chosen with the results known.",
    )


def _within_rule_2(networks: pd.DataFrame) -> str:
    unbiased = networks[networks.dbc <= EXCESSIVE_DBC]
    return (
        f"Without the {len(networks) - len(unbiased)} networks that rule 2 excludes, whose DBC is "
        f"over {EXCESSIVE_DBC}, it is {bootstrap(spearman, unbiased.nlc, unbiased.test_error)}."
    )


def from_high_bias(high_bias: pd.DataFrame) -> Notes:
    largest = high_bias.dbc[~high_bias.at_chance].max()
    beyond = high_bias[high_bias.dbc > largest]
    if len(beyond):
        yield (
            "nlc_rule2_float32",
            f"The most biased network that trained has a DBC of {largest:.0f}. All {len(beyond)} "
            f"beyond it, from {beyond.dbc.min():.0f} up, stayed at chance.",
        )


def from_float64(again: pd.DataFrame) -> Notes:
    learnt = (~again.at_chance).sum()
    yield "nlc_rule2_float32", f"Trained again in float64, {learnt} of the {len(again)} learn."


def from_training_change(sampled: pd.DataFrame, full_size: pd.DataFrame | None) -> Notes:
    rows = sampled[sampled.dataset == "cifar10"]
    trained = rows[~rows.at_chance]
    note = (
        f"Training lowers the NLC in {(trained.nlc_after < trained.nlc).sum()} of the "
        f"{len(trained)} networks that train, to a median of {trained.nlc_after.median():.2f}."
    )
    if full_size is not None:
        full_size = full_size[full_size.number.isin(trained.number)]
        small = rows[rows.number.isin(full_size.number)]
        note += (
            f" At the paper's million parameters the share is "
            f"{proportion(changed_little(full_size))}, against {changed_little(small).mean():.3f} "
            "for the same architectures here."
        )
    yield "nlc_fig3a", note


def from_many_initialisations(measured: pd.DataFrame) -> Notes:
    printed = float(published.TABLE1["plain ReLU", "gsc"][10])
    medians = np.median(generator("tens").choice(measured.gsc, (RESAMPLES, 10)), axis=1)
    tail = min((medians <= printed).mean(), (medians >= printed).mean())
    yield (
        "nlc_table1_plain_relu_gsc_10",
        f"More initialisations, on {measured.inputs.max():,} inputs, give "
        f"{bootstrap(median, measured.gsc)}, and {tail:.1%} of medians of ten lie as far to that "
        "side as the paper's.",
    )


def from_fewer_inputs(measured: pd.DataFrame) -> Notes:
    for name, rows in measured.groupby("activation"):
        medians = rows.groupby("inputs").nlc.median()
        trend = ", ".join(f"{nlc:.1e} on {inputs:,}" for inputs, nlc in medians.items())
        single = rows.nlc[rows.inputs == rows.inputs.max()]
        yield (
            slug("nlc_table2_batchnorm_49", name),
            f"The median by number of inputs is {trend}, and the first ten initialisations "
            f"range from {single.min():.1e} to {single.max():.1e}.".replace("e+", "e"),
        )


def from_training_to_fit(networks: pd.DataFrame, wide: float = 0.2) -> Notes:
    tried = networks.dropna(subset="fitted_train_error")
    count = (tried.fitted_test_error - tried.fitted_train_error > wide).sum()
    yield (
        "nlc_overfit_capacity",
        f"Of all {len(tried)} that were trained so, {count} end with a test error more than "
        f"{100 * wide:.0f} points above their training error.",
    )
