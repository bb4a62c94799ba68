"""Rules for what the NLC paper says of trained networks: Figures 2 and 5.

Every network counts, including those that stayed at chance, diverged or were unresolved.
"""

import numpy as np
import pandas as pd

from replication import studies
from replication.claims.evidence import among_low_nlcs, bears_a_note, ranked_last
from replication.claims.nlc_variants import rule2
from replication.claims.per_dataset import for_each_dataset
from replication.claims.verdicts import Claim, range_claim, rule
from replication.estimates import bootstrap, median_of_the_best, proportion, spearman, vectorised
from replication.studies.nlc.trained import WHOLE, largest
from replication.studies.nlc.training import EXCESSIVE_DBC


@rule(largest)
@for_each_dataset
def predicts_error(rows: pd.DataFrame) -> Claim:
    claim = range_claim(
        "nlc_fig2",
        "Figure 2: the NLC before training predicts test error",
        "highly related",
        "their rank correlation",
        bootstrap(spearman, rows.nlc, rows.test_error),
        low=0.5,
    ).noting(ranked_last(rows))
    resolved = rows[rows.resolved]
    claim = claim.noting(among_low_nlcs(resolved.nlc, resolved.test_error))
    return claim.if_any_learnt(rows).explained(lambda: _within_rule_2(rows))


def _within_rule_2(rows: pd.DataFrame) -> str:
    unbiased = rows[rows.dbc <= EXCESSIVE_DBC]
    return (
        f"Without the {len(rows) - len(unbiased)} networks that rule 2 excludes, whose DBC is "
        f"over {EXCESSIVE_DBC}, it is {bootstrap(spearman, unbiased.nlc, unbiased.test_error)}."
    )


@rule(largest)
@for_each_dataset
def best_nlc(rows: pd.DataFrame) -> Claim:
    return rule1(rows).explained(lambda: _plateau(rows))


def rule1(rows: pd.DataFrame) -> Claim:
    return range_claim(
        "nlc_rule1",
        "Rule 1: the best networks have an NLC of about 1 to 2",
        "about 1 to 2",
        "the median NLC of the best tenth",
        bootstrap(median_of_the_best, rows.nlc, rows.test_error),
        low=0.9,
        high=2.2,
    ).if_any_learnt(rows)


def _plateau(rows: pd.DataFrame) -> str:
    """Where the error is flat, the noise of the test set picks the best tenth."""
    trained = rows[~rows.at_chance]
    bands = trained.groupby(pd.cut(trained.nlc, [0, 2, 10, 100]), observed=False)
    best, next_best, beyond = medians = bands.test_error.median()
    if medians.isna().any() or not (sizes := WHOLE.get(rows.dataset.iloc[0])):
        return ""
    return (
        f"Among networks that train, the median error is {best:.3f} up to an NLC of 2, "
        f"{next_best:.3f} from there to 10, and {beyond:.3f} from there to 100. An error on the "
        f"paper's {sizes.test:,} test examples has a standard error of "
        f"{np.sqrt(best * (1 - best) / sizes.test):.3f}."
    )


@rule(largest)
@for_each_dataset
def lower_bound(rows: pd.DataFrame) -> Claim:
    return least_error_rises(rows)


def least_error_rises(rows: pd.DataFrame) -> Claim:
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
        "nlc_fig2_bound",
        "Figure 2: from an NLC of 1 to 100, the least error rises",
        "bounded below by a linear function",
        "the lower quartile of error above an NLC of 10, less that below,",
        bootstrap(rise, zoomed.nlc, zoomed.test_error),
        low=0.01,
    )
    return claim.noting("Whether the bound is straight is not judged.").if_any_learnt(rows)


@rule(largest)
@for_each_dataset
def most_exceed_the_best(rows: pd.DataFrame) -> Claim:
    return range_claim(
        "nlc_most_exceed",
        "Most sampled architectures have an NLC above the best range",
        "most",
        "the share with an NLC above 2",
        proportion(rows.nlc > 2),
        low=0.5,
    )


@rule(largest)
@for_each_dataset
def biased_networks_fail(rows: pd.DataFrame) -> Claim:
    """Rule 2 on the few biased networks of Figure 2. The paper's own test of it is Figure 3B."""
    return rule2("nlc_rule2", rows)


@rule(largest)
@for_each_dataset
def skips_lower_the_nlc(rows: pd.DataFrame) -> Claim:
    return range_claim(
        "nlc_rule3_nlc",
        "Rule 3: skip connections lower the NLC",
        "lower",
        "the rank correlation of skip strength and NLC",
        bootstrap(spearman, rows.skip_strength, rows.nlc),
        high=0,
        strictly=True,
    )


@rule(largest)
@for_each_dataset
def skips_lower_the_error(rows: pd.DataFrame) -> Claim:
    return range_claim(
        "nlc_rule3_error",
        "Rule 3: skip connections lower the test error at equal NLC",
        "lower",
        "the rank correlation of skip strength and error, given the NLC,",
        bootstrap(spearman, rows.skip_strength, rows.test_error, rows.nlc),
        high=0,
        strictly=True,
    ).if_any_learnt(rows)


@rule(largest, studies.follow_ups.both_sizes)
@for_each_dataset
def depth_shows_no_pattern(rows: pd.DataFrame, both_sizes: pd.DataFrame | None = None) -> Claim:
    """The paper draws Figure 5 for CIFAR-10, and says that the other data sets look the same."""
    claim = range_claim(
        "nlc_fig5",
        "Figure 5: test error shows no pattern against depth",
        "virtually no pattern",
        "their rank correlation",
        bootstrap(spearman, rows.depth, rows.test_error),
        low=-0.3,
        high=0.3,
    ).if_any_learnt(rows)
    if bears_a_note(both_sizes) and rows.dataset.isin(both_sizes.dataset).all():
        claim = claim.explained(lambda: _depth_in_wider_networks(both_sizes))
    return claim


def _depth_in_wider_networks(both_sizes: pd.DataFrame) -> str:
    """Is our small budget the cause?"""
    small, large = (rows for _, rows in both_sizes.groupby("budget"))
    narrow, wide = (bootstrap(spearman, each.depth, each.test_error) for each in (small, large))
    return (
        f"A small budget makes deep networks narrow: down to {small.width.min()} neurons here, and "
        f"{large.width.min()} at the paper's size. On {large.training_examples.max():,} images, "
        f"the same architectures give {narrow} at our size and {wide} at the paper's."
    )


@rule(largest)
@for_each_dataset
def bold_hypothesis(rows: pd.DataFrame) -> Claim:
    return range_claim(
        "nlc_fig5_hypothesis",
        "Depth says little about test error beyond what the NLC says",
        "a bold hypothesis",
        "the rank correlation of depth and error, given the NLC,",
        bootstrap(spearman, rows.depth, rows.test_error, rows.nlc),
        low=-0.3,
        high=0.3,
    ).if_any_learnt(rows)


def figure2(networks: pd.DataFrame) -> list[Claim]:
    """All that the paper reads from Figure 2."""
    rules = [predicts_error, lower_bound, most_exceed_the_best, best_nlc, biased_networks_fail]
    rules += [skips_lower_the_nlc, skips_lower_the_error]
    return [claim for each in rules for claim in each(networks)]
