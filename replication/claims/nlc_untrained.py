"""Rules for what the NLC paper says of untrained networks: Figures 1 and 4, and section 6."""

import math
from itertools import combinations

import numpy as np
import pandas as pd

from replication import studies
from replication.claims.evidence import ranked_last
from replication.claims.per_dataset import for_each_dataset, of_its_sample
from replication.claims.verdicts import Claim, Kind, exact_claim, range_claim, rule, slug, within
from replication.estimates import bootstrap, median, proportion, spearman, vectorised


@rule(studies.informative_region.results)
@for_each_dataset
def informative_region(rows: pd.DataFrame) -> Claim:
    """By rank, so that regions beyond either end of the search still count."""
    claim = range_claim(
        "nlc_fig1",
        "Figure 1: a higher NLC means a smaller informative region",
        "a close relationship",
        "their rank correlation",
        bootstrap(spearman, rows.nlc, rows.region),
        high=-0.8,
    )
    inner = rows[rows.resolved & rows.region.between(0, math.inf, inclusive="neither")]
    if len(inner) > 2:
        slope = np.polyfit(np.log(inner.nlc), np.log(inner.region), 1)[0]
        claim = claim.noting(
            f"On the {len(inner)} that have both values, the log-log slope is {slope:.2f} and "
            f"the median product is {(inner.nlc * inner.region).median():.2f}."
        )
    return claim.noting(ranked_last(rows)).explained(lambda: _without_unresolved(rows))


def _without_unresolved(rows: pd.DataFrame) -> str:
    kept = rows[rows.resolved]
    estimate = bootstrap(spearman, kept.nlc, kept.region)
    return f"Without the {len(rows) - len(kept)} unresolved networks it is {estimate}."


@rule(studies.second_initialisation.results)
def data_independence(measured: pd.DataFrame) -> list[Claim]:
    """The paper gives no number, so the bound is ours. A second initialisation gives a scale."""
    nlc = measured.pivot(index="number", columns="dataset", values="nlc").fillna(math.inf)
    nlc = nlc if nlc.shape[1] > 1 else nlc[:0]  # one data set always agrees with itself
    claim = range_claim(
        "nlc_data_independence",
        "An architecture's NLC barely depends on the data set",
        "largely independent",
        "the median architecture's largest NLC over its smallest, on three data sets,",
        bootstrap(median, (nlc.max(axis=1) / nlc.min(axis=1)).fillna(math.inf)),
        high=1.5,
    )
    if claim.measured and "second_nlc" in measured:
        by_data, by_weights = (math.exp(median(each)) for each in _moves(measured))
        claim = claim.noting(
            f"For scale, another data set moves the median architecture's NLC by a factor of "
            f"{by_data:.2f}, and another initialisation on the same data by {by_weights:.2f}."
        )
    return [claim.resting_on(measured).explained(lambda: _by_size_of_nlc(measured))]


@rule(studies.second_initialisation.results)
def data_against_weights(measured: pd.DataFrame) -> list[Claim]:
    """Another data set brings other weights too. If it adds as much variance to log NLC as they
    do, it moves log NLC √2 times as far as they do alone."""

    @vectorised
    def ratio(by_data: np.ndarray, by_weights: np.ndarray) -> np.ndarray:
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.divide(median(by_data), median(by_weights))

    claim = range_claim(
        "nlc_data_against_weights",
        "The NLC depends less on the data set than on the initialisation",
        "",
        "the median move of log NLC between data sets, over that between initialisations,",
        bootstrap(ratio, *_moves(measured)),
        high=1.41,
    )
    return [claim.of_kind(Kind.OWN).resting_on(measured)]


def _moves(measured: pd.DataFrame) -> tuple[pd.Series, pd.Series]:
    """Each architecture's mean change of log NLC, between two data sets and between two
    initialisations. An unresolved NLC makes it infinite."""
    first, second = (
        np.log(measured.pivot(index="number", columns="dataset", values=name))
        for name in ("nlc", "second_nlc")
    )
    between = pd.DataFrame({f"{a}, {b}": first[a] - first[b] for a, b in combinations(first, 2)})
    moves = between, (first - second).reindex(between.index)
    by_data, by_weights = (each.abs().fillna(math.inf).mean(axis=1) for each in moves)
    return by_data, by_weights


def _by_size_of_nlc(measured: pd.DataFrame) -> str:
    nlc = measured.pivot(index="number", columns="dataset", values="nlc")
    nlc = nlc[np.isfinite(nlc).all(axis=1)]
    ratio, low = nlc.max(axis=1) / nlc.min(axis=1), nlc.median(axis=1) < 10
    return (
        f"It is {bootstrap(median, ratio[low])} where the NLC is under 10, and "
        f"{bootstrap(median, ratio[~low])} elsewhere. Any two data sets rank the architectures "
        f"with a correlation of {nlc.corr('spearman').min(axis=None):.3f} or more."
    )


