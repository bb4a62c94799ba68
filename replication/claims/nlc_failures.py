"""Rules for how networks fail: by overfitting, as the paper's title says, or by collapse."""

import pandas as pd

from replication import studies
from replication.claims.nlc_trained import restated_at_full_size
from replication.claims.verdicts import Claim, Kind, range_claim, rule
from replication.estimates import bootstrap, proportion, spearman
from replication.studies.nlc.collapse import COLLAPSED, MODEST_NLC
from replication.studies.nlc.fitting import HIGH_NLC
from replication.studies.nlc.training import EXCESSIVE_DBC

OUR_STEPS = "Our search's steps are too large for such networks to fit: see nlc_fit."


@rule(studies.overfitting.results)
def overfitting(networks: pd.DataFrame) -> list[Claim]:
    """Networks past rule 2 fail for another reason, and are left out."""
    rows = networks[networks.dbc <= EXCESSIVE_DBC]
    as_trained, gap = (
        claim.if_any_learnt(rows).resting_on(networks)
        for claim in (_overfit(rows), _gap_widens(rows))
    )
    return [as_trained, gap.explained(lambda: _among_those_that_train(networks))]


@rule(studies.scale.full_size)
def overfitting_at_full_size(networks: pd.DataFrame) -> list[Claim]:
    """The same rules on the 250 waveform-noise networks."""
    rows = last_states(networks).assign(best_error=networks.test_error.min())
    as_trained, gap = (
        restated_at_full_size(claim.if_any_learnt(rows).resting_on(networks), networks)
        for claim in (_overfit(rows), _gap_widens(rows))
    )
    return [as_trained, gap.explained(lambda: _among_those_that_train(networks))]


def _among_those_that_train(networks: pd.DataFrame) -> str:
    """Most networks at chance have no gap, and so count against the rule."""
    rows = last_states(networks[~networks.at_chance])
    fit = rows.groupby("dataset").last_train_error.rank(pct=True)
    return (
        f"Among networks that train it is {bootstrap(spearman, rows.nlc, ranked_gap(rows))}, and "
        f"that of the NLC and training error is {bootstrap(spearman, rows.nlc, fit)}. "
        "That subset was chosen with the results known."
    )


def last_states(networks: pd.DataFrame) -> pd.DataFrame:
    """The networks that obey rule 2, with NaN for a last state that their record lacks."""
    states = networks.reindex(columns=["last_train_error", "last_test_error"])
    return networks.assign(**states)[networks.dbc <= EXCESSIVE_DBC]


def _overfit(rows: pd.DataFrame) -> Claim:
    halfway = (rows.best_error + rows.chance_error) / 2
    failing = rows[(rows.nlc > HIGH_NLC) & (rows.last_test_error > halfway)]
    return range_claim(
        "nlc_overfit",
        f"In the usual search, networks that fail with an NLC above {HIGH_NLC} fit their data",
        "the NLC predicts overfitting",
        "the share whose training error is below their data set's best test error",
        proportion(failing.last_train_error < failing.best_error),
        low=0.5,
    ).noting(f"To fail is to have a test error over halfway from that best to chance. {OUR_STEPS}")


def ranked_gap(rows: pd.DataFrame) -> pd.Series:
    """Each network's percentile, on its own data set, of test less training error."""
    return (rows.last_test_error - rows.last_train_error).groupby(rows.dataset).rank(pct=True)


def _gap_widens(rows: pd.DataFrame) -> Claim:
    return range_claim(
        "nlc_overfit_gap",
        "The gap between test and training error grows with the NLC",
        "the NLC predicts overfitting",
        "their rank correlation, with each gap ranked on its own data set,",
        bootstrap(spearman, rows.nlc, ranked_gap(rows)),
        low=0.3,
    ).noting(OUR_STEPS)


@rule(studies.collapse.results)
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
