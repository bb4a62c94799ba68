"""Rules for how networks fail: by overfitting, as the paper's title says, or by collapse."""

import pandas as pd

from replication.claims.verdicts import Claim, Kind, range_claim
from replication.estimates import bootstrap, proportion, spearman
from replication.studies.nlc.collapse import COLLAPSED, MODEST_NLC
from replication.studies.nlc.overfitting import HIGH_NLC
from replication.studies.nlc.training import EXCESSIVE_DBC


def overfitting(networks: pd.DataFrame) -> list[Claim]:
    """Networks past rule 2 fail for another reason, and are left out."""
    rows = networks[networks.dbc <= EXCESSIVE_DBC]

    def overfit(id: str, when: str, state: str) -> Claim:
        halfway = (rows.best_error + rows.chance_error) / 2
        failing = rows[(rows.nlc > HIGH_NLC) & (rows[f"{state}_test_error"] > halfway)]
        return range_claim(
            id,
            f"Networks that fail with an NLC above {HIGH_NLC} fit their training set, {when}",
            "the NLC predicts overfitting",
            "the share whose training error is below their data set's best test error",
            proportion(failing[f"{state}_train_error"] < failing.best_error),
            low=0.5,
        ).noting("To fail is to have a test error over halfway from that best to chance.")

    as_trained = overfit("nlc_overfit", "in the last state of the paper's protocol", "last")
    to_fit = overfit("nlc_overfit_capacity", "if trained to, on waveform-noise", "fitted")
    gap = (rows.last_test_error - rows.last_train_error).groupby(rows.dataset).rank(pct=True)
    widens = range_claim(
        "nlc_overfit_gap",
        "The gap between test and training error grows with the NLC",
        "the NLC predicts overfitting",
        "their rank correlation, with each gap ranked on its own data set,",
        bootstrap(spearman, rows.nlc, gap),
        low=0.3,
    )
    return [
        claim.if_any_learnt(rows).resting_on(networks) for claim in (as_trained, to_fit, widens)
    ]


def collapse(networks: pd.DataFrame) -> list[Claim]:
    """On new networks only, since the first sample gave the threshold."""
    obeying = networks[networks.obeys_rules & (networks.variant != "sampled")]
    flagged, others = obeying[obeying.collapsed], obeying[~obeying.collapsed]
    rules = f"an NLC up to {MODEST_NLC} and a DBC up to {EXCESSIVE_DBC}"
    fails = range_claim(
        "nlc_collapse",
        f"Networks with {rules} stay at chance if their median DBC is above {COLLAPSED:,}",
        "",
        "the share of such new networks that stay at chance",
        proportion(flagged.at_chance),
        low=0.5,
    ).noting(f"Of the {len(others)} that it does not flag, {others.at_chance.sum()} do.")
    # The screened networks were trained because they were flagged, so they cannot count here.
    stuck = obeying[obeying.at_chance & (obeying.variant == "new")]
    catches = range_claim(
        "nlc_collapse_caught",
        f"The median DBC catches most networks that stay at chance with {rules}",
        "",
        "the share of such new networks that it flags",
        proportion(stuck.collapsed),
        low=0.5,
    )
    return [
        claim.of_kind(Kind.OWN).if_any_learnt(others).resting_on(networks)
        for claim in (fails, catches)
    ]
