"""Rules for what the NLC paper says of trained networks: Figures 2, 3 and 5, and dilution.

Every network counts, including those that stayed at chance, diverged or were unresolved.
"""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from replication import studies
from replication.claims import published
from replication.claims.evidence import bears_a_note, ranked_last
from replication.claims.verdicts import IN_HINDSIGHT, Claim, Verdict, range_claim, rule, slug
from replication.datasets.classification import CATALOGUE
from replication.estimates import FEWEST, bootstrap, proportion, spearman, vectorised
from replication.studies.nlc.scale import DATASET, FULL_COUNT, nlc_of_the_best
from replication.studies.nlc.training import EXCESSIVE_DBC

SMALL_CHANGE = 3  # a factor, on axes that span eighteen orders of magnitude


@rule(studies.training.results)
def predicts_error(sampled: pd.DataFrame) -> list[Claim]:
    groups = sampled.groupby("dataset", sort=False)
    return [_figure2(name, rows).explained(partial(_within_rule_2, rows)) for name, rows in groups]


@rule(studies.training.results)
def best_nlc(sampled: pd.DataFrame) -> list[Claim]:
    def pooled(count: int) -> str:
        return (
            f"The best tenth is only {np.ceil(count / 10):.0f} networks; pooling the data sets "
            f"gives {bootstrap(nlc_of_the_best, sampled.nlc, pooled_error(sampled))}."
        )

    groups = sampled.groupby("dataset", sort=False)
    return [_rule1(name, rows).explained(partial(pooled, len(rows))) for name, rows in groups]


@rule(studies.scale.full_size)
def at_full_size(networks: pd.DataFrame) -> list[Claim]:
    """The rules of Figure 2 again, on the paper's number and size of waveform-noise networks."""
    figure2, rule1, bound = (
        restated_at_full_size(each(DATASET, networks), networks, "at")
        for each in (_figure2, _rule1, _bound)
    )
    general = [_most_exceed(networks), _rule2(networks), *skip_connections(networks)]
    return [
        figure2.explained(lambda: _within_rule_2(networks)),
        rule1.explained(lambda: _plateau(networks)),
        bound,
        *(restated_at_full_size(claim, networks) for claim in general),
    ]


@rule(studies.scale.full_size)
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
    return claim.noting(ranked_last(rows)).if_any_learnt(rows).resting_on(rows)


def _within_rule_2(networks: pd.DataFrame) -> str:
    unbiased = networks[networks.dbc <= EXCESSIVE_DBC]
    return (
        f"Without the {len(networks) - len(unbiased)} networks that rule 2 excludes, whose DBC is "
        f"over {EXCESSIVE_DBC}, it is {bootstrap(spearman, unbiased.nlc, unbiased.test_error)}."
    )


def _plateau(networks: pd.DataFrame) -> str:
    """Where the error is flat, the noise of the test set picks the best tenth."""
    trained = networks[~networks.at_chance]
    bands = trained.groupby(pd.cut(trained.nlc, [0, 2, 10, 100]), observed=False)
    best, next_best, beyond = bands.test_error.median()
    tests = studies.sample.SPLITS.at["paper"][DATASET].test
    return (
        f"Among networks that train, the median error is {best:.3f} up to an NLC of 2, "
        f"{next_best:.3f} from there to 10, and {beyond:.3f} from there to 100. An error on "
        f"{tests:,} test examples has a standard error of {np.sqrt(best * (1 - best) / tests):.3f}."
    )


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


@rule(studies.training.results)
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


@rule(studies.training.results)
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


@rule(studies.training.high_bias, studies.training.high_bias_in_float64)
def excessive_bias(high_bias: pd.DataFrame, float64: pd.DataFrame | None = None) -> list[Claim]:
    """`float64` holds the most biased networks, trained again in that precision."""
    claim = _rule2(high_bias).explained(lambda: _limit_of_bias(high_bias))
    if bears_a_note(float64):
        learnt = f"{(~float64.at_chance).sum()} of the {len(float64)} learn"
        claim = claim.explained(lambda: f"Trained again in float64, {learnt}.")
    return [claim]


def _limit_of_bias(high_bias: pd.DataFrame) -> str:
    largest = high_bias.dbc[~high_bias.at_chance].max()
    if (beyond := high_bias[high_bias.dbc > largest]).empty:
        return ""
    return (
        f"The most biased network that trained has a DBC of {largest:.0f}. All {len(beyond)} "
        f"beyond it, from {beyond.dbc.min():.0f} up, stayed at chance."
    )


def _rule2(high_bias: pd.DataFrame) -> Claim:
    biased = high_bias[~(high_bias.dbc <= EXCESSIVE_DBC)]
    verdict = Verdict.REPLICATED if len(biased) >= FEWEST else Verdict.INCONCLUSIVE
    claim = Claim(
        "nlc_rule2_float32",
        f"Rule 2: networks with a DBC above {EXCESSIVE_DBC} stay at chance, trained in float32",
        "all of them",
        str(proportion(biased.at_chance)),
        verdict if biased.at_chance.all() else Verdict.DIFFERS,
        f"Rule: of {FEWEST} or more such networks, none beats chance by 5 points.",
        bounds="1, with no exception",
    )
    if biased.dbc.isna().all():
        claim = claim.not_run("No network is measured to be that biased.")
    return claim.if_any_learnt(high_bias).resting_on(high_bias)


@rule(studies.training.results)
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


@rule(studies.training.results)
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


@rule(studies.training.results, studies.follow_ups.full_size)
def stable_in_training(sampled: pd.DataFrame, large: pd.DataFrame | None = None) -> list[Claim]:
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
    return [claim.resting_on(rows, sampled).explained(lambda: _direction_of_change(learnt, large))]


def _direction_of_change(learnt: pd.DataFrame, large: pd.DataFrame | None) -> str:
    """`large` holds some of the same architectures, trained at the paper's size."""
    stays, mild = changed_little(learnt), learnt.nlc <= SMALL_CHANGE
    note = (
        f"Of those that start at {SMALL_CHANGE} or less, {stays[mild].sum()} of {mild.sum()} stay, "
        f"and of the others {stays[~mild].sum()} of {(~mild).sum()}. "
        f"Training lowers the NLC in {(learnt.nlc_after < learnt.nlc).sum()} of the "
        f"{len(learnt)} networks that train, to a median of {learnt.nlc_after.median():.2f}."
    )
    if not bears_a_note(large):
        return note
    large = large[large.number.isin(learnt.number)]
    small = learnt[learnt.number.isin(large.number)]
    return (
        f"{note} At the paper's million parameters the share is {proportion(changed_little(large))}"
        f", against {changed_little(small).mean():.3f} for the same architectures here."
    )


@rule(studies.held_out.results)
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


@rule(studies.training.with_adam)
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


@rule(studies.training.diluted)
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
