"""Our own checks of the verdicts: do they depend on the networks' size, or on our search?"""

from dataclasses import replace

import numpy as np
import pandas as pd

from replication import studies
from replication.claims import published
from replication.claims.nlc_trained import least_error_rises, rule1
from replication.claims.per_dataset import for_each_dataset
from replication.claims.verdicts import Claim, Kind, exact_claim, range_claim, rule
from replication.estimates import (
    FEWEST,
    bootstrap,
    mean,
    median_of_the_best,
    proportion,
    spearman,
    vectorised,
)
from replication.studies.checks import engines
from replication.studies.checks.scale import PAIRS
from replication.studies.nlc.trained import FULL_SIZE, largest

# Two standard errors of the gap between independent errors near 15%, on 1,000 test examples.
CLEAR_GAP = 0.03
SMALL, TINY = 50_000, 5000
FULL_SIZE_COUNT = FULL_SIZE.counts.at["paper"]["waveform"]
MIDDLING_NLC = 100, 10_000  # where the errors climb from the best to chance


@rule(studies.scale.results)
def size_matters_little(measured: pd.DataFrame) -> list[Claim]:
    """The standard size against the paper's, and then against a tenth of itself."""
    return [
        *_compared(measured, "nlc_scale", SMALL, FULL_SIZE.parameters),
        *_compared(measured, "nlc_scale_tiny", TINY, SMALL),
    ]


@vectorised
def _correlation_change(*columns: np.ndarray) -> np.ndarray:
    return spearman(*columns[2:]) - spearman(*columns[:2])


@vectorised
def _best_nlc_ratio(*columns: np.ndarray) -> np.ndarray:
    return median_of_the_best(*columns[2:]) / median_of_the_best(*columns[:2])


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


@rule(studies.larger_test.results)
def best_nlc_on_generated_waves(networks: pd.DataFrame) -> list[Claim]:
    """Rule 1 again, with test errors that are exact enough to order the best networks."""
    rows = networks.assign(test_error=networks.generated_test_error)
    claim = rule1(rows).resting_on(rows)
    text = f"{claim.claim}, on a larger test set of waveform-noise"
    return [replace(claim, id="nlc_rule1_waveform_larger_test", claim=text)]


@rule(studies.larger_test.at_full_size)
def full_size_on_generated_waves(networks: pd.DataFrame) -> list[Claim]:
    """The two claims about the best networks, beside their verdicts on the usual test set."""
    rows = networks.assign(test_error=networks.generated_test_error)
    return [
        replace(
            claim.resting_on(rows).needing(FULL_SIZE_COUNT, rows, "tests"),
            id=f"{claim.id}_waveform_full_size_larger_test",
            topic=claim.id,
            dataset="waveform-noise with a larger test set",
        )
        for claim in (rule1(rows), least_error_rises(rows))
    ]


@rule(largest)
@for_each_dataset
def reach_the_best_step(networks: pd.DataFrame) -> Claim:
    """A network at chance has no best step size."""
    at_end = networks.best_step_at_end[~networks.at_chance]
    claim = range_claim(
        "nlc_searches",
        "A search's best step size lies inside the range that it tried",
        "",
        "the share at an end, of the networks that train,",
        proportion(at_end),
        high=0.05,
    )
    if claim.measured:
        runs, count = published.RUNS_AND_ARCHITECTURES
        claim = claim.noting(
            f"That is {at_end.sum()} of {len(at_end)}. A search took {networks.runs.mean():.1f} "
            f"runs on average, and {networks.runs.max():.0f} at most. The paper's {runs:,} runs "
            f"for {count} architectures are {runs / count:.0f} each."
        )
    return claim.of_kind(Kind.OWN).if_any_learnt(networks)


@rule(studies.lower_rungs.results)
def smaller_steps_gain_nothing(networks: pd.DataFrame) -> list[Claim]:
    gain = networks.test_error - networks.extended_error
    claim = range_claim(
        "nlc_lower_rungs",
        "Step sizes below those of the search leave the test errors as they are",
        "",
        "the mean fall in test error",
        bootstrap(mean, gain),
        high=0.01,
    )
    note = (
        f"{(networks.lower_rungs > 0).sum()} networks had such step sizes to try. "
        f"{(gain > CLEAR_GAP).sum()} gained more than {CLEAR_GAP:g}, and the largest gain is "
        f"{gain.max():.3f}."
    )
    claim = claim.noting(claim.measured and note).of_kind(Kind.OWN)
    return [claim.if_any_learnt(networks).resting_on(networks)]


@rule(studies.engines.results)
def engines_agree(repeated: pd.DataFrame) -> list[Claim]:
    gaps = (repeated.test_error - repeated.compiled_error).abs()
    claim = exact_claim(
        "nlc_engines",
        "The batched engine gives the compiled engine's test errors, at the paper's size",
        "",
        "the largest gap",
        gaps.max(skipna=False),
        high=CLEAR_GAP,
    )
    for row in repeated.itertuples() if claim.measured else ():
        claim = claim.noting(
            f"Architecture {row.number}, of NLC {row.nlc:.3g}: {row.compiled_error:.3f} compiled "
            f"and {row.test_error:.3f} batched, at step sizes of {row.compiled_step_size:.3g} and "
            f"{row.step_size:.3g}; their {row.shared_runs} shared runs differ by a median of "
            f"{row.run_gap:.3f}."
        )
    claim = claim.of_kind(Kind.OWN).resting_on(repeated)
    return [claim.needing(engines.COUNT, repeated, "searches")]
