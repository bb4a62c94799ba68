"""Rules for what the NLC paper says of trained networks: Figures 2, 3 and 5, and dilution.

Every network counts, including those that stayed at chance, diverged or were unresolved.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from replication.claims import published
from replication.claims.verdicts import IN_HINDSIGHT, Claim, Verdict, range_claim, slug
from replication.datasets.classification import CATALOGUE
from replication.estimates import FEWEST, bootstrap, proportion, spearman, vectorised
from replication.studies.nlc.scale import DATASET, FULL_COUNT, nlc_of_the_best
from replication.studies.nlc.training import EXCESSIVE_DBC

SMALL_CHANGE = 3  # a factor, on axes that span eighteen orders of magnitude


def predicts_error(sampled: pd.DataFrame) -> list[Claim]:
    return [_figure2(name, rows) for name, rows in sampled.groupby("dataset", sort=False)]


def best_nlc(sampled: pd.DataFrame) -> list[Claim]:
    return [_rule1(name, rows) for name, rows in sampled.groupby("dataset", sort=False)]


def at_full_size(networks: pd.DataFrame) -> list[Claim]:
    """The rules of Figure 2 again, on the paper's number and size of waveform-noise networks."""
    named = [rule(DATASET, networks) for rule in (_figure2, _rule1, _bound)]
    general = [_most_exceed(networks), *excessive_bias(networks), *skip_connections(networks)]
    return [
        *(restated_at_full_size(claim, networks, "at") for claim in named),
        *(restated_at_full_size(claim, networks) for claim in general),
    ]


def depth_at_full_size(networks: pd.DataFrame) -> list[Claim]:
    """The paper draws Figure 5 for CIFAR-10, and says that the other data sets look the same."""
    raw = _figure5("nlc_fig5_waveform", DATASET, networks).resting_on(networks)
    return [
        restated_at_full_size(raw, networks, "at"),
        restated_at_full_size(_bold_hypothesis(networks), networks),
    ]


def restated_at_full_size(
    claim: Claim, networks: pd.DataFrame, where: str = "on waveform-noise at"
) -> Claim:
    """`claim` as a row of its own, which has no verdict until all 250 `networks` are there."""
    text = f"{claim.claim}, {where} the paper's size"
    claim = replace(claim, id=f"{claim.id}_full_size", claim=text)
    return claim.needing(FULL_COUNT, networks, "searches")


def _title(dataset: str) -> str:
    return CATALOGUE[dataset].title if dataset in CATALOGUE else dataset


def _figure2(dataset: str, rows: pd.DataFrame) -> Claim:
    claim = range_claim(
        slug("nlc_fig2", dataset),
        f"Figure 2: the NLC before training predicts test error on {_title(dataset)}",
        "highly related",
        "their rank correlation",
        bootstrap(spearman, rows.nlc, rows.test_error),
        low=0.5,
    )
    return claim.if_any_learnt(rows).resting_on(rows)


def _rule1(dataset: str, rows: pd.DataFrame) -> Claim:
    claim = range_claim(
        slug("nlc_rule1", dataset),
        f"Rule 1: the best networks on {_title(dataset)} have an NLC of about 1 to 2",
        "about 1 to 2",
        "the median NLC of the best tenth",
        bootstrap(nlc_of_the_best, rows.nlc, rows.test_error),
        low=0.9,
        high=2.2,
    )
    return claim.if_any_learnt(rows).resting_on(rows)


def lower_bound(sampled: pd.DataFrame) -> list[Claim]:
    groups = sampled.groupby("dataset", sort=False)
    return [_bound(name, rows, IN_HINDSIGHT) for name, rows in groups]


def _bound(dataset: str, rows: pd.DataFrame, note: str = "") -> Claim:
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
        slug("nlc_fig2_bound", dataset),
        f"Figure 2: from an NLC of 1 to 100, the least error on {_title(dataset)} rises",
        "bounded below by a linear function",
        "the lower quartile of error above an NLC of 10, less that below,",
        bootstrap(rise, zoomed.nlc, zoomed.test_error),
        low=0.01,
    ).noting(f"Whether the bound is straight is not judged. {note}")
    return claim.if_any_learnt(rows).resting_on(rows)


def most_exceed_the_best(sampled: pd.DataFrame) -> list[Claim]:
    return [_most_exceed(sampled, IN_HINDSIGHT)]


def _most_exceed(networks: pd.DataFrame, note: str = "") -> Claim:
    claim = range_claim(
        "nlc_most_exceed",
        "Most sampled architectures have an NLC above the best range",
        "most",
        "the share with an NLC above 2",
        proportion(networks.nlc > 2),
        low=0.5,
    )
    return claim.noting(note).resting_on(networks)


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
    if biased.dbc.isna().all():
        claim = claim.not_run("No network is measured to be that biased.")
    return [claim.if_any_learnt(high_bias).resting_on(high_bias)]


