"""Every stored task of a profile, for planning, recording and verifying."""

from replication.runtime.run import Run
from replication.runtime.tasks import Task
from replication.studies import (
    activation_maps,
    confounders,
    follow_ups,
    informative_region,
    layerwise,
    nonlinearities,
    principal_dimensions,
    relu_depth,
    signatures,
    training,
    transfer,
)

STUDIES = (
    relu_depth,
    nonlinearities,
    informative_region,
    training,
    layerwise,
    confounders,
    transfer,
    principal_dimensions,
    follow_ups,
    activation_maps,
    signatures,
)


def all_tasks(run: Run) -> list[Task]:
    """Each task once, although two studies may ask for the same one."""
    tasks = (task for study in STUDIES for task in study.tasks(run))
    return list({repr((task.study, task.settings, task.sources)): task for task in tasks}.values())
