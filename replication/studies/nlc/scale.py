"""The waveform-noise architectures at the paper's size, and at several smaller ones."""

from itertools import takewhile

import numpy as np
import pandas as pd

from replication.estimates import bootstrap, median, spearman, vectorised
from replication.runtime.run import Run
from replication.runtime.tasks import Task
from replication.studies.nlc import training

DATASET = "waveform"
FULL_SIZE = 1_000_000
FULL_COUNT = 250


def full_size_tasks(run: Run) -> list[Task]:
    """Those of the paper's 250 searches that are finished, up to the first that is not.

    They take hours, so no exhibit starts one. Any prefix of the stream is a fair sample.
    """
    wanted = (_resized(run, number, FULL_SIZE, "full size") for number in range(FULL_COUNT))
    return list(takewhile(run.find, wanted))


def _resized(run: Run, number: int, parameters: int, variant: str = "resized") -> Task:
    return training.varied(training.task(run, DATASET, number), variant, parameters=parameters)


def _by_size(run: Run) -> dict[int, list[Task]]:
    sampled = training.VARIANTS["sampled"](run)
    count = sum(each.labels["dataset"] == DATASET for each in sampled)
    numbers = range(min(count, run.profile.scale_architectures))
    sizes = sorted({*run.profile.scale_parameters, run.profile.parameters})
    by_size = {size: [_resized(run, number, size) for number in numbers] for size in sizes}
    return {FULL_SIZE: full_size_tasks(run)[: len(numbers)]} | by_size


def tasks(run: Run) -> list[Task]:
    return [*full_size_tasks(run), *(each for size in _by_size(run).values() for each in size)]


def _searches(run: Run, wanted: list[Task]) -> pd.DataFrame:
    return training.with_outcomes(run.compute(wanted)) if wanted else training.results(run)[:0]


def full_size(run: Run) -> pd.DataFrame:
    """The columns of `training.results`, for the finished searches at the paper's size."""
    return _searches(run, full_size_tasks(run))


def largest(run: Run) -> pd.DataFrame:
    """`training.results`, with waveform-noise at the paper's size once all 250 are finished."""
    sampled, large = training.results(run), full_size(run)
    if len(large) < FULL_COUNT or "".join(sampled.get("changed", "")):
        return sampled
    parts = sampled.groupby("dataset", sort=False)
    return pd.concat(
        [large if name == DATASET else rows for name, rows in parts], ignore_index=True
    )


def results(run: Run) -> pd.DataFrame:
    """The columns of `training.results`, for each architecture and parameter `budget`."""
    wanted = [(size, each) for size, tasks in sorted(_by_size(run).items()) for each in tasks]
    frame = _searches(run, [each for _, each in wanted])
    return frame.assign(budget=np.array([size for size, _ in wanted], int))


@vectorised
def nlc_of_the_best(nlc: np.ndarray, error: np.ndarray) -> np.ndarray:
    """The median NLC of the tenth of networks with the lowest error."""
    nlc, error = np.asarray(nlc), np.asarray(error)
    best = np.argsort(error, kind="stable")[..., : -(-error.shape[-1] // 10)]
    return median(np.take_along_axis(nlc, best, -1))


def summary(measured: pd.DataFrame) -> pd.DataFrame:
    """A row for each `budget` and `statistic`, with its `value`, `low`, `high` and `n`.

    A size that has fewer architectures than the others is not comparable with them, so each size
    is also summed up on the architectures that all have: `architectures` is "all" or "shared".
    """
    everywhere = measured.groupby("number").budget.transform("size") == measured.budget.nunique()
    samples = {"all": measured} | ({} if everywhere.all() else {"shared": measured[everywhere]})
    rows = [
        {"architectures": name, "budget": budget, "statistic": statistic, **estimate._asdict()}
        for name, sample in samples.items()
        for budget, each in sample.groupby("budget")
        for statistic, estimate in {
            "median test error": bootstrap(median, each.test_error),
            "NLC of the best tenth": bootstrap(nlc_of_the_best, each.nlc, each.test_error),
            "rank correlation": bootstrap(spearman, each.nlc, each.test_error),
        }.items()
    ]
    return pd.DataFrame(
        rows, columns=["architectures", "budget", "statistic", "value", "low", "high", "n"]
    )
