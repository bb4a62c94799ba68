"""The rules of Figures 2, 3A and 5 again, unchanged, on the whole of MNIST and of CIFAR-10."""

import pandas as pd

from replication import studies
from replication.claims import nlc_searches, nlc_trained, nlc_variants
from replication.claims.evidence import among_the_mild, bears_a_note
from replication.claims.verdicts import Claim, rule
from replication.studies.nlc.whole_data import COUNTS


@rule(studies.whole_data.results)
def figure2(networks: pd.DataFrame) -> list[Claim]:
    claims = []
    for dataset in COUNTS:
        rows = networks[networks.dataset == dataset]
        rules = (_predicts_error, nlc_trained.rule1, nlc_trained.bound)
        claims += [_restated(each(dataset, rows), rows, dataset) for each in rules]
    return claims


def _predicts_error(dataset: str, rows: pd.DataFrame) -> Claim:
    claim, resolved = nlc_trained.figure2(dataset, rows), rows[rows.resolved]
    if not bears_a_note(resolved):
        return claim
    return claim.noting(among_the_mild(resolved.nlc, resolved.test_error))


@rule(studies.whole_data.results)
def figure3a(networks: pd.DataFrame) -> list[Claim]:
    rows = networks[networks.dataset == "cifar10"]
    return [_restated(nlc_variants.figure3a(rows), rows)]


@rule(studies.whole_data.results, studies.training.results, studies.follow_ups.full_size)
def figure5(
    networks: pd.DataFrame, sampled: pd.DataFrame | None = None, large: pd.DataFrame | None = None
) -> list[Claim]:
    rows = networks[networks.dataset == "cifar10"]
    raw = nlc_trained.figure5("nlc_fig5", "cifar10", rows).resting_on(rows)
    raw = raw.explained(lambda: nlc_trained.depth_in_wider_networks(sampled, large))
    return [_restated(raw, rows), _restated(nlc_trained.bold_hypothesis(rows), rows)]


@rule(studies.whole_data.results)
def searches(networks: pd.DataFrame) -> list[Claim]:
    claim = nlc_searches.within_range(
        "nlc_searches_whole_data", ", on the whole data sets", networks
    )
    return [claim.resting_on(networks).needing(sum(COUNTS.values()), networks, "searches")]


def _restated(claim: Claim, rows: pd.DataFrame, dataset: str = "cifar10") -> Claim:
    """`claim` as a row of its own, which has no verdict until its sample is whole."""
    title = nlc_trained.title(dataset)
    where = f"with all of {'its images' if title in claim.claim else title}"
    return claim.restated("whole_data", where).needing(COUNTS[dataset], rows, "searches")
