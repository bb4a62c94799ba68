"""Section 6's remark that very deep, plain, He-initialised ReLU networks are untrainable."""

import pandas as pd

from replication.execution.tasks import Task
from replication.networks.activations import Activation
from replication.networks.architecture import Architecture
from replication.studies.nlc import held_out, training
from replication.studies.run import Run

SETTINGS = ("datasets", "parameter_count", "training_examples", "optimiser", "initialisations")
DEPTH = 100  # the paper names none; this is twice its deepest
MOST_NETWORKS = 5


def tasks(run: Run) -> list[Task]:
    plain = Architecture(DEPTH, Activation("ReLU"))
    return [
        training.varied(training.task(run, "waveform", number), "deep ReLU", architecture=plain)
        for number in range(min(run.profile.initialisations, MOST_NETWORKS))
        if "waveform" in run.profile.datasets
    ]


def results(run: Run) -> pd.DataFrame:
    """The columns of `training.results`, for each initialisation, on waveform-noise."""
    return held_out.searched(run, tasks(run), __name__)
