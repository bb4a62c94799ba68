"""Table 1: batchnorm and plain ReLU networks at three depths."""

import pandas as pd

from replication.execution.tasks import Task
from replication.networks.activations import Activation
from replication.networks.architecture import Architecture
from replication.studies.nlc import fixed_width
from replication.studies.run import Run

SETTINGS = ("depths", *fixed_width.SETTINGS)
NETWORKS = {"batchnorm ReLU": "batch", "plain ReLU": "none"}
DEPTHS = (2, 10, 50)


def architectures(depths: tuple[int, ...] = DEPTHS) -> list[tuple[str, Architecture]]:
    return [
        (name, Architecture(depth, Activation("ReLU"), normalisation))
        for name, normalisation in NETWORKS.items()
        for depth in depths
    ]


def tasks(run: Run) -> list[Task]:
    chosen = architectures(run.profile.depths)
    return [fixed_width.task(run, each, {"network": name}) for name, each in chosen]


def results(run: Run) -> pd.DataFrame:
    """A row for each network, depth and initialisation, with nlc, gsc, dbc, resolved and inputs."""
    return run.compute(tasks(run), __name__)


def table(measured: pd.DataFrame) -> pd.DataFrame:
    """The medians over initialisations, laid out as in the paper."""
    medians = measured.groupby(["network", "depth"])[["gsc", "dbc", "nlc"]].median()
    medians.index = [f"{network}, L = {depth}" for network, depth in medians.index]
    return medians.set_axis(["GSC(0, L)", "DBC(L)", "NLC(0, L)"], axis=1).T.rename_axis("metric")
