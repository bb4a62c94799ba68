"""New networks from the same sampler, on which rules that were fixed on the first are judged."""

import pandas as pd

from replication.execution.tasks import Task
from replication.studies.nlc import training
from replication.studies.run import Run

SETTINGS = training.SETTINGS
FIRST = 10_000  # far along the stream, so that a larger first sample never reaches them


def tasks(run: Run) -> list[Task]:
    return [
        training.varied(training.task(run, name, FIRST + number), "new")
        for name in run.profile.datasets
        for number in range(run.profile.new_architectures[name])
    ]


def results(run: Run) -> pd.DataFrame:
    """The columns of `training.results`, for the new networks."""
    return searched(run, tasks(run), __name__)


def searched(run: Run, searches: list[Task], study: str) -> pd.DataFrame:
    """The columns of `training.results` for any `searches`, even if there are none."""
    if not searches:
        return training.results(run)[:0]
    return training.with_outcomes(run.compute(searches, study))
