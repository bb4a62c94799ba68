"""Rules for the NLC paper's variations on its main study: Figure 3, and dilution."""

import numpy as np
import pandas as pd

from replication import studies
from replication.claims import published
from replication.claims.evidence import bears_a_note
from replication.claims.per_dataset import of_its_sample
from replication.claims.verdicts import IN_HINDSIGHT, Claim, Verdict, range_claim, rule
from replication.estimates import FEWEST, bootstrap, pearson, proportion, spearman, vectorised
from replication.studies.nlc.trained import largest
from replication.studies.nlc.training import EXCESSIVE_DBC

SMALL_CHANGE = 3  # a factor, on axes that span eighteen orders of magnitude
FLAT_NLC = 0.01  # of a network that training has turned into a step function


def changed_little(rows: pd.DataFrame, nlc: str = "nlc", factor: float = SMALL_CHANGE) -> pd.Series:
    """An NLC that float64 cannot resolve, before or after, is not shown to have stayed."""
    ratio = rows[f"{nlc}_after"] / rows[nlc]
    return ratio.between(1 / factor, factor) & rows.resolved & rows.resolved_after


@rule(largest, studies.follow_ups.both_sizes)
def stable_in_training(
    networks: pd.DataFrame, both_sizes: pd.DataFrame | None = None
) -> list[Claim]:
    """Judged on the networks that learn, since only they end as useful, trained networks."""
    rows = networks[networks.dataset == "cifar10"]
    learnt = rows[~rows.at_chance]
    claim = range_claim(
        "nlc_fig3a",
        "Figure 3A: training changes the NLC little",
        "in the vast majority of cases",
        f"the share of CIFAR-10 networks that learn, and stay within a factor of {SMALL_CHANGE},",
        proportion(changed_little(learnt)),
        low=0.75,
    )
    if len(learnt):
        claim = claim.noting(
            f"Within a factor of 10 it is {changed_little(learnt, factor=10).mean():.3f}. "
            "The rule was changed after its first run, when it also counted the networks that "
            f"never learn. With those, the two shares are {changed_little(rows).mean():.3f} and "
            f"{changed_little(rows, factor=10).mean():.3f}. Of the {rows.at_chance.sum()} that "
            f"never learn, {changed_little(rows[rows.at_chance]).sum()} stay within a factor of "
            f"{SMALL_CHANGE}."
        )
    claim = claim.explained(lambda: _direction_of_change(learnt))
    if bears_a_note(both_sizes):
        claim = claim.explained(lambda: _at_the_papers_size(both_sizes))
    return [of_its_sample(claim, rows).resting_on(networks)]


def _direction_of_change(learnt: pd.DataFrame) -> str:
    stays, low = changed_little(learnt), learnt.nlc <= SMALL_CHANGE
    return (
        f"Of those that start at {SMALL_CHANGE} or less, {stays[low].sum()} of {low.sum()} stay, "
        f"and of the others {stays[~low].sum()} of {(~low).sum()}. "
        f"Training lowers the NLC in {(learnt.nlc_after < learnt.nlc).sum()} of the "
        f"{len(learnt)} networks that train, to a median of {learnt.nlc_after.median():.2f}."
    )


def _at_the_papers_size(both_sizes: pd.DataFrame) -> str:
    small, large = (rows for _, rows in both_sizes.groupby("budget"))
    small = small[~small.at_chance]
    large = large[large.number.isin(small.number)]
    return (
        f"On {large.training_examples.max():,} images and at the paper's million parameters the "
        f"share is {proportion(changed_little(large))}, against {changed_little(small).mean():.3f} "
        "for the same architectures at our size."
    )


@rule(largest)
def stable_on_the_plots_scale(networks: pd.DataFrame) -> list[Claim]:
    """The other reading of Figure 3A: its points lie near a line, on axes of many decades."""
    rows = networks[networks.dataset == "cifar10"]
    known = rows[rows.resolved & rows.resolved_after & (rows.nlc_after > 0)]
    before, after = np.log10(known.nlc), np.log10(known.nlc_after)
    claim = range_claim(
        "nlc_fig3a_plot",
        "Figure 3A: on the plot's scale, the NLC after training follows that before",
        "in the vast majority of cases, the change is small",
        "the correlation of their logarithms, over all resolved CIFAR-10 networks,",
        bootstrap(pearson, before, after),
        low=0.8,
    ).noting(IN_HINDSIGHT)
    if claim.measured and (learnt := ~known.at_chance).sum() >= FEWEST:
        slope = before[learnt].cov(after[learnt]) / before[learnt].var()
        claim = claim.noting(
            f"The NLCs span {np.ptp(before):.1f} decades, and the networks that never learn make "
            f"the upper part of the line. Among those that learn, its slope is {slope:.2f}, where "
            "no change would give 1."
        )
        if (flat := known.nlc_after < FLAT_NLC).any():
            claim = claim.noting(
                f"Without the {flat.sum()} whose NLC falls below {FLAT_NLC}, it is "
                f"{bootstrap(pearson, before[~flat], after[~flat])}."
            )
    return [of_its_sample(claim, rows).resting_on(networks)]


