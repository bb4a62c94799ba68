"""Comparing the signatures of one zoo's models: statistics, rival criteria and distances.

Each function takes a study's rows. Published numbers come from the authors' code, so its
convention is the default here.
"""

from collections.abc import Callable
from itertools import product

import numpy as np
import pandas as pd
from dtaidistance import dtw
from scipy.cluster.hierarchy import linkage
from scipy.spatial.distance import squareform

from replication.config.settings import Setting, Size
from replication.config.values import one_of
from replication.estimates import FEWEST, Estimate, correlation
from replication.metrics.criteria import RIVALS
from replication.metrics.pooling import AUTHORS, CONVENTIONS
from replication.networks.catalogue import TRADITIONAL

# The convention that exhibits draw. None leaves each exhibit with its own.
POOLING = Size[str | None](None, setting=Setting("pooling", one_of(CONVENTIONS)))

STATISTICS = ("minimum", "median", "mean", "maximum", "max/mean")
GROUPS = {"traditional": TRADITIONAL, "ViT": ("ViT",)}


def layers(measured: pd.DataFrame, convention: str = AUTHORS) -> pd.DataFrame:
    """A row for each distinct model and scored call, averaged over batches."""
    rows = measured[(measured.convention == convention) & ~measured.repeat]
    order = ["year", "family", "parameters", "model", "layer"]
    rows = rows.dropna(subset="affinity").sort_values(order)
    means = dict.fromkeys(["affinity", *RIVALS], "mean")
    same = dict.fromkeys(["family", "year", "parameters", "accuracy", "block", "position"], "first")
    return rows.groupby(["model", "layer"], sort=False).agg(means | same).reset_index()


def statistics(measured: pd.DataFrame, convention: str = AUTHORS) -> pd.DataFrame:
    """A row for each model, oldest and smallest first, with the five `STATISTICS` of its scores."""
    models = layers(measured, convention).groupby("model", sort=False)
    scores = models.affinity.agg(
        minimum="min", median="median", mean="mean", maximum="max", sd="std"
    )
    table = models[["family", "year", "parameters", "accuracy"]].first().join(scores)
    if "trained_on" in measured:  # our own small models, whose year only orders their families
        table["year"] = table.year.mask(measured.groupby("model").trained_on.count() > 0)
    return table.assign(**{"max/mean": table["maximum"] / table["mean"]}).reset_index()


def with_accuracy(models: pd.DataFrame) -> pd.DataFrame:
    """In each zoo and group of a `statistics` table, each one's correlation with accuracy."""
    rows = []
    for (zoo, table), (group, families) in product(
        models.groupby("zoo", sort=False), GROUPS.items()
    ):
        members = table[table.family.isin(families)]
        for name in STATISTICS:
            estimate = correlation(members[name], members.accuracy)
            rows.append({"zoo": zoo, "group": group, "statistic": name, **estimate._asdict()})
    return pd.DataFrame(rows)


def with_rivals(measured: pd.DataFrame, convention: str = AUTHORS) -> pd.DataFrame:
    """For each model and `criterion`, its correlation with the score over the model's layers.

    A model with fewer than five layers is left out.
    """
    rows = [
        {"model": model, "criterion": name, **correlation(calls.affinity, calls[name])._asdict()}
        for model, calls in layers(measured, convention).groupby("model", sort=False)
        if len(calls) >= FEWEST
        for name in RIVALS
    ]
    return pd.DataFrame(rows, columns=["model", "criterion", *Estimate._fields])


def distances(measured: pd.DataFrame, convention: str = AUTHORS) -> pd.DataFrame:
    """Dynamic time warping between each pair of signatures: √(least sum of squared gaps)."""
    models = layers(measured, convention).groupby("model", sort=False)
    series = {model: calls.affinity.to_numpy(copy=True) for model, calls in models}
    matrix = dtw.distance_matrix(list(series.values()), use_c=True) if series else None
    return pd.DataFrame(matrix, index=list(series), columns=list(series))


def across_zoos(
    table: Callable[..., pd.DataFrame], measured: pd.DataFrame, convention: str = AUTHORS
) -> pd.DataFrame:
    """One of the tables above for each `zoo` apart, stacked."""
    zoos = measured.groupby("zoo", sort=False)
    return pd.concat(
        [table(rows, convention).assign(zoo=zoo) for zoo, rows in zoos], ignore_index=True
    )


def tree(distances: pd.DataFrame) -> np.ndarray:
    """SciPy's linkage matrix, by average linkage. That of one model has no rows."""
    if len(distances) < 2:
        return np.empty((0, 4))
    return linkage(squareform(distances), "average", optimal_ordering=True)