def skip_connections(sampled: pd.DataFrame) -> list[Claim]:
    lower_nlc = range_claim(
        "nlc_rule3_nlc",
        "Rule 3: skip connections lower the NLC",
        "lower",
        "the rank correlation of skip strength and NLC",
        bootstrap(spearman, sampled.skip_strength, sampled.nlc),
        high=0,
        strictly=True,
    )
    lower_error = range_claim(
        "nlc_rule3_error",
        "Rule 3: skip connections lower the test error at equal NLC",
        "lower",
        "the rank correlation of skip strength and error, given the NLC,",
        bootstrap(spearman, sampled.skip_strength, pooled_error(sampled), sampled.nlc),
        high=0,
        strictly=True,
    )
    return [lower_nlc.resting_on(sampled), lower_error.if_any_learnt(sampled).resting_on(sampled)]


def depth_shows_no_pattern(sampled: pd.DataFrame) -> list[Claim]:
    """What Figure 5 shows, and then the "bold hypothesis" that the paper draws from it."""
    cifar = sampled[sampled.dataset == "cifar10"]
    pooled = bootstrap(spearman, sampled.depth, pooled_error(sampled))
    note = (
        f"Over all data sets it is {pooled}. A fixed budget makes deep networks narrow, and a "
        f"small one more so. {IN_HINDSIGHT}"
    )
    known = "It was chosen after a prototype had shown a raw correlation of 0.48."
    return [
        _figure5("nlc_fig5", "cifar10", cifar, note).resting_on(cifar, sampled),
        _bold_hypothesis(sampled, known),
    ]


def _figure5(id: str, dataset: str, rows: pd.DataFrame, note: str = "") -> Claim:
    claim = range_claim(
        id,
        f"Figure 5: on {_title(dataset)}, test error shows no pattern against depth",
        "virtually no pattern",
        "their rank correlation",
        bootstrap(spearman, rows.depth, rows.test_error),
        low=-0.3,
        high=0.3,
    )
    return claim.noting(note).if_any_learnt(rows)


def _bold_hypothesis(networks: pd.DataFrame, note: str = "") -> Claim:
    claim = range_claim(
        "nlc_fig5_hypothesis",
        "Depth says little about test error beyond what the NLC says",
        "a bold hypothesis",
        "the rank correlation of depth and error, given the NLC,",
        bootstrap(spearman, networks.depth, pooled_error(networks), networks.nlc),
        low=-0.3,
        high=0.3,
    )
    return claim.noting(note).if_any_learnt(networks).resting_on(networks)


def changed_little(rows: pd.DataFrame, nlc: str = "nlc", factor: float = SMALL_CHANGE) -> pd.Series:
    """An NLC that float64 cannot resolve, before or after, is not shown to have stayed."""
    ratio = rows[f"{nlc}_after"] / rows[nlc]
    return ratio.between(1 / factor, factor) & rows.resolved & rows.resolved_after


def stable_in_training(sampled: pd.DataFrame) -> list[Claim]:
    """A network that never learns keeps its weights, so it is no evidence."""
    rows = sampled[sampled.dataset == "cifar10"]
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
            f"Within a factor of 10 it is {changed_little(learnt, factor=10).mean():.3f}. The rule "
            "was changed after its run. At first it counted the networks that never learn, and "
            f"then the two shares are {changed_little(rows).mean():.3f} and "
            f"{changed_little(rows, factor=10).mean():.3f}."
        )
    return [claim.resting_on(rows, sampled)]


def weighted_stable_in_training(networks: pd.DataFrame) -> list[Claim]:
    """Figure 3A again, with the NLC that is 1 for every affine map on correlated inputs too."""
    rows = networks[networks.dataset == "cifar10"]
    rows = rows.assign(**rows.reindex(columns=["weighted_nlc", "weighted_nlc_after"]))
    learnt = rows[~rows.at_chance & rows.weighted_nlc.notna()]
    claim = range_claim(
        "nlc_fig3a_weighted",
        "Figure 3A: training changes the covariance-weighted NLC little",
        "not measured in the paper",
        f"the share of new networks that learn, and stay within a factor of {SMALL_CHANGE},",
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
    return [claim.resting_on(rows, networks)]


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
    return [claim.if_any_learnt(paired).resting_on(paired)]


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
    return [claim.if_any_learnt(paired).resting_on(paired)]


def pooled_error(sampled: pd.DataFrame) -> pd.Series:
    """Each network's percentile of test error on its own data set, so that they can be pooled."""
    return sampled.groupby("dataset").test_error.rank(pct=True)
