"""From a notebook's parameters to its run."""

import ast
import difflib
import inspect
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from replication.errors import BadInput, require_one_of
from replication.studies.registry import all_settings
from replication.studies.run import Run

PARAMETERS = tuple(name for name in inspect.signature(Run).parameters if name != "settings")


def start_run(namespace: Mapping[str, Any], settings: str | Iterable[str]) -> Run:
    """The `Run` for a notebook's `globals()`, among which are the `settings` that it names."""
    valid = (*(settings.split() if isinstance(settings, str) else settings), *PARAMETERS)
    _refuse_misspellings(namespace.get("In", []), valid)
    return Run(**{name: namespace[name] for name in valid})


def assigned_names(cell: str) -> list[str]:
    """The names to which a cell's own statements assign, leaving its functions' aside."""
    statements = []
    with suppress(SyntaxError):  # the history of a notebook also holds cells that never ran
        statements = ast.parse(cell).body
    targets = (each.targets for each in statements if isinstance(each, ast.Assign))
    return [name.id for names in targets for name in names if isinstance(name, ast.Name)]


def _refuse_misspellings(history: list[str], valid: tuple[str, ...]) -> None:
    """A misspelt parameter would leave its default in force, and papermill only warns of one.

    So every name in the cell that papermill injected must be valid. A reader may add variables to
    the parameters cell itself, but none that looks like a setting.
    """
    for cell in history:
        if cell.startswith("# Parameters\n"):
            for name in assigned_names(cell):
                require_one_of("parameter", name, valid)
    cells = (names for names in map(assigned_names, reversed(history)) if "scheduler" in names)
    for name in next(cells, []):
        if name not in valid and difflib.get_close_matches(
            name, [*valid, *all_settings()], cutoff=0.8
        ):
            raise BadInput(f"this lesson has no setting {name!r}; choose from: {', '.join(valid)}")
