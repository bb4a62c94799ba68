"""Rules for what the NLC paper says of trained networks: Figures 2 and 5.

Every network counts, including those that stayed at chance, diverged or were unresolved.
"""

from functools import partial

import numpy as np
import pandas as pd

from replication import studies
from replication.claims.evidence import bears_a_note, ranked_last
from replication.claims.nlc_variants import rule2
from replication.claims.verdicts import IN_HINDSIGHT, Claim, range_claim, rule, slug
from replication.datasets.classification import CATALOGUE
from replication.estimates import bootstrap, proportion, spearman, vectorised
from replication.studies.nlc.scale import DATASET, FULL_COUNT, nlc_of_the_best
from replication.studies.nlc.training import EXCESSIVE_DBC


@rule(studies.training.results)
def predicts_error(sampled: pd.DataFrame) -> list[Claim]:
    groups = sampled.groupby("dataset", sort=False)
    return [figure2(name, rows).explained(partial(_within_rule_2, rows)) for name, rows in groups]


@rule(studies.training.results)
def best_nlc(sampled: pd.DataFrame) -> list[Claim]:
    def pooled(count: int) -> str:
        return (
            f"The best tenth is only {np.ceil(count / 10):.0f} networks; pooling the data sets "
            f"gives {bootstrap(nlc_of_the_best, sampled.nlc, pooled_error(sampled))}."
        )

    groups = sampled.groupby("dataset", sort=False)
    return [rule1(name, rows).explained(partial(pooled, len(rows))) for name, rows in groups]


@rule(studies.scale.full_size)
def at_full_size(networks: pd.DataFrame) -> list[Claim]:
    """The rules of Figure 2 again, on the paper's number and size of waveform-noise networks."""
    predicts, best, rises = (
        restated_at_full_size(each(DATASET, networks), networks, "at")
        for each in (figure2, rule1, bound)
    )
    general = [_most_exceed(networks), rule2(networks), *skip_connections(networks)]
    return [
        predicts.explained(lambda: _within_rule_2(networks)),
        best.explained(lambda: _plateau(networks)),
        rises,
        *(restated_at_full_size(claim, networks) for claim in general),
    ]


@rule(studies.scale.full_size)
def depth_at_full_size(networks: pd.DataFrame) -> list[Claim]:
    """The paper draws Figure 5 for CIFAR-10, and says that the other data sets look the same."""
    raw = figure5("nlc_fig5_waveform", DATASET, networks).resting_on(networks)
    return [
        restated_at_full_size(raw, networks, "at"),
        restated_at_full_size(bold_hypothesis(networks), networks),
    ]


def restated_at_full_size(
    claim: Claim, networks: pd.DataFrame, where: str = "on waveform-noise at"
) -> Claim:
    """`claim` as a row of its own, which has no verdict until all 250 `networks` are there."""
    claim = claim.restated("full_size", f"{where} the paper's size")
    return claim.needing(FULL_COUNT, networks, "searches")


def title(dataset: str) -> str:
    return CATALOGUE[dataset].title if dataset in CATALOGUE else dataset


def figure2(dataset: str, rows: pd.DataFrame) -> Claim:
    claim = range_claim(
        slug("nlc_fig2", dataset),
        f"Figure 2: the NLC before training predicts test error on {title(dataset)}",
        "highly related",
        "their rank correlation",
        bootstrap(spearman, rows.nlc, rows.test_error),
        low=0.5,
    )
    return claim.noting(ranked_last(rows)).if_any_learnt(rows).resting_on(rows)


def _within_rule_2(networks: pd.DataFrame) -> str:
    unbiased = networks[networks.dbc <= EXCESSIVE_DBC]
    return (
        f"Without the {len(networks) - len(unbiased)} networks that rule 2 excludes, whose DBC is "
        f"over {EXCESSIVE_DBC}, it is {bootstrap(spearman, unbiased.nlc, unbiased.test_error)}."
    )


def _plateau(networks: pd.DataFrame) -> str:
    """Where the error is flat, the noise of the test set picks the best tenth."""
    trained = networks[~networks.at_chance]
    bands = trained.groupby(pd.cut(trained.nlc, [0, 2, 10, 100]), observed=False)
    best, next_best, beyond = bands.test_error.median()
    tests = studies.sample.SPLITS.at["paper"][DATASET].test
    return (
        f"Among networks that train, the median error is {best:.3f} up to an NLC of 2, "
        f"{next_best:.3f} from there to 10, and {beyond:.3f} from there to 100. An error on "
        f"{tests:,} test examples has a standard error of {np.sqrt(best * (1 - best) / tests):.3f}."
    )


def rule1(dataset: str, rows: pd.DataFrame) -> Claim:
    claim = range_claim(
        slug("nlc_rule1", dataset),
        f"Rule 1: the best networks on {title(dataset)} have an NLC of about 1 to 2",
        "about 1 to 2",
        "the median NLC of the best tenth",
        bootstrap(nlc_of_the_best, rows.nlc, rows.test_error),
        low=0.9,
        high=2.2,
    )
    return claim.if_any_learnt(rows).resting_on(rows)


@rule(studies.training.results)
def lower_bound(sampled: pd.DataFrame) -> list[Claim]:
    groups = sampled.groupby("dataset", sort=False)
    return [bound(name, rows, IN_HINDSIGHT) for name, rows in groups]


