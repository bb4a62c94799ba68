"""Every stored task of a profile, for planning, recording and verifying."""

from replication.runtime.run import Run
from replication.runtime.tasks import Task
from replication.studies import (
    activation_maps,
    both_metrics,
    confounders,
    deviations,
    follow_ups,
    gaussian_inputs,
    informative_region,
    layerwise,
    modern,
    nonlinearities,
    predictors,
    principal_dimensions,
    relu_depth,
    signatures,
    small_zoo,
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
    gaussian_inputs,
    signatures,
    deviations,
    small_zoo,
    both_metrics,
    predictors,
    modern,
)


def all_tasks(run: Run) -> list[Task]:
    """Each task once, although two studies may ask for the same one."""
    tasks = (task for study in STUDIES for task in study.tasks(run))
    return list({repr((task.study, task.settings, task.sources)): task for task in tasks}.values())
