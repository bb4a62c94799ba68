"""The waveform-noise architectures at the paper's size, and at several smaller ones."""

import numpy as np
import pandas as pd

from replication.config.settings import Size
from replication.estimates import Estimate, bootstrap, median, spearman, vectorised
from replication.execution.tasks import Task
from replication.studies.nlc import searching, training, whole_data
from replication.studies.nlc.sample import PARAMETERS, paper_datasets
from replication.studies.run import Run

SMALLER_BUDGETS = Size[tuple[int, ...]]((5000, 50_000), standard=(5000,))
SMALLER_ARCHITECTURES = Size(100, quick=6, smoke=2)  # that are trained again at each of them

DATASET = "waveform"
FULL_SIZE = 1_000_000
FULL_COUNT = 250
PAIRS = 100  # the architectures that the standard size has too


def full_size_tasks(run: Run) -> list[Task]:
    """The paper's 250 searches, as far as they are finished. No exhibit starts one."""
    if DATASET not in paper_datasets(run):
        return []
    wanted = [_resized(run, number, FULL_SIZE, "full size") for number in range(FULL_COUNT)]
    return training.finished_in_order(run, wanted)


def _resized(run: Run, number: int, parameters: int, variant: str = "resized") -> Task:
    return searching.varied(training.task(run, DATASET, number), variant, parameters=parameters)


def _by_size(run: Run) -> dict[int, list[Task]]:
    count = (
        min(PAIRS, training.ARCHITECTURES(run)[DATASET]) if DATASET in paper_datasets(run) else 0
    )
    counts = dict.fromkeys(SMALLER_BUDGETS(run), min(count, SMALLER_ARCHITECTURES(run)))
    return {FULL_SIZE: full_size_tasks(run)[:count]} | {
        size: [_resized(run, number, size) for number in range(networks)]
        for size, networks in (counts | {PARAMETERS(run): count}).items()
    }


def tasks(run: Run) -> list[Task]:
    return [*full_size_tasks(run), *(each for size in _by_size(run).values() for each in size)]


def full_size(run: Run) -> pd.DataFrame:
    """The columns of `training.results`, for the finished searches at the paper's size."""
    return training.searched(run, full_size_tasks(run), __name__)


def largest(run: Run) -> pd.DataFrame:
    """`training.results`, with each data set's networks at the best scale whose sample is whole:
    waveform-noise at the paper's size, and the images from `whole_data`."""
    sampled = training.results(run)
    if sampled.changed.any() or run.profile.name == "paper":
        return sampled
    counts, better = whole_data.COUNTS | {DATASET: FULL_COUNT}, [full_size, whole_data.results]
    parts = dict(iter(sampled.groupby("dataset", sort=False)))
    for table in better:
        samples = table(run).groupby("dataset")
        parts |= {name: rows for name, rows in samples if len(rows) == counts[name]}
    return pd.concat(parts.values(), ignore_index=True)


def named_apart(networks: pd.DataFrame) -> pd.DataFrame:
    """With a `data` label of their own for those at the paper's size, and so a panel."""
    large = networks.variant == "full size"
    return networks.assign(data=networks.data.mask(large, networks.data + " (full size)"))


def describe(networks: pd.DataFrame) -> str:
    """For a footer, such as "370 networks, 250 of them at the paper's size"."""
    scales = {"full size": "at the paper's size", whole_data.VARIANT: "on the whole data set"}
    counts = networks.variant.value_counts()
    parts = [f"{counts[name]} of them {words}" for name, words in scales.items() if name in counts]
    return ", ".join([f"{len(networks)} networks", *parts])


def results(run: Run) -> pd.DataFrame:
    """The columns of `training.results`, for each architecture and parameter `budget`."""
    wanted = [(size, each) for size, tasks in sorted(_by_size(run).items()) for each in tasks]
    frame = training.searched(run, [each for _, each in wanted], __name__)
    return frame.assign(budget=np.array([size for size, _ in wanted], int))


@vectorised
def nlc_of_the_best(nlc: np.ndarray, error: np.ndarray) -> np.ndarray:
    """The median NLC of the tenth of networks with the lowest error."""
    nlc, error = np.asarray(nlc), np.asarray(error)
    best = np.argsort(error, kind="stable")[..., : -(-error.shape[-1] // 10)]
    return median(np.take_along_axis(nlc, best, -1))


def summary(measured: pd.DataFrame) -> pd.DataFrame:
    """A row for each `budget` and `statistic`, with its `value`, `low`, `high` and `n`.

    Sizes can be compared only on the same architectures. So for each number `n` that some size
    has, every size that has as many is summed up on its first `n`.
    """
    counts = measured.budget.value_counts().sort_index()
    rows = [
        {"budget": budget, "statistic": statistic, **estimate._asdict()}
        for count in sorted(set(counts))
        for budget in counts.index[counts >= count]
        for each in [measured[measured.budget == budget].head(count)]
        for statistic, estimate in {
            "median test error": bootstrap(median, each.test_error),
            "NLC of the best tenth": bootstrap(nlc_of_the_best, each.nlc, each.test_error),
            "rank correlation": bootstrap(spearman, each.nlc, each.test_error),
        }.items()
    ]
    return pd.DataFrame(rows, columns=["budget", "statistic", *Estimate._fields])
