"""Rules for what the slides say across ImageNet architectures.

Intervals are over models, or over families for a trend through the years. So a few models leave a
claim inconclusive.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from replication import studies
from replication.claims import beside, evidence, published
from replication.claims.affinity_signatures import STABLE, mean_score
from replication.claims.verdicts import (
    IN_HINDSIGHT,
    UNDEFINED,
    Claim,
    Kind,
    Rule,
    Verdict,
    exact_claim,
    range_claim,
    rule,
    slug,
)
from replication.estimates import (
    FEWEST,
    Estimate,
    bootstrap,
    correlation,
    pearson,
    proportion,
    student,
    vectorised,
)
from replication.metrics.criteria import RIVAL_TITLES
from replication.networks.catalogue import AUTHORS_WEIGHTS, EARLY, PUBLISHED_AS
from replication.studies.affinity import comparisons
from replication.studies.run import Run

FIRST_VIT = 2020
TREND = 0.3
OPEN = (Verdict.INCONCLUSIVE, Verdict.NOT_RUN)


def judge(imagenet: pd.DataFrame, small: pd.DataFrame, rules: Sequence[Rule]) -> list[Claim]:
    """The ImageNet models decide. A claim that they leave open notes what the `small` zoo gives."""
    claims = [claim.resting_on(imagenet) for each in rules for claim in each(imagenet)]
    if small is imagenet or not evidence.bears_a_note(small):
        return claims
    analogies = {claim.id: claim.measured for each in rules for claim in each(small)}
    return [
        claim.noting(f"Our small CIFAR-10 models, which decide nothing, give {analogy}.")
        if claim.verdict in OPEN and (analogy := analogies.get(claim.id))
        else claim
        for claim in claims
    ]


@rule(studies.signatures.results, studies.small_zoo.results)
def across_models(imagenet: pd.DataFrame, small: pd.DataFrame) -> list[Claim]:
    return judge(imagenet, small, [early_convnets, accuracy, clustering])


@rule(studies.history.results)
def over_the_years(imagenet: pd.DataFrame) -> list[Claim]:
    return judge(imagenet, imagenet, [history, medians])


@rule(studies.second_batch.results)
def against_rivals(imagenet: pd.DataFrame) -> list[Claim]:
    return judge(imagenet, imagenet, [criteria, criteria_by_model])


def _authors_models(_: Run) -> pd.DataFrame:
    return beside.authors_models()


@rule(_authors_models)
def reanalysis(models: pd.DataFrame) -> list[Claim]:
    """Our rules on the authors' own numbers. Their figure has no means, so no max/mean."""
    return [
        replace(
            claim,
            id=f"{claim.id}_published",
            claim=f"Re-analysis of the authors' figure: {claim.claim[0].lower()}{claim.claim[1:]}",
            scale=f"the authors' {len(models)} published models, none measured here",
        ).noting(IN_HINDSIGHT)
        for claim in (*_trends(models), _follows_accuracy(models, "ViT"))
    ]


def early_convnets(measured: pd.DataFrame) -> list[Claim]:
    models = comparisons.statistics(measured).set_index("model")
    models = models[models.family.isin(EARLY)]
    claim = range_claim(
        "affinity_signatures_early",
        "Early convnets vary little from layer to layer",
        "tiny variations",
        "the standard deviation of a model's scores",
        mean_score(models.sd).inside(0, 0.5),
        high=0.1,
    )
    few = f"An interval needs two AlexNets or VGGs, and this run has {len(models)}."
    return [claim.noting(few * (len(models) < 2))]


def history(measured: pd.DataFrame) -> list[Claim]:
    return _trends(comparisons.statistics(measured))


def _trends(models: pd.DataFrame) -> list[Claim]:
    models = models.assign(range=models["maximum"] - models["minimum"])
    before = models[models.year < FIRST_VIT].groupby("family").mean(numeric_only=True)
    vits = models[models.family == "ViT"]
    rising = [
        _correlated(
            slug("affinity_history", name),
            f"Before ViTs, the {name} of a signature rose over the years",
            "increasing",
            "its correlation with the year, over families,",
            correlation(before.year, before[name]),
            low=TREND,
        )
        for name in ("median", "maximum", "range")
    ]
    falling = _correlated(
        "affinity_history_vit",
        "Among ViTs, the minimum falls",
        "decreasing",
        "its correlation with the log of the number of parameters",
        correlation(np.log(vits.parameters.astype(float)), vits["minimum"]),
        high=-TREND,
    )
    return [*rising, falling]


