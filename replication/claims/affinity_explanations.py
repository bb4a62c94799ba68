"""Tests of explanations for the slides' claims that did not plainly replicate. Notes, not verdicts.

`docs/findings.md` draws the conclusions.
"""

import numpy as np
import pandas as pd

from replication.claims.affinity_signatures import vit_gap
from replication.claims.verdicts import Notes
from replication.studies.affinity.comparisons import layers


def from_maps(scores: pd.DataFrame) -> Notes:
    sigmoid = scores[scores.activation == "sigmoid"]
    worst = sigmoid.loc[sigmoid.affinity.idxmin()]
    central = sigmoid.affinity[sigmoid["mean"].abs() <= 2].min()
    yield (
        "affinity_activation_maps_sigmoid",
        f"That is at μ = {worst['mean']:.1f} and σ = {worst.sigma:g}. For |μ| ≤ 2 the lowest is "
        f"{central:.2f}, and for σ ≤ 1 it is {sigmoid.affinity[sigmoid.sigma <= 1].min():.2f}.",
    )


def from_pooling(scores: pd.DataFrame) -> Notes:
    gaps = scores[scores.order == "pool first"].groupby("activation").affinity.agg(np.ptp)
    yield (
        "affinity_pooling_pool_first",
        f"The gap is widest for {gaps.idxmax()}. For ReLU, which has no scale, it is "
        f"{gaps['ReLU']:.3f}.",
    )


def from_signatures(measured: pd.DataFrame) -> Notes:
    calls = layers(measured)
    last = calls.query("family == 'ResNet' and position > 0").groupby(["model", "block"]).last()
    medians = last.groupby("model").affinity.median()
    yield "affinity_signatures_deep_linear", f"By model: {_listed(medians)}."

    convnets = measured.family != "ViT"
    gaps = {
        vit: vit_gap(measured[convnets | (measured.model == vit)], "activate, pool positions").value
        for vit in calls.model[calls.family == "ViT"].unique()
    }
    yield "affinity_signatures_vit_positions", f"By ViT: {_listed(pd.Series(gaps))}."


def _listed(values: pd.Series) -> str:
    return ", ".join(f"{value:.2f} for {name}" for name, value in values.items())
