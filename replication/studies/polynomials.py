"""The slides' first example: the affinity score of xᵏ on [−1, 1]."""

import numpy as np
import pandas as pd

from replication.metrics.affinity import affinity_score

POWERS = (1, 3, 7, 41)


def results(powers: tuple[int, ...] = POWERS, points: int = 1000) -> pd.DataFrame:
    """A row for each power and point, with the power's score."""
    x = np.linspace(-1, 1, points)
    curves = [{"power": k, "x": x, "y": x**k, "affinity": affinity_score(x, x**k)} for k in powers]
    return pd.concat(map(pd.DataFrame, curves), ignore_index=True)
