"""The slides' first examples, in one dimension: powers of x, and ReLU on a sliding range."""

import numpy as np
import pandas as pd

from replication.config.settings import Setting, Size
from replication.config.values import several, whole
from replication.metrics.affinity import affinity_score, measure_affinity
from replication.studies.run import Run

POWERS = Size[tuple[int, ...]]((1, 3, 7, 41), setting=Setting("powers", several(whole(1, 199))))
POINTS = 1000


def polynomials(powers: tuple[int, ...] = POWERS.at["paper"]) -> pd.DataFrame:
    """A row for each power and point of [−1, 1], with the power's score."""
    x = np.linspace(-1, 1, POINTS)
    curves = [{"power": k, "x": x, "y": x**k, "affinity": affinity_score(x, x**k)} for k in powers]
    return pd.concat(map(pd.DataFrame, curves), ignore_index=True)


def relu_domains() -> pd.DataFrame:
    """A row for each range from `low` to `high`, of width 2. A constant output has no score."""
    lows = np.arange(-60, 21) / 20
    ranges = (np.linspace(low, low + 2, POINTS) for low in lows)
    scores = [measure_affinity(x, np.maximum(x, 0)) for x in ranges]
    return pd.DataFrame({"low": lows, "high": lows + 2, "affinity": scores})


def curves(run: Run) -> pd.DataFrame:
    """`polynomials`, for the run's powers."""
    return polynomials(POWERS(run)).assign(changed=run.changes_to(__name__))


def ranges(run: Run) -> pd.DataFrame:
    """`relu_domains`, with what the run has changed."""
    return relu_domains().assign(changed=run.changes_to(__name__))
