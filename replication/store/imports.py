"""Watching the package's own imports, to know later what code this process really runs.

A file may be edited after it was imported, and a function may be replaced in a notebook's cell.
Both are found by comparing with what the import read and made.
"""

import operator
import sys
from collections.abc import Iterator, Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

# Python and pickle add these to modules and classes as they run.
BOOKKEEPING = {"__annotations__", "__builtins__", "__doc__", "__slotnames__", "__warningregistry__"}


class Imported(NamedTuple):
    """`parts` has a name of the module, an object under that name, and what the object held."""

    text: bytes
    members: dict[str, Any]
    parts: list[tuple[str, Any, list[Any]]]


IMPORTED: dict[str, Imported] = {}


def watch() -> None:
    """From now on, remember each module of the package as it is imported."""
    sys.meta_path.insert(0, _Finder())


def patched_names(name: str) -> list[str]:
    """The names in an imported module that no longer hold what its import made."""
    if name not in IMPORTED or name not in sys.modules:
        return []
    _, then, parts = IMPORTED[name]
    now, absent = _members(sys.modules[name]), object()
    # `torch.compile` keeps its own values in the modules that it traces, under such names.
    now = {key: value for key, value in now.items() if key in then or not key.startswith("__")}
    pairs = ((key, then.get(key, absent), now.get(key, absent)) for key in then | now)
    assigned = [key for key, old, new in pairs if old is not new and not _equal(old, new)]
    altered = [key for key, value, held in parts if not _same(held, _inside(value, name))]
    # A package's submodules appear in it as they are imported.
    return sorted(key for key in {*assigned, *altered} if f"{name}.{key}" not in sys.modules)


class _Finder:
    def find_spec(self, name: str, path: Sequence[str] | None, _: Any = None) -> ModuleSpec | None:
        if not name.startswith("replication."):
            return None
        spec = PathFinder.find_spec(name, path)
        if spec and isinstance(spec.loader, SourceFileLoader):
            spec.loader = _Loader(name, spec.loader.path)
        return spec


class _Loader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        """Runs the text itself, since Python's cached bytecode can miss a quick edit."""
        text = self.get_data(self.path)
        exec(self.source_to_code(text, self.path), vars(module))
        members, seen = _members(module), set[int]()
        parts = [(key, *part) for key in members for part in _parts(members[key], self.name, seen)]
        # After a reload, other modules still hold what the first import made.
        IMPORTED.setdefault(self.name, Imported(text, members, parts))


def _members(owner: Any) -> dict[str, Any]:
    return {key: value for key, value in vars(owner).copy().items() if key not in BOOKKEEPING}


def _parts(value: Any, module: str, seen: set[int]) -> Iterator[tuple[Any, list[Any]]]:
    """Each object within `value` that can be changed in place, with what it holds."""
    if id(value) in seen:
        return
    seen.add(id(value))
    held = _inside(value, module)
    if isinstance(value, dict | list | set) or (held and not isinstance(value, tuple)):
        yield value, held
    for each in held:
        yield from _parts(each, module, seen)


def _inside(value: Any, module: str) -> list[Any]:
    kind = type(value)
    own_class = issubclass(kind, type) and value.__module__ == module
    if own_class or (kind.__module__.startswith("replication.") and hasattr(value, "__dict__")):
        value = _members(value)
    if isinstance(value, dict):
        return [*value, *value.values()]
    if isinstance(value, list | tuple | set):
        return list(value)
    if isinstance(value, FunctionType) and value.__module__ == module:
        return [value.__code__, value.__defaults__, value.__kwdefaults__]
    if hasattr(kind, "tolist"):  # an array or a tensor
        return [repr(value.tolist())]
    return []


def _same(then: list[Any], now: list[Any]) -> bool:
    if len(then) != len(now):
        return False
    return all(map(operator.is_, then, now)) or all(map(_equal, then, now))


def _equal(old: Any, new: Any) -> bool:
    """A number or a text that was assigned again, with its first value, is no patch."""
    return old is new or (type(old) is type(new) and type(old) in (int, float, str) and old == new)
