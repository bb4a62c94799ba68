"""The affinity score of ReLU on correlated Gaussian samples."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from benchmarks.baselines import dense_affinity
from benchmarks.harness import Outcome, require_agreement, timed
from replication import affinity_score
from replication.numerics import generator

# At (512, 512) both sides pay for the same eigendecomposition.
TARGETS = {(1000, 1): 1000, (512, 512): 2.5, (256, 2048): 100}


def scores() -> Iterator[Outcome]:
    for (n, d), target in TARGETS.items():
        case, rng = f"affinity, n = {n}, d = {d}", generator("benchmark", n, d)
        x = (
            rng.standard_normal((n, d))
            + rng.standard_normal((n, 16)) @ rng.standard_normal((16, d)) / 4
        )
        y = np.maximum(x, 0)
        ours, score = timed(partial(affinity_score, x, y), repeats=200 if d == 1 else 5)
        plain, expected = timed(partial(dense_affinity, x, y), repeats=3 if d <= n else 1)
        require_agreement(case, abs(score - expected), 1e-8)
        yield Outcome(
            case, plain / ours, target, f"{1e3 * ours:.3g} ms against {1e3 * plain:,.0f} ms"
        )
