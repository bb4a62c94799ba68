"""One experiment a module: `tasks(run)` lists the work and `results(run)` returns a DataFrame.

A study declares its sizes at each profile, and its settings, at the top of its module.
`from replication.studies import training` finds a study whichever subject it belongs to.
"""

from importlib import import_module
from types import ModuleType

from replication.studies.registry import MODULES


def __getattr__(name: str) -> ModuleType:
    if name not in MODULES:
        raise AttributeError(f"there is no study {name!r}")
    return import_module(MODULES[name])
