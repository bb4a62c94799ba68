"""One experiment a module: `tasks(run)` lists the work and `results(run)` returns a DataFrame.

`from replication.studies import training` finds a study whichever subject it belongs to.
"""

from importlib import import_module
from types import ModuleType

from replication.studies.registry import MODULES


def __getattr__(name: str) -> ModuleType:
    modules = MODULES | {"measurements": f"{__name__}.measurements"}
    if name not in modules:
        raise AttributeError(f"there is no study {name!r}")
    return import_module(modules[name])
