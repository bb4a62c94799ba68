"""How the package differs from its released version, which decides the keys of results.

`released.json` holds a digest of each module that a result can depend on. A key names the modules
that its task imports, directly or not, and that differ from those digests. So released code keeps
its keys, edited code gets keys of its own, and undoing an edit brings the old results back.
"""

import json
import re
import sys
from collections import defaultdict
from collections.abc import Iterable
from functools import cache, cached_property
from pathlib import Path

from replication.errors import ReplicationError
from replication.own_code import PACKAGE, is_own_module
from replication.store.files import write_atomically
from replication.store.imports import IMPORTED, patched_names
from replication.store.syntax import code_digest, digest, imported_names

RELEASED = Path(__file__).with_name("released.json")
# These schedule, draw and judge, and cannot change a result. Everything else counts.
UNCOUNTED = re.compile(
    r"replication(\.(__main__|claims|cli|config|course|execution|notebooks|plots|publishing"
    r"|recorded|store|studies\.run|studies\.registry)\b.*)?"
)
# Editors leave files such as `.#mlp.py`, `mlp.py~`, `mlp.bak` and `.ipynb_checkpoints/`.
COUNTED_FILE = re.compile(r"(\w+/)*\w+\.(?!(bak|db|ini|nb[ci]|orig|py[ci]|swp|tmp|typed)$)\w+")

Modules = Iterable[str] | None  # by their dotted names; None is the whole package


class Code:
    """The package at this moment. With `as_released`, its edits are left out of keys."""

    def __init__(self, as_released: bool = False):
        self.paths = _counted_files()
        self.texts = {name: path.read_bytes() for name, path in self.paths.items()}
        self.digests = {
            name: _digest(text) if self.paths[name].suffix == ".py" else digest(text)
            for name, text in self.texts.items()
        }
        released = self.digests if as_released else {n: d for n, (d, _) in _released().items()}
        self.edited = dict(sorted(self.digests.items() - released.items()))
        self.patched = {name: found for name in self.texts if (found := patched_names(name))}
        self._reach = cache(self._find_reach)

    def reached(self, modules: Modules) -> dict[str, str]:
        """The digests of `modules`, and of all that they import, directly or not."""
        return self._reach(None if modules is None else frozenset(modules))

    def edits(self, modules: Modules = None) -> dict[str, str]:
        """The digests of the reached modules whose code differs from the released version."""
        if not self.edited:
            return {}
        reached = self.reached(modules)
        return {name: each for name, each in self.edited.items() if name in reached}

    def unseen(self, modules: Modules = None) -> list[str]:
        """The reached code that no digest covers: patches, and files outside the package."""
        reached = self.reached(modules) if self.patched else {}
        patches = [f"{m}.{name}" for m in self.patched if m in reached for name in self.patched[m]]
        imports = {name.partition(".")[0] for m in self.edits(modules) for name in self._imports(m)}
        return patches + sorted(filter(is_own_module, imports))

    def in_words(self, modules: Modules = None) -> str:
        """Such as "edited code: networks.mlp"; empty if `modules` reach only released code."""
        names = [*self.edits(modules), *self.unseen(modules)]
        return f"edited code: {_listed(names)}" if names else ""

    def require_current(self, modules: Modules) -> None:
        """Refuse to go on if a reached module was edited after this process had imported it."""
        if stale := imported_otherwise(self.reached(modules)):
            raise ReplicationError(
                f"the package changed after it was imported ({stale}). "
                "Restart the kernel, or the command, to run the new code"
            )

    def release(self) -> None:
        """Declare that this code gives the results of the released code."""
        entries = {
            name: [self.digests[name], digest(self.texts[name])] for name in sorted(self.texts)
        }
        write_atomically(RELEASED, json.dumps(entries).replace("], ", "],\n ") + "\n")

    def forget_caches(self) -> None:
        """Empty the package's caches, whose values may come from before or after a patch."""
        for name in self.texts.keys() & sys.modules.keys():
            for value in vars(sys.modules[name]).values():
                if hasattr(type(value), "cache_clear"):
                    value.cache_clear()

    def _find_reach(self, modules: frozenset[str] | None) -> dict[str, str]:
        if modules is None:
            return self.digests
        found = {name for name, path in self.paths.items() if path.suffix != ".py"}  # data files
        followed, waiting = set[str](), [*modules & self.digests.keys()]
        while waiting:
            if (name := waiting.pop()) not in followed:
                followed.add(name)
                waiting += [module for each in self._imports(name) for module in self._named(each)]
                # Importing a module runs its packages' `__init__`. No released one computes.
                packages = self.digests.keys() & _packages_of(name)
                waiting += packages & self.edited.keys()
                found |= packages
        return {name: self.digests[name] for name in found | followed}

    def _imports(self, name: str) -> list[str]:
        if name not in self.paths or self.paths[name].suffix != ".py":
            return []
        package = name if self.paths[name].stem == "__init__" else name.rpartition(".")[0]
        names = imported_names(self.texts[name], package)
        # An edit that imports by a computed name may reach any module.
        by_name = name in self.edited and re.search(rb"import_module|__import__", self.texts[name])
        return [*names, "replication"] if by_name else names

    def _named(self, dotted: str) -> list[str]:
        """The module that an import of `dotted` gives, or every module of such a package."""
        if dotted != "replication" and UNCOUNTED.fullmatch(dotted):
            return []
        if dotted not in self.digests:
            dotted = dotted.rpartition(".")[0] or dotted
        return self._within.get(dotted, [])

    @cached_property
    def _within(self) -> dict[str, list[str]]:
        """For each package, all of its modules; and for each module, itself."""
        found = defaultdict(list)
        for name in self.digests:
            for each in (*_packages_of(name), name):
                found[each].append(name)
        return found


def _packages_of(name: str) -> list[str]:
    return [name[: dot.start()] for dot in re.finditer(r"\.", name)]


def imported_otherwise(digests: dict[str, str]) -> str:
    """In words, the modules that this process imported with other code than that of `digests`."""
    imported = digests.keys() & IMPORTED.keys()
    return _listed(name for name in imported if _digest(IMPORTED[name].text) != digests[name])


def _released() -> dict[str, list[str]]:
    """For each module, the digest of its code and that of its text."""
    return json.loads(RELEASED.read_bytes())


@cache
def _digest(text: bytes) -> str:
    """Of a module's code. A text that is the released one to the byte need not be parsed."""
    return _parsed_before().get(digest(text)) or code_digest(text)


@cache
def _parsed_before() -> dict[str, str]:
    return {text: code for code, text in _released().values()}


def _counted_files() -> dict[str, Path]:
    files = {}
    for top in PACKAGE.iterdir():
        if UNCOUNTED.fullmatch(f"replication.{top.name}"):
            continue
        for path in top.rglob("*") if top.is_dir() else [top]:
            relative = path.relative_to(PACKAGE.parent).as_posix()
            name = relative.removesuffix(".py").removesuffix("/__init__").replace("/", ".")
            counts = COUNTED_FILE.fullmatch(relative) and not UNCOUNTED.fullmatch(name)
            if counts and "__pycache__" not in relative:
                files[name] = path
    return files


def _listed(names: Iterable[str]) -> str:
    short = sorted(name.removeprefix("replication.") for name in names)
    return ", ".join(short[:3]) + (f" and {len(short) - 3} more" if len(short) > 3 else "")