@rule(largest)
def weighted_stable_in_training(networks: pd.DataFrame) -> list[Claim]:
    """Figure 3A again, with the NLC that is 1 for every affine map on correlated inputs too."""
    rows = networks[networks.dataset == "cifar10"]
    rows = rows.assign(**rows.reindex(columns=["weighted_nlc", "weighted_nlc_after"]))
    learnt = rows[~rows.at_chance & rows.weighted_nlc.notna()]
    claim = range_claim(
        "nlc_fig3a_weighted",
        "Figure 3A: training changes the covariance-weighted NLC little",
        "not measured in the paper",
        f"the share of CIFAR-10 networks that learn, and stay within a factor of {SMALL_CHANGE},",
        proportion(changed_little(learnt, "weighted_nlc")),
        low=0.75,
    )
    if len(learnt):
        claim = claim.noting(
            f"Its median goes from {learnt.weighted_nlc.median():.2f} to "
            f"{learnt.weighted_nlc_after.median():.2f}. On the same networks the plain NLC's share "
            f"is {changed_little(learnt).mean():.3f}, and its median goes from "
            f"{learnt.nlc.median():.2f} to {learnt.nlc_after.median():.2f}."
        )
    return [of_its_sample(claim, rows).resting_on(networks)]


@rule(studies.trained.high_bias, studies.training.high_bias_in_float64)
def excessive_bias(high_bias: pd.DataFrame, float64: pd.DataFrame | None = None) -> list[Claim]:
    """`float64` holds the small sample's most biased networks, trained again in that precision."""
    claim = of_its_sample(rule2("nlc_rule2_float32", high_bias), high_bias)
    if bears_a_note(float64):
        learnt = f"{(~float64.at_chance).sum()} of the {len(float64)} such networks learn"
        where = f"On {float64.training_examples.max():,} images and in float64"
        claim = claim.explained(lambda: f"{where}, {learnt}.")
    return [claim]


def _limit_of_bias(networks: pd.DataFrame) -> str:
    limit = networks.dbc[~networks.at_chance].max()
    if (beyond := networks[networks.dbc > limit]).empty:
        return ""
    return (
        f"The most biased network that trained has a DBC of {limit:.0f}. All {len(beyond)} "
        f"beyond it, from {beyond.dbc.min():.0f} up, stayed at chance."
    )


def rule2(id: str, networks: pd.DataFrame, bound: int = EXCESSIVE_DBC) -> Claim:
    biased = networks[~(networks.dbc <= bound)]
    verdict = Verdict.REPLICATED if len(biased) >= FEWEST else Verdict.INCONCLUSIVE
    rule = f"of {FEWEST} or more such networks, none beats chance by 5 points"
    claim = Claim(
        id,
        f"Rule 2: networks with a DBC above {bound:,} stay at chance, trained in float32",
        "all of them",
        str(proportion(biased.at_chance)),
        verdict if biased.at_chance.all() else Verdict.DIFFERS,
        f"Rule: {rule}.",
        bounds="1, with no exception",
        rule=rule,
    )
    if biased.dbc.isna().all():
        claim = claim.not_run("No network is measured to be that biased.")
    return claim.if_any_learnt(networks).explained(lambda: _limit_of_bias(networks))


@rule(studies.trained.with_adam)
def adam_changes_nothing(paired: pd.DataFrame) -> list[Claim]:
    @vectorised
    def change(nlc: np.ndarray, adam: np.ndarray, sgd: np.ndarray) -> np.ndarray:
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
    return [of_its_sample(claim.if_any_learnt(paired), paired)]


@rule(studies.trained.diluted)
def dilution_helps(paired: pd.DataFrame) -> list[Claim]:
    improved, tried = published.DILUTION_IMPROVED
    improves = paired.test_error < paired.original_error
    claim = range_claim(
        "nlc_dilution",
        "Diluting the nonlinearity improves CIFAR-10 networks with an NLC above 10",
        f"{improved / tried:.3f} ({improved} of {tried})",
        "the share that improves",
        proportion(improves),
        low=0.75,
    )
    claim = claim.noting(claim.measured and f"That is {improves.sum()} of {len(paired)} networks.")
    return [of_its_sample(claim.if_any_learnt(paired), paired)]
