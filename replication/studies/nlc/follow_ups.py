"""Experiments that test explanations for claims that did not plainly replicate.

They were chosen after seeing the `standard` results, so they inform notes and never a verdict.
"""

from collections.abc import Callable

import pandas as pd

from replication.execution.tasks import Task
from replication.networks.activations import Activation
from replication.networks.architecture import Architecture
from replication.studies.nlc import fixed_width, nonlinearities, training
from replication.studies.nlc.scale import FULL_SIZE
from replication.studies.run import Run

FULL_SIZE_NETWORKS = 16


def _many_initialisations(run: Run) -> list[Task]:
    """Was Table 1's median of ten just unlucky?"""
    plain = Architecture(10, Activation("ReLU"))
    return [fixed_width.task(run, plain, {}, initialisations=200, examples=2000)]


def _fewer_inputs(run: Run) -> list[Task]:
    """Do the heavy-tailed cells of Table 2 grow with the number of inputs?"""
    return [
        fixed_width.task(
            run,
            Architecture(nonlinearities.DEEP, Activation(name), "batch"),
            {"activation": name},
            examples=run.profile.table_inputs // fraction,
        )
        for name in ("square", "odd square")
        for fraction in (200, 40, 10, 1)
    ]


def _full_size(run: Run) -> list[Task]:
    """Does training move the NLC less in networks of the paper's size?"""
    originals = (training.task(run, "cifar10", number) for number in range(FULL_SIZE_NETWORKS))
    return [training.varied(each, "full size", parameters=FULL_SIZE) for each in originals]


EXPERIMENTS: dict[str, Callable[[Run], list[Task]]] = {
    "many initialisations": _many_initialisations,
    "fewer inputs": _fewer_inputs,
    "full size": _full_size,
}


def tasks(run: Run) -> list[Task]:
    return [task for experiment in _chosen(run).values() for task in experiment(run)]


def results(run: Run) -> dict[str, pd.DataFrame]:
    """A table for each experiment, with the columns of `fixed_width` or of `training`."""
    return {name: run.compute(experiment(run)) for name, experiment in _chosen(run).items()}


def _chosen(run: Run) -> dict[str, Callable[[Run], list[Task]]]:
    """They explain the standard results, so a run with settings of its own has none."""
    return EXPERIMENTS if run.profile.follow_ups and not run.changed_settings else {}
