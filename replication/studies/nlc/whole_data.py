"""The MNIST and CIFAR-10 architectures on the whole data sets, with the paper's split and search.

Only the networks' size is smaller than the paper's. The searches still take many hours, so only
the profile `paper` starts them, and `standard` reads those that are recorded.
"""

from dataclasses import replace
from itertools import chain

import pandas as pd

from replication.datasets.classification import Subset
from replication.execution.tasks import Task
from replication.store.keys import source_name
from replication.studies.nlc import searching, training
from replication.studies.nlc.sample import SPLITS, paper_datasets
from replication.studies.run import Run

VARIANT = "whole data"
COUNTS = {"mnist": 100, "cifar10": 250}
BUDGET = 50_000
WHOLE = SPLITS.at["paper"]


def _searches(run: Run, dataset: str) -> list[Task]:
    data = Subset(dataset, *WHOLE[dataset], seed=run.seed)
    if run.profile.name != "paper" and source_name(data) not in run.sources.manifest:
        return []  # to look for a record, the run would have to load the data
    return [_on(data, training.task(run, dataset, number)) for number in range(COUNTS[dataset])]


def _on(data: Subset, original: Task) -> Task:
    search = searching.varied(original, VARIANT, parameters=BUDGET)
    more = data.train / search.labels["training_examples"]
    labels = search.labels | {"training_examples": data.train}
    return replace(search, sources={"data": data}, labels=labels, flops=more * search.flops)


def _by_dataset(run: Run) -> list[list[Task]]:
    return [_searches(run, name) for name in paper_datasets(run) if name in COUNTS]


def _finished(run: Run) -> list[Task]:
    return [each for part in _by_dataset(run) for each in training.finished_in_order(run, part)]


def tasks(run: Run) -> list[Task]:
    return list(chain(*_by_dataset(run))) if run.profile.name == "paper" else _finished(run)


def results(run: Run) -> pd.DataFrame:
    """The columns of `training.results`, for each data set's searches as far as they are done."""
    return training.searched(run, _finished(run), __name__)
