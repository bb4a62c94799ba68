"""The digest of live objects, such as a function in a cell with the values that it closes over."""

import dis
import hashlib
import pickle
import site
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, is_dataclass
from types import CodeType, FunctionType, MappingProxyType, ModuleType
from typing import Any, Self

import cloudpickle
import numpy as np
from torch import Tensor

from replication.digests.source import digest
from replication.errors import BadInput

PLAIN = (type(None), bool, int, float, complex, str, bytes, range, type(...))
LIBRARIES = (site.getusersitepackages(), *site.getsitepackages())
BOOKKEEPING = {"__doc__", "__module__", "__dict__", "__weakref__", "__firstlineno__", "_abc_impl"}
BOOKKEEPING |= {"__annotations__", "__slotnames__", "__dataclass_fields__", "__static_attributes__"}


class Contents:
    """All that some objects are made of.

    A user's functions and classes are followed into their bytecode, and so into everything that
    they mention. Those of a library count by name, and those of this package are left to `edits`.
    """

    def __init__(self, *objects: Any):
        self.package: set[str] = set()  # dotted names
        self.modules: set[str] = set()  # that hold the user's code
        self._open: list[int] = []
        self._parts = self._describe(objects)

    @property
    def digest(self) -> str:
        return digest(self._parts)

    def _describe(self, value: Any) -> Any:
        if type(value) in PLAIN:
            return value
        if id(value) in self._open:
            return "enclosing", self._open.index(id(value))
        self._open.append(id(value))
        try:
            return self._inside(value)
        finally:
            self._open.pop()

    def _inside(self, value: Any) -> Any:
        if isinstance(value, Tensor):
            return str(value.dtype), self._inside(value.detach().cpu().double().numpy())
        if isinstance(value, np.ndarray) and not value.dtype.hasobject:
            return str(value.dtype), value.shape, hashlib.sha256(value.tobytes()).hexdigest()
        if type(value) in (list, tuple):
            return [self._describe(each) for each in value]
        if type(value) in (set, frozenset):
            return sorted(repr(self._describe(each)) for each in value)
        if type(value) in (dict, MappingProxyType):
            return self._describe([[*pair] for pair in value.items()])
        if isinstance(value, ModuleType):
            return value.__name__
        if isinstance(value, CodeType):  # without its docstring, line numbers and file
            steps = [each for each in dis.get_instructions(value) if each.opname != "NOP"]
            return [(each.opname, self._describe(each.argval)) for each in steps]
        if isinstance(value, staticmethod | classmethod):
            return self._describe(value.__func__)
        if isinstance(value, property):
            return self._describe(value.fget)
        if hasattr(value, "__qualname__") and not _is_bound(value):
            return self._definition(value)
        if is_dataclass(value):
            return self._describe([type(value), vars(value)])
        recipe = value.__reduce_ex__(4)  # how pickle would rebuild it
        if isinstance(recipe, str):
            return recipe
        return self._describe(
            [list(each) if isinstance(each, Iterator) else each for each in recipe]
        )

    def _definition(self, value: Any) -> Any:
        module = getattr(value, "__module__", None) or "builtins"
        name = f"{module}.{value.__qualname__}"
        if module.partition(".")[0] == "replication":
            self.package.add(module if "<lambda>" in name else name)
            return name
        if hasattr(value, "__wrapped__") and not isinstance(value, FunctionType):
            return self._describe(value.__wrapped__)
        if not _is_users(module) or not isinstance(value, type | FunctionType):
            # A library's decorator may hold a user's function.
            return name, self._describe(getattr(value, "__wrapped__", None))
        self.modules.add(module)
        if isinstance(value, type):
            members = {key: each for key, each in vars(value).items() if key not in BOOKKEEPING}
            return self._describe([value.__bases__, sorted(members.items())])
        closed_over = [cell.cell_contents for cell in value.__closure__ or ()]
        defaults = [value.__defaults__, value.__kwdefaults__]
        return self._describe([value.__code__, defaults, closed_over, self._globals(value)])

    def _globals(self, function: FunctionType) -> list[Any]:
        """The global values that it mentions, and those that it takes from modules among them."""
        steps = list(_instructions(function.__code__))
        names = sorted(
            {each.argval for each in steps if each.opname in ("LOAD_GLOBAL", "LOAD_NAME")}
        )
        attributes = sorted({e.argval for e in steps if e.opname in ("LOAD_ATTR", "LOAD_METHOD")})
        values = [function.__globals__[name] for name in names if name in function.__globals__]
        seen = set()
        for value in values:  # which grows, to reach modules within modules
            if isinstance(value, ModuleType) and value not in seen:
                seen.add(value)
                if value.__name__.partition(".")[0] == "replication" or _is_users(value.__name__):
                    values += [vars(value)[name] for name in attributes if name in vars(value)]
                    self.modules |= {value.__name__} if _is_users(value.__name__) else set()
        return values


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _instructions(inner)


def _is_bound(value: Any) -> bool:
    return not isinstance(getattr(value, "__self__", None), type(None) | ModuleType | type)


def _is_users(module: str) -> bool:
    """Its code is neither this package's, nor Python's, nor an installed library's."""
    top = module.partition(".")[0]
    if top == "replication" or top in sys.stdlib_module_names:
        return False
    loaded = sys.modules.get(module) or sys.modules.get(top)
    return top == "__main__" or not (getattr(loaded, "__file__", None) or "").startswith(LIBRARIES)


@dataclass(frozen=True)
class Snapshot:
    """A reader's function as it is at one moment, with a `digest` of all that it is made of.

    It travels pickled by value, so workers need none of the reader's files, and a later change to
    a cell's variables cannot part it from its digest.
    """

    name: str
    digest: str
    uses: tuple[str, ...] = field(compare=False, repr=False)  # names within this package
    pickled: bytes = field(compare=False, repr=False)

    @classmethod
    def of(cls, function: Callable[..., Any]) -> Self:
        name = name_of_callable(function)
        try:
            pickled = _pickled_by_value(function, contents := Contents(function))
        except (pickle.PickleError, TypeError, RuntimeError) as error:
            raise BadInput(f"{name} cannot be sent to a worker ({error})") from error
        return cls(name, contents.digest, tuple(sorted(contents.package)), pickled)

    def load(self) -> Callable[..., Any]:
        return pickle.loads(self.pickled)


def name_of_callable(function: Callable[..., Any]) -> str:
    return getattr(function, "__name__", type(function).__name__).strip("<>")


def _pickled_by_value(value: Any, contents: Contents) -> bytes:
    """`value` with the user's code inside it, for a process that has none of their files."""
    modules = [sys.modules[name] for name in contents.modules & sys.modules.keys() - {"__main__"}]
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        return cloudpickle.dumps(value)
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)
