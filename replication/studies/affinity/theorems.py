"""Both sides of the slides' theorems, on random samples that are far from Gaussian."""

import pandas as pd
import torch

from replication.metrics.affinity import affinity_score
from replication.metrics.transport import gaussian_wasserstein, wasserstein
from replication.numerics import generator
from replication.studies.run import Run


def results(seed: int, trials: int = 30, count: int = 100, dimension: int = 3) -> pd.DataFrame:
    """A row for each trial and `kind` of Y, without shrinkage.

    exact     W₂(X, Y)
    gaussian  W₂(N_X, N_Y)
    residual  W₂(T X, Y) over its bound, √(2 tr Σ(Y))
    """
    rows = []
    for trial in range(trials):
        rng = generator(seed, "theorems", trial)
        x, other = torch.from_numpy(rng.exponential(size=(2, count, dimension))) - 1
        root = torch.from_numpy(rng.standard_normal((dimension, dimension)))
        affine = x @ (root @ root.T + torch.eye(dimension) / 10) + 1
        for kind, y in {"affine": affine, "bent": affine.sin(), "independent": other**3}.items():
            rows.append(
                {
                    "trial": trial,
                    "kind": kind,
                    "exact": float(wasserstein(x, y)),
                    "gaussian": float(gaussian_wasserstein(x, y)),
                    "residual": 1 - affinity_score(x, y, shrinkage=False),
                }
            )
    return pd.DataFrame(rows)


def sides(run: Run) -> pd.DataFrame:
    """`results`, for the run's seed."""
    return results(run.seed).assign(changed=run.changes_to(__name__))
