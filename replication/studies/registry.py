"""The one list of experiments: every module in a subject's folder."""

import pkgutil
from collections.abc import Iterable
from importlib import import_module
from pathlib import Path

from replication.errors import require_one_of
from replication.runtime.run import Run
from replication.runtime.tasks import Task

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
    """Each task of `studies`, or of all, once, although two studies may ask for the same one."""
    valid, tasks = stored_studies(), []
    for name in valid if studies is None else studies:
        require_one_of("study", name, valid)
        tasks += import_module(MODULES[name]).tasks(run)
    return list({repr((task.study, task.settings, task.sources)): task for task in tasks}.values())