def medians(measured: pd.DataFrame) -> list[Claim]:
    """A table cell for each architecture that is in the authors' history figure too."""
    models = beside.history(comparisons.statistics(measured)).dropna(subset="published_median")
    claims = []
    for model in models.itertuples():
        claim = exact_claim(
            slug("affinity_median", model.model),
            f"The median score of {model.model}",
            f"{model.published_median:.2f}",
            "it",
            model.median,
            low=round(model.published_median - STABLE, 2),
            high=round(model.published_median + STABLE, 2),
        ).noting(
            f"Our scores run from {model.minimum:.2f} to {model.maximum:.2f}, and the authors' "
            f"from {model.published_minimum:.2f} to {model.published_maximum:.2f}. {IN_HINDSIGHT}"
        )
        claim = replace(claim, kind=Kind.CELL, scale=model.model)
        if model.model not in AUTHORS_WEIGHTS:
            claim = claim.on_a_substitute("Our weights are from another training than theirs.")
        claims.append(claim)
    return claims


def accuracy(measured: pd.DataFrame) -> list[Claim]:
    models = comparisons.statistics(beside.accuracy(measured))
    return [_follows_accuracy(models, group) for group in published.ACCURACY_CORRELATIONS]


def _follows_accuracy(models: pd.DataFrame, group: str) -> Claim:
    name, r = published.ACCURACY_CORRELATIONS[group]
    members = models[models.family.isin(comparisons.GROUPS[group])]
    return _correlated(
        slug("affinity_accuracy", group),
        f"Among {group} models, the {name} of a signature follows accuracy",
        f"r = {r}",
        "their correlation",
        correlation(members[name], members.accuracy),
        **({"low": 0.5} if r > 0 else {"high": -0.5}),
    )


def _correlated(
    id: str, claim: str, printed: str, statistic: str, r: Estimate, **bounds: Any
) -> Claim:
    """One or two points have no correlation, so they leave the claim untested."""
    judged = range_claim(id, claim, printed, statistic, r, **bounds)
    if r.n not in (1, 2):
        return judged
    why = f"A correlation takes three or more, and this run has {r.n}."
    return replace(judged, note=judged.note.replace(UNDEFINED, why), reason=why)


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
        bootstrap(vectorised(lambda rows: np.abs(rows.mean(-2)).max(-1)), table).inside(0, 1),
        high=0.7,
    )
    return [unique] + [
        range_claim(
            slug("affinity_criteria", name),
            f"The correlation of the score with the {RIVAL_TITLES[name]}",
            f"{mean} ± {deviation}",
            "its mean over models",
            student(table[name]).inside(-1, 1),
            low=round(mean - deviation / 2, 3),
            high=round(mean + deviation / 2, 3),
        ).of_kind(Kind.CELL)
        for name, (mean, deviation) in published.CRITERIA_CORRELATIONS.items()
    ]


def criteria_by_model(measured: pd.DataFrame) -> list[Claim]:
    """A table cell for each model that has the authors' weights and their five correlations."""
    theirs = measured if "formulas" in measured else measured[:0]
    claims = []
    for model, calls in comparisons.layers(theirs).groupby("model", sort=False):
        printed = pd.Series(published.CRITERIA_BY_MODEL.get(PUBLISHED_AS.get(model, "")))
        if model not in AUTHORS_WEIGHTS or printed.empty:
            continue
        note = ""
        if calls.family.iloc[0] == "DenseNet":
            note = (
                "We leave out its last ReLU, which torchvision calls as a function, so that the "
                f"authors' hooks miss it. With it we have {_listed(_correlations(calls))}."
            )
            calls = calls[:-1]
        elif calls.family.iloc[0] == "VGG":
            note = (
                "Much hangs on its two fully connected layers. Without them we have "
                f"{_listed(_correlations(calls[:-2]))}."
            )
        ours = _correlations(calls)
        claim = exact_claim(
            slug("affinity_criteria", model),
            f"The five correlations of {model}, on the authors' weights",
            _listed(printed),
            "the largest gap between ours and theirs",
            (ours - printed).abs().max(skipna=False),
            high=2 * STABLE,
        ).noting(f"Ours are {_listed(ours)}. {note} {IN_HINDSIGHT}")
        claims.append(replace(claim, kind=Kind.CELL, scale=model))
    return claims


def _correlations(calls: pd.DataFrame) -> pd.Series:
    return pd.Series({name: pearson(calls.affinity, calls[name]) for name in RIVAL_TITLES})


def _listed(correlations: pd.Series) -> str:
    return ", ".join(f"{name} {value:.2f}" for name, value in correlations.items())


def clustering(measured: pd.DataFrame) -> list[Claim]:
    """Relatives tend to be each other's neighbours, so a few families settle nothing."""
    distances = comparisons.distances(measured)
    family = measured.groupby("model").family.first()[distances.index]
    nearest = (distances + np.diag(np.full(len(distances), np.inf))).idxmin(axis=1)
    related = family.duplicated(keep=False)
    claim = range_claim(
        "affinity_clustering",
        "Signatures group by family under dynamic time warping",
        "families cluster",
        "the share of models whose nearest neighbour is a relative, among those that have one,",
        proportion((nearest.map(family) == family)[related]),
        low=0.5,
    )
    if 0 < (families := family[related].nunique()) < FEWEST:
        why = f"A verdict takes {FEWEST} families with two models, and this run has {families}."
        claim = replace(claim, verdict=Verdict.INCONCLUSIVE).noting(why)
    return [claim]
