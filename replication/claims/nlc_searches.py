"""Our own checks of the step-size searches, on which every test error rests."""

import pandas as pd

from replication import studies
from replication.claims import published
from replication.claims.verdicts import IN_HINDSIGHT, Claim, Kind, exact_claim, range_claim, rule
from replication.estimates import proportion
from replication.studies.nlc import engines
from replication.studies.nlc.scale import FULL_COUNT

# Two standard errors of the gap between independent errors near 15%, on 1,000 test examples.
ENGINE_GAP = 0.03


@rule(studies.training.results)
def reach_the_best_step(sampled: pd.DataFrame) -> list[Claim]:
    return [within_range("nlc_searches", "", sampled).noting(IN_HINDSIGHT).resting_on(sampled)]


@rule(studies.scale.full_size)
def reach_it_at_full_size(networks: pd.DataFrame) -> list[Claim]:
    claim = within_range("nlc_searches_full_size", ", at the paper's size", networks)
    return [claim.resting_on(networks).needing(FULL_COUNT, networks, "searches")]


def within_range(id: str, where: str, networks: pd.DataFrame) -> Claim:
    """A network at chance has no best step size."""
    at_end = networks.best_step_at_end[~networks.at_chance]
    claim = range_claim(
        id,
        f"A search's best step size lies inside the range that it tried{where}",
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


@rule(studies.engines.results)
def engines_agree(repeated: pd.DataFrame) -> list[Claim]:
    gaps = (repeated.test_error - repeated.compiled_error).abs()
    claim = exact_claim(
        "nlc_engines",
        "The batched engine gives the compiled engine's test errors, at the paper's size",
        "",
        "the largest gap",
        gaps.max(skipna=False),
        high=ENGINE_GAP,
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
