"""Estimates with 95% intervals, and the statistics behind them."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from replication.numerics import generator

RESAMPLES = 2000
FEWEST = 5  # below this many units a bootstrap says nothing, and the interval is unbounded


class Estimate(NamedTuple):
    value: float
    low: float
    high: float
    n: int

    def __str__(self) -> str:
        interval = f"{_number(self.low)} to {_number(self.high)}"
        return f"{_number(self.value)} ({interval}; n = {self.n:,})"


def _number(value: float) -> str:
    return f"{value:.0f}" if 100 <= abs(value) < 1e5 else f"{value:#.3g}".replace("e+", "e")


def bootstrap(statistic: Callable[..., float], *columns: ArrayLike) -> Estimate:
    """`statistic(*columns)`, with a percentile interval from resampling their rows together.

    A resample on which the statistic is undefined widens the interval at both ends.
    """
    arrays = [np.asarray(column) for column in columns]
    count = len(arrays[0])
    if count < FEWEST:
        return Estimate(
            float(statistic(*arrays)) if count else math.nan, -math.inf, math.inf, count
        )
    draws = generator("bootstrap").integers(count, size=(RESAMPLES, count))
    values = np.array([statistic(*(array[rows] for array in arrays)) for rows in draws])
    low = np.quantile(np.where(np.isnan(values), -np.inf, values), 0.025, method="lower")
    high = np.quantile(np.where(np.isnan(values), np.inf, values), 0.975, method="higher")
    return Estimate(float(statistic(*arrays)), float(low), float(high), count)


def median(values: np.ndarray) -> float:
    """The median, or NaN of nothing."""
    return float(np.median(values)) if len(values) else math.nan


def proportion(successes: ArrayLike) -> Estimate:
    """With Wilson's interval, since a bootstrap of all successes or all failures has no width."""
    flags = np.asarray(successes, dtype=bool)
    if not flags.size:
        return Estimate(math.nan, 0.0, 1.0, 0)
    low, high = stats.binomtest(int(flags.sum()), flags.size).proportion_ci(method="wilson")
    return Estimate(float(flags.mean()), low, high, flags.size)


def pearson(x: np.ndarray, y: np.ndarray) -> float:
    """The correlation, or NaN if either is constant."""
    x, y = x - x.mean(), y - y.mean()
    size = math.sqrt((x @ x) * (y @ y))
    return float(x @ y) / size if size > 1e-12 else math.nan


def correlation(x: ArrayLike, y: ArrayLike) -> Estimate:
    """Pearson's r with Fisher's interval, which unlike a bootstrap is usable on a few models.

    Pairs with a NaN are left out. Three pairs or fewer leave the whole of [−1, 1] open.
    """
    pairs = np.array([x, y], dtype=float)
    first, second = pairs[:, np.isfinite(pairs).all(0)]
    count = len(first)
    r = pearson(first, second) if count > 2 else math.nan
    if count <= 3 or math.isnan(r):
        return Estimate(r, -1.0, 1.0, count)
    low, high = stats.pearsonr(first, second).confidence_interval()
    return Estimate(r, float(low), float(high), count)


def spearman(x: np.ndarray, y: np.ndarray, *controls: np.ndarray) -> float:
    """The rank correlation, after regressing both on the ranks of any `controls`.

    NaN ranks highest, so a network whose NLC overflowed counts as the most non-linear.
    """
    ranks = stats.rankdata(np.nan_to_num(np.array([x, y, *controls], float), nan=np.inf), axis=1)
    pair, design = ranks[:2].T, np.column_stack([np.ones(len(x)), *ranks[2:]])
    return pearson(*(pair - design @ np.linalg.lstsq(design, pair)[0]).T)
