"""Rules for what the slides say across ImageNet architectures. Intervals are over models."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from replication import studies
from replication.claims import evidence, published
from replication.claims.verdicts import Claim, Kind, Rule, range_claim, rule, slug
from replication.estimates import bootstrap, correlation, proportion, student, vectorised
from replication.metrics.criteria import RIVAL_TITLES
from replication.networks.catalogue import EARLY
from replication.studies.affinity import comparisons

FEWEST_MODELS = 20  # of the published 33
FIRST_VIT = 2020
TREND = 0.3


def judge(imagenet: pd.DataFrame, small: pd.DataFrame, rules: Sequence[Rule] = ()) -> list[Claim]:
    """With too few ImageNet models a claim is not run, and notes what the `small` zoo gives."""
    rules = rules or (early_convnets, history, accuracy, criteria, clustering)
    count = imagenet.model[~imagenet.repeat].nunique()
    if count >= FEWEST_MODELS:
        return [claim.resting_on(imagenet) for each in rules for claim in each(imagenet)]

    def by_analogy(claim: Claim) -> Claim:
        note = f"It needs {FEWEST_MODELS} ImageNet models, and {count} ran."
        if claim.measured:
            which = "The small CIFAR-10 zoo gives" if small is not imagenet else "They give"
            note += f" {which} {claim.measured}, which the rule would call “{claim.verdict}”."
        return claim.not_run(note).noting(
            evidence.changed(imagenet) if small is not imagenet else ""
        )

    return [
        replace(by_analogy(claim.resting_on(small)), scale=f"{count} ImageNet models")
        for each in rules
        for claim in each(small)
    ]


@rule(studies.signatures.results, studies.small_zoo.results)
def across_models(imagenet: pd.DataFrame, small: pd.DataFrame) -> list[Claim]:
    return judge(imagenet, small, [early_convnets, accuracy, clustering])


@rule(studies.history.results, studies.small_zoo.results)
def over_the_years(imagenet: pd.DataFrame, small: pd.DataFrame) -> list[Claim]:
    return judge(imagenet, small, [history])


@rule(studies.second_batch.results)
def against_rivals(imagenet: pd.DataFrame) -> list[Claim]:
    return judge(imagenet, imagenet, [criteria])


def early_convnets(measured: pd.DataFrame) -> list[Claim]:
    models = comparisons.statistics(measured)
    models = models[models.family.isin(EARLY)]
    return [
        range_claim(
            "affinity_signatures_early",
            "Early convnets vary little from layer to layer",
            "tiny variations",
            "the standard deviation of a model's scores",
            student(models.sd),
            high=0.1,
        ),
        range_claim(
            "affinity_signatures_early_level",
            "Early convnets score about 0.5",
            "around 0.5",
            "a model's median score",
            student(models["median"]),
            low=0.4,
            high=0.6,
        ),
    ]


def history(measured: pd.DataFrame) -> list[Claim]:
    models = comparisons.statistics(measured)
    models["range"] = models["maximum"] - models["minimum"]
    before, vits = models[models.year < FIRST_VIT], models[models.family == "ViT"]
    rising = [
        range_claim(
            slug("affinity_history", name),
            f"Before ViTs, the {name} of a signature rose over the years",
            "increasing",
            "its correlation with the year",
            correlation(before.year, before[name]),
            low=TREND,
        )
        for name in ("median", "maximum", "range")
    ]
    falling = range_claim(
        "affinity_history_vit",
        "Among ViTs, the minimum falls",
        "decreasing",
        "its correlation with the log of the number of parameters",
        correlation(np.log(vits.parameters.astype(float)), vits["minimum"]),
        high=-TREND,
    )
    return [*rising, falling]


def accuracy(measured: pd.DataFrame) -> list[Claim]:
    models = comparisons.statistics(measured)
    return [
        range_claim(
            slug("affinity_accuracy", group),
            f"Among {group} models, the {name} of a signature follows accuracy",
            f"r = {r}",
            "their correlation",
            correlation(members[name], members.accuracy),
            low=0.5 if r > 0 else -np.inf,
            high=np.inf if r > 0 else -0.5,
        )
        for group, (name, r) in published.ACCURACY_CORRELATIONS.items()
        for members in [models[models.family.isin(comparisons.GROUPS[group])]]
    ]


def criteria(measured: pd.DataFrame) -> list[Claim]:
    """Only the authors' formulas can be held to the authors' numbers."""
    theirs = measured if "formulas" in measured else measured[:0]
    table = comparisons.with_rivals(theirs).pivot(
        index="model", columns="criterion", values="value"
    )
    table = table.reindex(columns=list(published.CRITERIA_CORRELATIONS)).astype(float).dropna()
    unique = range_claim(
        "affinity_criteria",
        "No rival criterion follows the score consistently",
        "none does",
        "the largest size of a criterion's mean correlation",
        bootstrap(vectorised(lambda rows: np.abs(rows.mean(-2)).max(-1)), table),
        high=0.7,
    )
    return [unique] + [
        range_claim(
            slug("affinity_criteria", name),
            f"The correlation of the score with the {RIVAL_TITLES[name]}",
            f"{mean} ± {deviation}",
            "its mean over models",
            student(table[name]),
            low=round(mean - deviation / 2, 3),
            high=round(mean + deviation / 2, 3),
        ).of_kind(Kind.CELL)
        for name, (mean, deviation) in published.CRITERIA_CORRELATIONS.items()
    ]


def clustering(measured: pd.DataFrame) -> list[Claim]:
    distances = comparisons.distances(measured)
    family = measured.groupby("model").family.first()[distances.index]
    nearest = (distances + np.diag(np.full(len(distances), np.inf))).idxmin(axis=1)
    claim = range_claim(
        "affinity_clustering",
        "Signatures group by family under dynamic time warping",
        "families cluster",
        "the share of models whose nearest neighbour is a relative, among those that have one,",
        proportion((nearest.map(family) == family)[family.duplicated(keep=False)]),
        low=0.5,
    )
    return [claim]
