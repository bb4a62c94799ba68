"""The paper's studies on all of its architectures and all of its data, at 50,000 parameters.

Only the profile `paper` starts these searches.
"""

import pandas as pd

from replication.errors import require_one_of
from replication.execution.tasks import Task
from replication.studies.nlc import trained, training
from replication.studies.run import Run

VARIANTS: dict[str, list[trained.Sample]] = {
    "sampled": [trained.WHOLE_DATA],
    "Adam": [trained.SGD, trained.ADAM],
    "high bias": [trained.HIGH_BIAS],
    "diluted": [trained.DILUTED],
}


def tasks(run: Run, variant: str | None = None) -> list[Task]:
    """Of one variant, or of all. Dilution has none until CIFAR-10's sample is finished."""
    if variant is not None:
        require_one_of("variant", variant, VARIANTS)
    samples = [each for name in VARIANTS if variant in (name, None) for each in VARIANTS[name]]
    return [task for sample in samples for task in sample.tasks(run)]


def results(run: Run) -> pd.DataFrame:
    """The columns of `training.results`, for each data set's searches as far as they are done."""
    return training.searched(run, trained.WHOLE_DATA.finished(run), __name__)
