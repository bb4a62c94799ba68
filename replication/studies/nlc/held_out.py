"""New networks from the same sampler, on which rules that were fixed on the first are judged."""

import pandas as pd

from replication.runtime.run import Run
from replication.runtime.tasks import Task
from replication.studies.nlc import training

FIRST = 10_000  # far along the stream, so that a larger first sample never reaches them


def tasks(run: Run) -> list[Task]:
    datasets = dict.fromkeys(each.labels["dataset"] for each in training.VARIANTS["sampled"](run))
    return [
        training.varied(training.task(run, name, FIRST + number), "new")
        for name in datasets
        for number in range(run.profile.new_architectures)
    ]


def results(run: Run) -> pd.DataFrame:
    """The columns of `training.results`, for the new networks."""
    return training.with_outcomes(run.compute(tasks(run)))
