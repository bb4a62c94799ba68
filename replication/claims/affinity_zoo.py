"""Rules for what the slides say across ImageNet architectures. Intervals are over models."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from replication.claims import published
from replication.claims.verdicts import Claim, Verdict, range_claim, slug
from replication.estimates import bootstrap, correlation, proportion
from replication.metrics.criteria import RIVAL_TITLES
from replication.networks.catalogue import EARLY
from replication.studies.affinity import comparisons

FEWEST_MODELS = 20  # of the published 33
FIRST_VIT = 2020
TREND = 0.3

Rule = Callable[[pd.DataFrame], list[Claim]]


def judge(imagenet: pd.DataFrame, small: pd.DataFrame, rules: Sequence[Rule] = ()) -> list[Claim]:
    """With too few ImageNet models, each claim is inconclusive and notes the small zoo's result."""
    rules = rules or (early_convnets, history, accuracy, criteria, clustering)
    count = imagenet.model[~imagenet.repeat].nunique()
    if count >= FEWEST_MODELS:
        return [claim.resting_on(imagenet) for rule in rules for claim in rule(imagenet)]

    def by_analogy(claim: Claim) -> Claim:
        note = (
            f"{claim.note} Only {count} ImageNet models ran. The small CIFAR-10 zoo gives "
            f"{claim.measured}, which the rule would call “{claim.verdict}”."
        )
        return replace(claim, measured="", verdict=Verdict.INCONCLUSIVE, note=note)

    return [by_analogy(claim).resting_on(small) for rule in rules for claim in rule(small)]


def early_convnets(measured: pd.DataFrame) -> list[Claim]:
    calls = comparisons.layers(measured)
    calls = calls[calls.family.isin(EARLY)]
    departure = calls.affinity - calls.groupby("model").affinity.transform("mean")
    return [
        range_claim(
            "affinity_signatures_early",
            "Early convnets vary little from layer to layer",
            "tiny variations",
            "the standard deviation of a model's scores",
            bootstrap(lambda each: np.sqrt(np.mean(each**2)), departure),
            high=0.1,
        ),
        range_claim(
            "affinity_signatures_early_level",
            "Early convnets score about 0.5",
            "around 0.5",
            "the median over their layers",
            bootstrap(np.median, calls.affinity),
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
        correlation(np.log(vits.parameters), vits["minimum"]),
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
            **({"low": 0.5} if r > 0 else {"high": -0.5}),
        )
        for group, (name, r) in published.ACCURACY_CORRELATIONS.items()
        for members in [models[models.family.isin(comparisons.GROUPS[group])]]
    ]


def criteria(measured: pd.DataFrame) -> list[Claim]:
    table = comparisons.with_rivals(measured).pivot(
        index="model", columns="criterion", values="value"
    )
    table = table.dropna()  # a model of two layers has no correlation
    unique = range_claim(
        "affinity_criteria",
        "No rival criterion follows the score consistently",
        "none does",
        "the largest size of a criterion's mean correlation",
        bootstrap(lambda rows: np.abs(rows.mean(0)).max(), table),
        high=0.7,
    )
    return [unique] + [
        range_claim(
            slug("affinity_criteria", name),
            f"The correlation of the score with the {RIVAL_TITLES[name]}",
            f"{mean} ± {deviation}",
            "its mean over models",
            bootstrap(np.mean, table[name]),
            low=round(mean - deviation / 2, 3),
            high=round(mean + deviation / 2, 3),
        )
        for name, (mean, deviation) in published.CRITERIA_CORRELATIONS.items()
    ]


def clustering(measured: pd.DataFrame) -> list[Claim]:
    distances = comparisons.distances(measured)
    family = measured.groupby("model").family.first()[distances.index]
    nearest = distances.mask(np.eye(len(distances), dtype=bool)).idxmin(axis=1)
    claim = range_claim(
        "affinity_clustering",
        "Signatures group by family under dynamic time warping",
        "families cluster",
        "the share of models whose nearest neighbour is a relative, among those that have one,",
        proportion((nearest.map(family) == family)[family.duplicated(keep=False)]),
        low=0.5,
    )
    return [claim]