@rule(studies.layerwise.results)
def steady_growth(measured: pd.DataFrame) -> list[Claim]:
    nlc, gvcs = (
        measured.pivot(index="initialisation", columns="step", values=metric)
        for metric in ("nlc", "gvcs")
    )
    claim = range_claim(
        "nlc_fig4",
        "Figure 4: NLC(l, L) grows steadily towards the input while the GVCS swings",
        "steady against wild",
        "the NLC's largest factor of change in one operation",
        bootstrap(median, _largest_jump(nlc)),
        high=1.5,
    )
    growth, swing = bootstrap(median, nlc[0]), bootstrap(median, _largest_jump(gvcs))
    claim = claim.requiring(within(growth, low=2), within(swing, low=100))
    note = f"It must also grow to 2: {growth}; and the GVCS must jump 100-fold: {swing}."
    return [claim.noting(note).resting_on(measured)]


@rule(studies.confounders.results)
def confounders(measured: pd.DataFrame) -> list[Claim]:
    claims = []
    for sweep in ("input scale", "input bias", "input width"):
        rows = measured[measured.sweep == sweep]
        claim = range_claim(
            slug("nlc_confounder", sweep),
            f"The {sweep} moves a rival metric but not the NLC",
            "not susceptible",
            "the largest median NLC of the sweep over the smallest",
            bootstrap(_range_of_medians, _by_value(rows, "nlc")),
            high=1.25,
        )
        if sweep == "input bias":
            correlation = _by_value(rows, "input_correlation")
            moved = bootstrap(median, [np.ptp(each) for each in correlation])
            rival, note = within(moved, low=0.5), f"The correlation must move by 0.5: {moved}."
        else:
            moved = bootstrap(_range_of_medians, _by_value(rows, "gvcs"))
            rival, note = within(moved, low=3), f"The GVCS must move 3-fold: {moved}."
        claim = claim.requiring(rival).noting(note)
        if sweep != "input width":
            claim = claim.of_kind(Kind.IDENTITY).noting("The first batchnorm removes the change.")
        claims.append(claim.resting_on(rows, measured))
    return claims


@rule(studies.lipschitz.results)
def lipschitz(measured: pd.DataFrame) -> list[Claim]:
    values = measured[["lipschitz", "nlc"]]
    spread = values.max(skipna=False) / values.min(skipna=False)
    claim = exact_claim(
        "nlc_confounder_lipschitz",
        "The input scale moves the Lipschitz constant but not the NLC",
        "also affected",
        "the factor by which the Jacobian's norm moves, over the NLC's factor,",
        spread.lipschitz / spread.nlc,
        low=3,
    )
    claim = claim.of_kind(Kind.IDENTITY).noting("The first batchnorm divides by the scale.")
    return [claim.resting_on(measured.drop(columns="nlc"))]  # which is meant to be constant


@rule(studies.deep_relu.largest, studies.training.results)
def deep_relu_is_untrainable(networks: pd.DataFrame, sampled: pd.DataFrame) -> list[Claim]:
    """The `sampled` networks show whether anything at all learns at this scale."""
    claim = range_claim(
        "nlc_plain_relu_untrainable",
        "Very deep plain ReLU networks are untrainable",
        "untrainable",
        f"the share that stay at chance on waveform-noise, at depth {networks.depth.max()},",
        proportion(networks.at_chance),
        low=0.5,
    ).noting(
        f"The paper names no depth. These are {networks.width.max()} wide, and their median test "
        f"error is {networks.test_error.median():.3f}."
    )
    return [of_its_sample(claim, networks).if_any_learnt(sampled)]


@rule(studies.confounders.results)
def plain_relu_depth(measured: pd.DataFrame) -> list[Claim]:
    rows = measured[measured.sweep == "depth"]

    @vectorised
    def growth(values: np.ndarray) -> np.ndarray:
        return median(values[..., -1]) / median(values[..., 0])

    gvcs, nlc, dbc = (bootstrap(growth, _by_value(rows, each)) for each in ("gvcs", "nlc", "dbc"))
    claim = range_claim(
        "nlc_plain_relu",
        "Plain He-initialised ReLU networks keep a stable GVCS while their NLC and DBC grow",
        "stable against unbounded",
        "the GVCS at the greatest depth over that at the least",
        gvcs,
        low=0.25,
        high=4,
    )
    claim = claim.requiring(within(nlc, low=2), within(dbc, low=2))
    note = f"The NLC must double: {nlc}; and so must the DBC: {dbc}."
    return [claim.noting(note).resting_on(rows, measured)]


def _largest_jump(values: pd.DataFrame) -> np.ndarray:
    return np.exp(np.abs(np.diff(np.log(values.to_numpy()), axis=1)).max(axis=1))


def _by_value(rows: pd.DataFrame, metric: str) -> np.ndarray:
    """(initialisations, values of the sweep)."""
    return rows.pivot(index="initialisation", columns="value", values=metric).to_numpy()


@vectorised
def _range_of_medians(values: np.ndarray) -> np.ndarray:
    medians = np.median(values, axis=-2)
    return medians.max(-1) / medians.min(-1)
