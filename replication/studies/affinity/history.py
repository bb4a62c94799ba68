"""The models of the slides' history figure, which are not those of their other figures."""

import pandas as pd

from replication.config.settings import Size
from replication.datasets.image_files import ImageNetBatch
from replication.execution.tasks import Task
from replication.studies.affinity import signatures
from replication.studies.affinity.model_lists import LISTS, MODELS
from replication.studies.run import Run

ZOO = Size(
    LISTS["history"],
    standard=LISTS["standard"],
    quick=LISTS["quick"],
    smoke=signatures.ZOO.at["smoke"],
    setting=MODELS,
)


def tasks(run: Run) -> list[Task]:
    count = signatures.PHOTOGRAPHS(run)
    return [
        signatures.task(
            run, entry, ImageNetBatch(count, batch), count, batch=batch, repeat=entry.repeat
        )
        for entry in ZOO(run)
        for batch in range(signatures.BATCHES(run))
    ]


def results(run: Run) -> pd.DataFrame:
    """The rows of `signatures.results`, for these models."""
    return signatures.compute(run, tasks(run), __name__).assign(zoo="ImageNet models")
