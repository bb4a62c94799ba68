"""Tests of explanations for the slides' claims that did not plainly replicate. Notes, not verdicts.

`docs/findings.md` draws the conclusions.
"""

import numpy as np
import pandas as pd

from replication.claims.verdicts import Notes


def from_maps(scores: pd.DataFrame) -> Notes:
    sigmoid = scores[scores.activation == "sigmoid"].dropna(subset="affinity")
    if sigmoid.empty:
        return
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
        f"{gaps.get('ReLU', np.nan):.3f}.",
    )
