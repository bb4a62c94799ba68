"""Watching the package's own imports, to know later what code this process really runs.

A file may be edited after it was imported, and a function may be replaced in a notebook's cell.
Both are found by comparing with what the import read and made.
"""

import sys
from collections.abc import Iterator, Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

# Python and pickle add these to modules and classes as they run.
BOOKKEEPING = {"__annotations__", "__builtins__", "__doc__", "__slotnames__", "__warningregistry__"}


class Imported(NamedTuple):
    text: bytes
    parts: dict[str, list[Any]]  # for each name in the module, the objects that it consists of


IMPORTED: dict[str, Imported] = {}


def watch() -> None:
    """From now on, remember each module of the package as it is imported."""
    sys.meta_path.insert(0, _Finder())


def patched_names(name: str) -> list[str]:
    """The names in an imported module that no longer hold what its import made."""
    if name not in IMPORTED or name not in sys.modules:
        return []
    then, now = IMPORTED[name].parts, _contents(sys.modules[name])
    return [key for key in then | now if not _same(then.get(key, []), now.get(key, []))]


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
        # After a reload, other modules still hold what the first import made.
        IMPORTED.setdefault(self.name, Imported(text, _contents(module)))


def _contents(module: ModuleType) -> dict[str, list[Any]]:
    """A package's submodules are left out, since they appear as they are imported."""
    return {
        key: list(_parts(value, module.__name__, set()))
        for key, value in _members(module).items()
        if value is not sys.modules.get(f"{module.__name__}.{key}", module)
    }


def _members(owner: Any) -> dict[str, Any]:
    return {key: value for key, value in vars(owner).copy().items() if key not in BOOKKEEPING}


def _parts(value: Any, module: str, seen: set[int]) -> Iterator[Any]:
    """`value`, and everything inside it that can be changed in place."""
    yield value
    if id(value) not in seen:
        seen.add(id(value))
        for each in _inside(value, module):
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
    if isinstance(value, FunctionType):
        return [value.__code__, value.__defaults__, value.__kwdefaults__]
    if hasattr(kind, "tolist"):  # an array or a tensor
        return [repr(value.tolist())]
    return []


def _same(then: list[Any], now: list[Any]) -> bool:
    """A number or a text that was assigned again, with its first value, is no patch."""
    return len(then) == len(now) and all(
        a is b or (type(a) is type(b) and type(a) in (int, float, str) and a == b)
        for a, b in zip(then, now, strict=True)
    )