def bound(dataset: str, rows: pd.DataFrame, note: str = "") -> Claim:
    """The samples are too small to tell a straight bound from a curved one, so this asks whether
    it rises. A quartile stands for it, since a minimum depends on the number of networks."""

    @vectorised
    def rise(nlc: np.ndarray, error: np.ndarray) -> np.ndarray:
        def quartile(chosen: np.ndarray) -> np.ndarray:
            ordered = np.sort(np.where(chosen, error, np.nan))
            return np.take_along_axis(ordered, chosen.sum(-1, keepdims=True) // 4, -1)[..., 0]

        return quartile(nlc > 10) - quartile(nlc <= 10)

    zoomed = rows[rows.nlc.between(1, 100)]
    claim = range_claim(
        slug("nlc_fig2_bound", dataset),
        f"Figure 2: from an NLC of 1 to 100, the least error on {title(dataset)} rises",
        "bounded below by a linear function",
        "the lower quartile of error above an NLC of 10, less that below,",
        bootstrap(rise, zoomed.nlc, zoomed.test_error),
        low=0.01,
    ).noting(f"Whether the bound is straight is not judged. {note}")
    return claim.if_any_learnt(rows).resting_on(rows)


@rule(studies.training.results)
def most_exceed_the_best(sampled: pd.DataFrame) -> list[Claim]:
    return [_most_exceed(sampled, IN_HINDSIGHT)]


def _most_exceed(networks: pd.DataFrame, note: str = "") -> Claim:
    claim = range_claim(
        "nlc_most_exceed",
        "Most sampled architectures have an NLC above the best range",
        "most",
        "the share with an NLC above 2",
        proportion(networks.nlc > 2),
        low=0.5,
    )
    return claim.noting(note).resting_on(networks)


@rule(studies.training.results)
def skip_connections(sampled: pd.DataFrame) -> list[Claim]:
    lower_nlc = range_claim(
        "nlc_rule3_nlc",
        "Rule 3: skip connections lower the NLC",
        "lower",
        "the rank correlation of skip strength and NLC",
        bootstrap(spearman, sampled.skip_strength, sampled.nlc),
        high=0,
        strictly=True,
    )
    lower_error = range_claim(
        "nlc_rule3_error",
        "Rule 3: skip connections lower the test error at equal NLC",
        "lower",
        "the rank correlation of skip strength and error, given the NLC,",
        bootstrap(spearman, sampled.skip_strength, pooled_error(sampled), sampled.nlc),
        high=0,
        strictly=True,
    )
    return [lower_nlc.resting_on(sampled), lower_error.if_any_learnt(sampled).resting_on(sampled)]


@rule(studies.training.results, studies.follow_ups.full_size)
def depth_shows_no_pattern(sampled: pd.DataFrame, large: pd.DataFrame | None = None) -> list[Claim]:
    """What Figure 5 shows, and then the "bold hypothesis" that the paper draws from it."""
    cifar = sampled[sampled.dataset == "cifar10"]
    pooled = bootstrap(spearman, sampled.depth, pooled_error(sampled))
    note = f"Over all data sets it is {pooled}. {IN_HINDSIGHT}"
    raw = figure5("nlc_fig5", "cifar10", cifar, note).resting_on(cifar, sampled)
    known = "It was chosen after a prototype had shown a raw correlation of 0.48."
    return [
        raw.explained(lambda: depth_in_wider_networks(sampled, large)),
        bold_hypothesis(sampled, known),
    ]


def depth_in_wider_networks(sampled: pd.DataFrame | None, large: pd.DataFrame | None) -> str:
    """Is our small budget the cause? `large` has some `sampled` architectures at the paper's."""
    if not (bears_a_note(sampled) and bears_a_note(large)):
        return ""
    small = sampled[(sampled.dataset == "cifar10") & sampled.number.isin(large.number)]
    wide, narrow = (bootstrap(spearman, each.depth, each.test_error) for each in (large, small))
    return (
        f"A small budget makes deep networks narrow: down to {small.width.min()} neurons here, and "
        f"{large.width.min()} at the paper's size. On {large.training_examples.max():,} images, "
        f"the same architectures give {narrow} at our size and {wide} at the paper's."
    )


def figure5(id: str, dataset: str, rows: pd.DataFrame, note: str = "") -> Claim:
    claim = range_claim(
        id,
        f"Figure 5: on {title(dataset)}, test error shows no pattern against depth",
        "virtually no pattern",
        "their rank correlation",
        bootstrap(spearman, rows.depth, rows.test_error),
        low=-0.3,
        high=0.3,
    )
    return claim.noting(note).if_any_learnt(rows)


def bold_hypothesis(networks: pd.DataFrame, note: str = "") -> Claim:
    claim = range_claim(
        "nlc_fig5_hypothesis",
        "Depth says little about test error beyond what the NLC says",
        "a bold hypothesis",
        "the rank correlation of depth and error, given the NLC,",
        bootstrap(spearman, networks.depth, pooled_error(networks), networks.nlc),
        low=-0.3,
        high=0.3,
    )
    return claim.noting(note).if_any_learnt(networks).resting_on(networks)


def pooled_error(sampled: pd.DataFrame) -> pd.Series:
    """Each network's percentile of test error on its own data set, so that they can be pooled."""
    return sampled.groupby("dataset").test_error.rank(pct=True)
