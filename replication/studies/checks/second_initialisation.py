"""How far does the NLC move with the weights alone? That is the scale for `transfer`."""

from dataclasses import replace

import pandas as pd

from replication.execution.tasks import Task
from replication.studies.nlc import transfer
from replication.studies.nlc.sample import unresolved_last, weight_seed
from replication.studies.run import Run


def tasks(run: Run) -> list[Task]:
    """Each measurement of `transfer` again, with other weights."""
    return [
        replace(each, study="second_initialisation", settings=each.settings | {"seed": seed})
        for each in transfer.tasks(run)
        for seed in [weight_seed(run, "cifar10", each.labels["number"], repeat=1)]
    ]


def results(run: Run) -> pd.DataFrame:
    """The columns of `transfer.results`, with the other initialisation's NLC as `second_nlc`."""
    second = unresolved_last(run.compute(tasks(run), __name__))
    return transfer.results(run).assign(second_nlc=second.nlc)
