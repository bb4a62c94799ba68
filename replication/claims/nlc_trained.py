"""Rules for what the NLC paper says of trained networks: Figures 2, 3 and 5, and dilution.

Every network counts, including those that stayed at chance, diverged or were unresolved.
"""

import math

import numpy as np
import pandas as pd

from replication.claims import published
from replication.claims.verdicts import Claim, Verdict, range_claim, slug
from replication.datasets.classification import CATALOGUE
from replication.estimates import FEWEST, bootstrap, median, proportion, spearman
from replication.studies.nlc.training import EXCESSIVE_DBC

SMALL_CHANGE = 3  # a factor, on axes that span eighteen orders of magnitude


def predicts_error(sampled: pd.DataFrame) -> list[Claim]:
    return [
        range_claim(
            slug("nlc_fig2", name),
            f"Figure 2: the NLC before training predicts test error on {CATALOGUE[name].title}",
            "highly related",
            "their rank correlation",
            bootstrap(spearman, rows.nlc, rows.test_error),
            low=0.5,
        ).resting_on(rows)
        for name, rows in sampled.groupby("dataset", sort=False)
    ]


def nlc_of_the_best(nlc: np.ndarray, error: np.ndarray) -> float:
    """The median NLC of the tenth of networks with the lowest error."""
    return median(nlc[np.argsort(error, kind="stable")[: math.ceil(len(error) / 10)]])


def best_nlc(sampled: pd.DataFrame) -> list[Claim]:
    return [
        range_claim(
            slug("nlc_rule1", name),
            f"Rule 1: the best networks on {CATALOGUE[name].title} have an NLC of about 1 to 2",
            "about 1 to 2",
            "the median NLC of the best tenth",
            bootstrap(nlc_of_the_best, rows.nlc, rows.test_error),
            low=0.9,
            high=2.2,
        ).resting_on(rows)
        for name, rows in sampled.groupby("dataset", sort=False)
    ]


def excessive_bias(high_bias: pd.DataFrame, precision: str = "float32") -> list[Claim]:
    biased = high_bias[~(high_bias.dbc <= EXCESSIVE_DBC)]
    verdict = Verdict.REPLICATED if len(biased) >= FEWEST else Verdict.INCONCLUSIVE
    claim = Claim(
        slug("nlc_rule2", precision),
        f"Rule 2: networks with a DBC above {EXCESSIVE_DBC} stay at chance, trained in {precision}",
        "all of them",
        str(proportion(biased.at_chance)),
        verdict if biased.at_chance.all() else Verdict.DIFFERS,
        f"Rule: of {FEWEST} or more such networks, none beats chance by 5 points.",
    )
    return [claim.resting_on(high_bias)]


def skip_connections(sampled: pd.DataFrame) -> list[Claim]:
    lower_nlc = range_claim(
        "nlc_rule3_nlc",
        "Rule 3: skip connections lower the NLC",
        "lower",
        "the rank correlation of skip strength and NLC",
        bootstrap(spearman, sampled.skip_strength, sampled.nlc),
        high=0,
    )
    lower_error = range_claim(
        "nlc_rule3_error",
        "Rule 3: skip connections lower the test error at equal NLC",
        "lower",
        "the rank correlation of skip strength and error, given the NLC,",
        bootstrap(spearman, sampled.skip_strength, pooled_error(sampled), sampled.nlc),
        high=0,
    )
    return [lower_nlc.resting_on(sampled), lower_error.resting_on(sampled)]


def depth_shows_no_pattern(sampled: pd.DataFrame) -> list[Claim]:
    error = pooled_error(sampled)
    claim = range_claim(
        "nlc_fig5",
        "Figure 5: depth says little about test error beyond what the NLC says",
        "virtually no pattern",
        "the rank correlation of depth and error, given the NLC,",
        bootstrap(spearman, sampled.depth, error, sampled.nlc),
        low=-0.3,
        high=0.3,
    )
    note = (
        f"Without controlling for the NLC it is {bootstrap(spearman, sampled.depth, error)}. "
        "Width confounds both, since a fixed budget makes deep networks narrow."
    )
    return [claim.noting(note).resting_on(sampled)]


def changed_little(rows: pd.DataFrame) -> pd.Series:
    return (rows.nlc_after / rows.nlc).between(1 / SMALL_CHANGE, SMALL_CHANGE)


def stable_in_training(sampled: pd.DataFrame) -> list[Claim]:
    rows = sampled[sampled.dataset == "cifar10"]
    claim = range_claim(
        "nlc_fig3a",
        "Figure 3A: training changes the NLC little",
        "in the vast majority of cases",
        f"the share of CIFAR-10 networks whose NLC stays within a factor of {SMALL_CHANGE}",
        proportion(changed_little(rows)),
        low=0.75,
    )
    return [claim.resting_on(rows)]


def adam_changes_nothing(paired: pd.DataFrame) -> list[Claim]:
    def change(nlc: np.ndarray, adam: np.ndarray, sgd: np.ndarray) -> float:
        return spearman(nlc, adam) - spearman(nlc, sgd)

    claim = range_claim(
        "nlc_fig3c",
        "Figure 3C: Adam leaves the relation of NLC and test error as it is",
        "largely unchanged",
        "their rank correlation under Adam less that under SGD",
        bootstrap(change, paired.nlc, paired.test_error, paired.original_error),
        low=-0.2,
        high=0.2,
    )
    return [claim.resting_on(paired)]


def dilution_helps(paired: pd.DataFrame) -> list[Claim]:
    improved, tried = published.DILUTION_IMPROVED
    claim = range_claim(
        "nlc_dilution",
        "Diluting the nonlinearity improves CIFAR-10 networks with an NLC above 10",
        f"{improved / tried:.3f} ({improved} of {tried})",
        "the share that improves",
        proportion(paired.test_error < paired.original_error),
        low=0.75,
    )
    return [claim.resting_on(paired)]


def pooled_error(sampled: pd.DataFrame) -> pd.Series:
    """Each network's percentile of test error on its own data set, so that they can be pooled."""
    return sampled.groupby("dataset").test_error.rank(pct=True)
