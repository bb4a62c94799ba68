"""Table 1: batchnorm and plain ReLU networks at three depths."""

import pandas as pd

from replication.config.settings import Setting, Size
from replication.config.values import several, whole
from replication.execution.tasks import Task
from replication.networks.activations import Activation
from replication.networks.architecture import Architecture
from replication.studies.nlc import fixed_width
from replication.studies.run import Run

NETWORKS = {"batchnorm ReLU": "batch", "plain ReLU": "none"}
DEPTHS = Size[tuple[int, ...]](
    (2, 10, 50),
    setting=Setting("depths", several(whole(2, 1000))),
    apply=lambda _, depths: tuple(sorted(depths)),
)


def architectures(run: Run) -> list[tuple[str, Architecture]]:
    return [
        (name, Architecture(depth, Activation("ReLU"), normalisation))
        for name, normalisation in NETWORKS.items()
        for depth in DEPTHS(run)
    ]


def tasks(run: Run) -> list[Task]:
    return [fixed_width.task(run, each, {"network": name}) for name, each in architectures(run)]


def results(run: Run) -> pd.DataFrame:
    """A row for each network, depth and initialisation, with nlc, gsc, dbc, resolved and inputs."""
    return run.compute(tasks(run), __name__)


def table(measured: pd.DataFrame) -> pd.DataFrame:
    """The medians over initialisations, laid out as in the paper."""
    medians = measured.groupby(["network", "depth"])[["gsc", "dbc", "nlc"]].median()
    medians.index = [f"{network}, L = {depth}" for network, depth in medians.index]
    return medians.set_axis(["GSC(0, L)", "DBC(L)", "NLC(0, L)"], axis=1).T.rename_axis("metric")
