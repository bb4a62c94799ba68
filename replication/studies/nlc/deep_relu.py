"""Section 6's remark that very deep, plain, He-initialised ReLU networks are untrainable."""

import pandas as pd

from replication.config.settings import Size
from replication.execution.tasks import Task
from replication.networks.activations import Activation
from replication.networks.architecture import Architecture
from replication.studies.nlc import searching, training
from replication.studies.nlc.sample import paper_datasets
from replication.studies.run import Run

NETWORKS = Size(12, quick=5, smoke=2)  # initialisations
DEPTH = 100  # the paper names none; this is twice its deepest


def tasks(run: Run) -> list[Task]:
    plain = Architecture(DEPTH, Activation("ReLU"))
    return [
        searching.varied(training.task(run, "waveform", number), "deep ReLU", architecture=plain)
        for number in range(NETWORKS(run))
        if "waveform" in paper_datasets(run)
    ]


def results(run: Run) -> pd.DataFrame:
    """The columns of `training.results`, for each initialisation, on waveform-noise."""
    return training.searched(run, tasks(run), __name__)
