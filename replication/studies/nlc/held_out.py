"""A second sample of networks, for judging the rules that were fixed on the first sample."""

import pandas as pd

from replication.config.settings import Size
from replication.execution.tasks import Task
from replication.studies.nlc import searching, training
from replication.studies.nlc.sample import paper_datasets
from replication.studies.run import Run

ARCHITECTURES = Size(
    {"mnist": 100, "waveform": 100, "cifar10": 100},
    standard={"mnist": 20, "waveform": 50, "cifar10": 30},
    quick={"mnist": 0, "waveform": 6, "cifar10": 2},
    smoke={"mnist": 0, "waveform": 1, "cifar10": 1},
)
FIRST = 10_000  # far along the stream, so that a larger first sample never reaches them


def tasks(run: Run) -> list[Task]:
    return [
        searching.varied(training.task(run, name, FIRST + number), "new")
        for name in paper_datasets(run)
        for number in range(ARCHITECTURES(run)[name])
    ]


def results(run: Run) -> pd.DataFrame:
    """The columns of `training.results`, for the new networks."""
    return training.searched(run, tasks(run), __name__)
