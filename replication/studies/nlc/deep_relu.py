"""Section 6's remark that very deep, plain, He-initialised ReLU networks are untrainable."""

import pandas as pd

from replication.execution.tasks import Task
from replication.studies.nlc import trained, training
from replication.studies.nlc.trained import DEEP_RELU, FULL_SIZE_DEEP_RELU
from replication.studies.run import Run

DEPTH = trained.VERY_DEEP.depth


def tasks(run: Run) -> list[Task]:
    return [*FULL_SIZE_DEEP_RELU.finished(run), *DEEP_RELU.searches(run)]


def results(run: Run) -> pd.DataFrame:
    """The columns of `training.results`, for each initialisation, on waveform-noise."""
    return training.searched(run, DEEP_RELU.searches(run), __name__)


def largest(run: Run) -> pd.DataFrame:
    """The same at the paper's size, if all of those searches are finished."""
    networks = trained.larger(run, FULL_SIZE_DEEP_RELU)
    return results(run) if networks is None else networks
