"""Estimates with 95% intervals, and the statistics behind them."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import stats

from replication.numerics import generator

RESAMPLES = 2000
FEWEST = 5  # below this many units a bootstrap says nothing, and the interval is unbounded

Statistic = Callable[..., Any]


class Estimate(NamedTuple):
    value: float
    low: float
    high: float
    n: int

    def inside(self, least: float, most: float) -> "Estimate":
        """With its interval cut to the values that the quantity can have."""
        return self._replace(low=max(self.low, least), high=min(self.high, most))

    def __str__(self) -> str:
        interval = f"{_number(self.low)} to {_number(self.high)}"
        return f"{_number(self.value)} ({interval}; n = {self.n:,})"


def _number(value: float) -> str:
    return f"{value:.0f}" if 100 <= abs(value) < 1e5 else f"{value:#.3g}".replace("e+", "e")


def vectorised(statistic: Statistic) -> Statistic:
    """Mark a statistic that reduces the last axis, so that it can take all resamples at once."""
    statistic.vectorised = True  # type: ignore[attr-defined]
    return statistic


def bootstrap(statistic: Statistic, *columns: ArrayLike) -> Estimate:
    """`statistic(*columns)`, with a percentile interval from resampling their rows together."""
    return percentile_interval(resampled(statistic, *columns), len(np.asarray(columns[0])))


def resampled(statistic: Statistic, *columns: ArrayLike) -> np.ndarray:
    """`statistic` of the columns, and then of each resample, if there are enough rows for any.

    Columns of one length always get the same resamples, so two results can be subtracted.
    """
    arrays = [np.asarray(column) for column in columns]
    count = len(arrays[0])
    if count < FEWEST:
        return np.array([statistic(*arrays) if count else math.nan], float)
    resamples = generator("bootstrap").integers(count, size=(RESAMPLES, count))
    resamples = np.vstack([np.arange(count), resamples])
    if getattr(statistic, "vectorised", False):
        return statistic(*(array[resamples] for array in arrays))
    return np.array([statistic(*(array[rows] for array in arrays)) for rows in resamples], float)


def percentile_interval(values: np.ndarray, count: int) -> Estimate:
    """From `resampled`. A resample on which the statistic is undefined widens both ends."""
    value, others = float(values[0]), values[1:]
    if not len(others):
        return Estimate(value, -math.inf, math.inf, count)
    low = np.quantile(np.where(np.isnan(others), -np.inf, others), 0.025, method="lower")
    high = np.quantile(np.where(np.isnan(others), np.inf, others), 0.975, method="higher")
    return Estimate(value, float(low), float(high), count)


@vectorised
def mean(values: np.ndarray) -> Any:
    return np.mean(values, axis=-1)


@vectorised
def median(values: np.ndarray) -> Any:
    """The median, or NaN of nothing."""
    return np.median(values, axis=-1) if np.size(values) else math.nan


def student(values: ArrayLike, others: ArrayLike | None = None) -> Estimate:
    """The mean of `values`, less that of any `others`, with Student's or Welch's interval.

    Unlike a bootstrap it is usable on a few models, and it is as wide as so few deserve.
    """
    groups = [np.asarray(each, float) for each in (values, others) if each is not None]
    sizes = np.array([len(each) for each in groups])
    means = [each.mean() if len(each) else math.nan for each in groups]
    value, count = float(means[0] - sum(means[1:])), int(sizes.sum())
    if sizes.min() < 2:
        return Estimate(value, -math.inf, math.inf, count)
    variances = np.array([each.var(ddof=1) for each in groups]) / sizes
    if not variances.sum() > 0:
        return Estimate(value, value, value, count)
    freedom = variances.sum() ** 2 / (variances**2 / (sizes - 1)).sum()
    margin = float(stats.t.ppf(0.975, freedom) * math.sqrt(variances.sum()))
    return Estimate(value, value - margin, value + margin, count)


def proportion(successes: ArrayLike) -> Estimate:
    """With Wilson's interval, since a bootstrap of all successes or all failures has no width."""
    flags = np.asarray(successes, dtype=bool)
    if not flags.size:
        return Estimate(math.nan, 0.0, 1.0, 0)
    low, high = stats.binomtest(int(flags.sum()), flags.size).proportion_ci(method="wilson")
    return Estimate(float(flags.mean()), low, high, flags.size)


@vectorised
def pearson(x: np.ndarray, y: np.ndarray) -> Any:
    """The correlation, or NaN if either is constant."""
    x, y = _centred(x), _centred(y)
    size = np.sqrt(np.vecdot(x, x) * np.vecdot(y, y))
    r = np.vecdot(x, y) / np.where(size > 1e-12, size, np.nan)
    return r if r.ndim else float(r)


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


@vectorised
def spearman(x: np.ndarray, y: np.ndarray, *controls: np.ndarray) -> Any:
    """The rank correlation, after regressing both on the ranks of any `controls`.

    NaN ranks highest, so a network whose NLC overflowed counts as the most non-linear.
    """
    columns = [_centred(_ranks(each)) for each in (x, y, *controls)]
    while len(columns) > 2:  # Gram-Schmidt
        control = columns.pop()
        size = np.linalg.norm(control, axis=-1, keepdims=True)
        unit = control / np.where(size > 1e-9, size, np.inf)
        columns = [each - np.vecdot(each, unit)[..., None] * unit for each in columns]
    return pearson(*columns)


def _ranks(values: ArrayLike) -> np.ndarray:
    """Mid-ranks along the last axis, less ½. Resamples share a few values, so they are counted."""
    array = np.asarray(values, float)
    rows = array.reshape(-1, array.shape[-1])
    codes, distinct = pd.factorize(rows.ravel(), sort=True, use_na_sentinel=False)  # NaN is last
    cells = codes.reshape(rows.shape)
    cells += len(distinct) * np.arange(len(rows))[:, None]
    counts = np.bincount(cells.ravel(), minlength=len(rows) * len(distinct)).reshape(len(rows), -1)
    return (counts.cumsum(1) - counts / 2).take(cells).reshape(array.shape)


def _centred(values: ArrayLike) -> np.ndarray:
    array = np.asarray(values, float)
    return array - array.mean(-1, keepdims=True)


@vectorised
def median_of_the_best(values: np.ndarray, error: np.ndarray) -> np.ndarray:
    """The median of `values` over the tenth of the units with the lowest error."""
    values, error = np.asarray(values), np.asarray(error)
    best = np.argsort(error, kind="stable")[..., : -(-error.shape[-1] // 10)]
    return median(np.take_along_axis(values, best, -1))
