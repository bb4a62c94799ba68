"""Our own rules for the NLC against its rivals, on networks that did not choose their forms."""

import math

import pandas as pd

from replication.claims.verdicts import Claim, Kind, range_claim
from replication.estimates import Estimate
from replication.studies.bridge import predictors
from replication.studies.bridge.predictors import ALL, BOTH_RULES, NLC, POOLED, TRAINED

ZERO_COST = ("grad-norm", "SNIP", "SynFlow", "Jacobian covariance", "ZiCo")
NOTHING = Estimate(math.nan, -math.inf, math.inf, 0)


def rivals(networks: pd.DataFrame) -> list[Claim]:
    """To beat several rivals is to beat each, so the narrowest lead decides."""
    ranking = predictors.ranking(networks)
    new = networks[networks.variant == "new"]
    data = POOLED if new.data.nunique() > 1 else new.data.max()
    pooled = ranking[ranking.data == data].set_index("predictor")
    everyone, trained = pooled[pooled.among == ALL], pooled[pooled.among == TRAINED]
    claims = [
        _lead(
            "bridge_predictors", "every rival", everyone.drop([NLC, BOTH_RULES], errors="ignore")
        ),
        _lead(
            "bridge_predictors_zero_cost",
            "the five zero-cost predictors",
            everyone.filter(ZERO_COST, axis=0),
        ),
        _lead(
            "bridge_predictors_affinity",
            "the affinity score",
            everyone.filter(like="affinity", axis=0),
        ),
        range_claim(
            "bridge_predictors_trained",
            "Among networks that train, the NLC still predicts test error",
            "",
            "their rank correlation",
            _estimate(trained.loc[NLC]) if len(trained) else NOTHING,
            low=0.5,
        ).noting(_listed(trained)),
    ]
    claims[0] = claims[0].noting(_listed(everyone))
    return [claim.of_kind(Kind.OWN).if_any_learnt(new).resting_on(networks) for claim in claims]


def _lead(id: str, whom: str, rows: pd.DataFrame) -> Claim:
    lead, note = NOTHING, ""
    if rows.lead.notna().any():
        closest = rows.loc[rows.lead.idxmin()]
        lead = Estimate(closest.lead, rows.lead_low.min(), rows.lead_high.min(), closest.n)
        note = f"The closest is {closest.name}."
    claim = range_claim(
        id,
        f"On new networks, the NLC ranks test error better than {whom}",
        "",
        "its narrowest lead in rank correlation",
        lead,
        low=0,
        strictly=True,
    )
    return claim.noting(note)


def _estimate(row: pd.Series) -> Estimate:
    return Estimate(row.value, row.low, row.high, row.n)


def _listed(rows: pd.DataFrame) -> str:
    values = rows.value.dropna().sort_values(ascending=False)
    listed = ", ".join(f"{name} {value:.2f}" for name, value in values.items())
    return listed and f"By predictor: {listed}."
