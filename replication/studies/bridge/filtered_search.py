"""Ours: what a random architecture search saves by training only networks of low NLC.

The search is replayed on the trained sample. It draws architectures with replacement, and its
goal is one of the best tenth by test error. Costs are in epochs of a step-size search's runs.
"""

import math
from functools import partial

import numpy as np
import pandas as pd

from replication.estimates import bootstrap
from replication.numerics import generator

GOAL = 0.1
MEASURING = 2  # epochs that one NLC costs: a pass forwards and backwards, in float64
SEARCHES = 1000
DRAWS = 1000  # more than the largest budget pays for


def saving(threshold: float, nlc: np.ndarray, error: np.ndarray, epochs: np.ndarray) -> float:
    """The expected cost of reaching the goal without the filter, over that with it.

    Either is the cost of one draw over the chance that it succeeds (Wald's identity).
    """
    succeeds, kept = error <= np.quantile(error, GOAL, method="inverted_cdf"), nlc <= threshold
    unfiltered = epochs.sum() / succeeds.sum()
    return float(unfiltered * (succeeds & kept).sum() / (epochs[kept].sum() + MEASURING * len(nlc)))


def choose_threshold(networks: pd.DataFrame) -> float:
    """The NLC that saves most on `networks`, among those that keep a tenth of them or more."""
    nlc, *others = _columns(networks)
    candidates = np.sort(nlc[np.isfinite(nlc)])[math.ceil(GOAL * len(nlc)) - 1 :]
    return float(max(candidates, key=lambda threshold: saving(threshold, nlc, *others)))


def savings(sampled: pd.DataFrame) -> pd.DataFrame:
    """A row for each data set that the filter is `chosen_on`, and each other one as `data`."""
    sets, rows = dict(list(sampled.groupby("data", sort=False))), []
    for source, threshold in {name: choose_threshold(each) for name, each in sets.items()}.items():
        for name, judged in sets.items():
            if name != source:
                kept = judged.nlc <= threshold
                estimate = bootstrap(partial(saving, threshold), *_columns(judged))
                rows.append(
                    {"chosen_on": source, "data": name, "threshold": threshold}
                    | estimate._asdict()
                    | {"kept": kept.mean(), "best_error": judged.test_error.min()}
                    | {"best_error_kept": judged.test_error[kept].min()}
                )
    return pd.DataFrame(rows)


def progress(networks: pd.DataFrame, threshold: float | None = None) -> pd.Series:
    """The median best error of many searches, indexed by the epochs that they have spent."""
    nlc, error, epochs = _columns(networks)
    if threshold is not None:
        kept = nlc <= threshold
        error, epochs = np.where(kept, error, np.inf), kept * epochs + MEASURING
    draws = generator("searches").integers(len(nlc), size=(SEARCHES, DRAWS))
    spent, found = epochs[draws].cumsum(1), error[draws]
    budgets = np.geomspace(2, 30, 30) * networks.epochs.mean()
    best = [np.median(np.where(spent <= budget, found, np.inf).min(1)) for budget in budgets]
    return pd.Series(best, budgets).replace(np.inf, np.nan)


def curves(sampled: pd.DataFrame, table: pd.DataFrame) -> pd.DataFrame:
    """`progress` on each data set, unfiltered and under each filter of the `savings` table."""
    frames = []
    for name, networks in sampled.groupby("data", sort=False):
        filters = table[table.data == name]
        for source, threshold in [
            ("", None),
            *zip(filters.chosen_on, filters.threshold, strict=True),
        ]:
            curve = progress(networks, threshold).rename_axis("epochs").reset_index(name="error")
            frames.append(curve.assign(data=name, chosen_on=source))
    return pd.concat(frames, ignore_index=True)


def _columns(networks: pd.DataFrame) -> tuple[np.ndarray, ...]:
    """An NLC that float64 cannot resolve passes no filter."""
    nlc = networks.nlc.where(networks.resolved, np.inf)
    return nlc.to_numpy(), networks.test_error.to_numpy(), networks.epochs.to_numpy()
