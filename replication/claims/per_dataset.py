"""A rule that is written for one data set's networks, applied to each data set."""

from collections.abc import Callable
from dataclasses import replace
from functools import wraps

import pandas as pd

from replication.claims.verdicts import Claim, Rule, slug
from replication.datasets.classification import CATALOGUE
from replication.studies.nlc import trained, training

SMALL_SAMPLES = {*training.VARIANTS, trained.DEEP_RELU.variant}  # which an id does not name


def for_each_dataset(judge: Callable[..., Claim]) -> Rule:
    """`judge` gets the rows of one data set, and any further tables. Its claim's id becomes the
    `topic` of the rows, and their own ids add the data set and the sample."""

    @wraps(judge)
    def on_each(networks: pd.DataFrame, *more: pd.DataFrame) -> list[Claim]:
        claims = []
        for name, rows in networks.groupby("dataset", sort=False):
            title = CATALOGUE[name].title if name in CATALOGUE else name
            claims.append(replace(of_its_sample(judge(rows, *more), rows, name), dataset=title))
        return claims

    return on_each


def of_its_sample(claim: Claim, rows: pd.DataFrame, *place: str) -> Claim:
    """With an id that names the sample of `rows`, so that an id never changes its meaning."""
    samples = sorted({*map(trained.scale_of, rows.get("variant", ()))} - SMALL_SAMPLES)
    return replace(claim.resting_on(rows), id=slug(claim.id, *place, *samples), topic=claim.id)
