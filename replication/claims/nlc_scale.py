"""Our own rules for whether a study of small networks says what one of large networks would."""

import numpy as np
import pandas as pd

from replication import studies
from replication.claims.verdicts import Claim, Kind, range_claim, rule
from replication.estimates import FEWEST, bootstrap, mean, spearman, vectorised
from replication.studies.nlc.scale import FULL_SIZE, PAIRS, nlc_of_the_best

SMALL, TINY = 50_000, 5000
MIDDLING_NLC = 100, 10_000  # where the errors climb from the best to chance


@rule(studies.scale.results)
def size_matters_little(measured: pd.DataFrame) -> list[Claim]:
    """The standard size against the paper's, and then against a tenth of itself."""
    return [
        *_compared(measured, "nlc_scale", SMALL, FULL_SIZE),
        *_compared(measured, "nlc_scale_tiny", TINY, SMALL),
    ]


@vectorised
def _correlation_change(*columns: np.ndarray) -> np.ndarray:
    return spearman(*columns[2:]) - spearman(*columns[:2])


@vectorised
def _best_nlc_ratio(*columns: np.ndarray) -> np.ndarray:
    return nlc_of_the_best(*columns[2:]) / nlc_of_the_best(*columns[:2])


def _change_in_level(small: pd.DataFrame, large: pd.DataFrame) -> str:
    """Errors can keep their order and yet all move. The groups go by NLC, not by a noisy error."""
    change, middling = large.test_error - small.test_error, small.nlc.between(*MIDDLING_NLC)
    if min(middling.sum(), (~middling).sum()) < FEWEST:
        return ""
    return (
        f"Where the smaller network's NLC is from {MIDDLING_NLC[0]:,} to {MIDDLING_NLC[1]:,}, the "
        f"mean error changes by {bootstrap(mean, change[middling])}, and elsewhere by "
        f"{bootstrap(mean, change[~middling])}. That range was chosen with the results known."
    )


def _compared(measured: pd.DataFrame, id: str, smaller: int, larger: int) -> list[Claim]:
    small, large = (measured[measured.budget == n].set_index("number") for n in (smaller, larger))
    small, large = small.align(large, "inner", axis=0)
    both = small.nlc, small.test_error, large.nlc, large.test_error
    sizes = f"From {smaller:,} to {larger:,} parameters"
    claims = [
        range_claim(
            f"{id}_nlc",
            f"{sizes}, architectures keep their order by NLC",
            "",
            "the rank correlation of the two NLCs",
            bootstrap(spearman, small.nlc, large.nlc),
            low=0.8,
        ),
        range_claim(
            f"{id}_error",
            f"{sizes}, architectures keep their order by test error",
            "",
            "the rank correlation of the two errors",
            bootstrap(spearman, small.test_error, large.test_error),
            low=0.7,
        ).noting(_change_in_level(small, large)),
        range_claim(
            f"{id}_correlation",
            f"{sizes}, the NLC predicts test error as well as before",
            "",
            "the change in their rank correlation",
            bootstrap(_correlation_change, *both),
            low=-0.2,
            high=0.2,
        ),
        range_claim(
            f"{id}_best",
            f"{sizes}, the best NLC stays where it is",
            "",
            "the factor by which the median NLC of the best tenth changes",
            bootstrap(_best_nlc_ratio, *both),
            low=0.5,
            high=2,
        ),
    ]
    return [
        claim.of_kind(Kind.OWN)
        .if_any_learnt(large)
        .resting_on(pd.concat([small, large]), measured)
        .needing(PAIRS, large, "pairs")
        for claim in claims
    ]
