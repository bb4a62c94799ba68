"""The one list of experiments: every module in a subject's folder."""

import pkgutil
from collections.abc import Iterable
from importlib import import_module
from pathlib import Path

from replication.errors import BadInput, require_one_of
from replication.execution.tasks import Task
from replication.studies.run import Run

SUBJECTS = ("nlc", "affinity", "bridge")
MODULES = {
    module.name: f"{__package__}.{subject}.{module.name}"
    for subject in SUBJECTS
    for module in pkgutil.iter_modules([str(Path(__file__).with_name(subject))])
}


def stored_studies() -> list[str]:
    """The studies that have tasks. The others take a moment, and are computed when asked for."""
    return [name for name, module in MODULES.items() if hasattr(import_module(module), "tasks")]


def all_tasks(run: Run, studies: Iterable[str] | None = None) -> list[Task]:
    """Each task of `studies`, or of all, once, although two studies may ask for the same one.

    A study's name may be followed by one of its variants, as in `training:sampled`.
    """
    tasks = []
    for each in stored_studies() if studies is None else studies:
        name, *variant = each.split(":", 1)
        module = import_module(MODULES[name]) if name in MODULES else None
        if module is None or not hasattr(module, "tasks"):
            require_one_of("study", name, stored_studies())
        elif variant and not hasattr(module, "VARIANTS"):
            raise BadInput(f"the study {name} has no variants")
        else:
            tasks += module.tasks(run, *variant)
    return list({task.name: task for task in tasks}.values())
