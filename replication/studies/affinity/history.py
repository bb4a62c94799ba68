"""The models of the slides' history figure, which are not those of their other figures."""

import pandas as pd

from replication.datasets.image_files import ImageNetBatch
from replication.execution.tasks import Task
from replication.studies.affinity import signatures
from replication.studies.run import Run

SETTINGS = signatures.SETTINGS


def tasks(run: Run) -> list[Task]:
    profile, count = run.profile, run.profile.photographs
    return [
        signatures.task(
            run, entry, ImageNetBatch(count, batch), count, batch=batch, repeat=entry.repeat
        )
        for entry in profile.history_zoo or profile.zoo
        for batch in range(profile.photograph_batches)
    ]


def results(run: Run) -> pd.DataFrame:
    """The rows of `signatures.results`, for these models."""
    return signatures.compute(run, tasks(run), __name__).assign(zoo="ImageNet models")
