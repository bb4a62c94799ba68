"""Ours: the paper's question, asked of small convnets and vision transformers on CIFAR-10."""

import pandas as pd

from replication.config.settings import Size
from replication.execution.tasks import Task
from replication.networks.families.family import BUILT_IN, Family
from replication.studies.nlc import members, training
from replication.studies.run import Run

ARCHITECTURES = Size(250, standard=80, quick=4, smoke=2)  # of each family

DATASET = "cifar10"


def _members(run: Run) -> list[Task]:
    numbers = range(ARCHITECTURES(run))
    return [members.task(run, Family.of(name), DATASET, n) for n in numbers for name in BUILT_IN]


def tasks(run: Run) -> list[Task]:
    return _members(run)


def results(run: Run) -> pd.DataFrame:
    """The columns of `predictors.results`, for each `family`."""
    return training.searched(run, _members(run), __name__)
