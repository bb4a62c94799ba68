"""What of the running package differs from the released one."""

import json
import sys
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from replication.digests.source import Definition, Source, digest
from replication.errors import ReplicationError

RELEASED = Path(__file__).with_name("released.json")
# The modules that a result can depend on. The others schedule, draw and judge.
COMPUTING = (
    "datasets",
    "metrics",
    "networks",
    "numerics",
    "probing",
    "studies",
    "training",
)
RUNNING = Source()  # read as the package is imported, since its files may change later


def computing(source: Source) -> dict[str, Definition]:
    modules = filter(_computes, sorted(source.texts))
    return {name: each for module in modules for name, each in source.definitions(module).items()}


def running_digests(roots: Iterable[str] | None = None) -> dict[str, str]:
    """The digest of each definition that the dotted names `roots` reach; by default, of all."""
    found = _all_running() if roots is None else RUNNING.reached(frozenset(roots))
    return {name: _running(name, each) for name, each in found.items() if _computes(name)}


def edits(roots: Iterable[str] | None = None) -> dict[str, str]:
    """Those of `running_digests` that are not as released."""
    released = _released()
    return {
        name: each for name, each in running_digests(roots).items() if each != released.get(name)
    }


def assigned_constants() -> bool:
    """Whether a constant was given another value while the package ran, as in a cell."""
    return any(_running(name, each) != each.digest for name, each in _all_running().items())


def in_words(names: Iterable[str]) -> str:
    """Such as "edited code: networks.mlp.EPSILON"; nothing if there are no `names`."""
    short = sorted(name.removeprefix("replication.").replace(":", ".") for name in names)
    more = f" and {len(short) - 3} more" if len(short) > 3 else ""
    return f"edited code: {', '.join(short[:3])}{more}" if short else ""


def require_current(roots: Iterable[str]) -> None:
    """Refuse to go on with code that was edited after this process had read it."""
    reached = RUNNING.reached(frozenset(roots))
    paths = {module: RUNNING.paths[module] for module in {name.split(":")[0] for name in reached}}
    if all(path.is_file() and path.read_bytes() == RUNNING.texts[m] for m, path in paths.items()):
        return
    saved = Source(RUNNING.package).reached(frozenset(roots))
    if stale := [name for name in reached if _computes(name) and saved.get(name) != reached[name]]:
        raise ReplicationError(
            f"the package changed after it was imported ({in_words(stale)}). "
            "Restart the kernel, or the command, to run the new code"
        )


def release() -> None:
    """Declare that the saved code gives the results of the released code."""
    digests = {name: each.digest for name, each in computing(Source()).items()}
    RELEASED.write_text(json.dumps(digests, indent=0, sort_keys=True) + "\n", encoding="utf-8")


@cache
def _all_running() -> dict[str, Definition]:
    return computing(RUNNING)


@cache
def _released() -> dict[str, str]:
    return json.loads(RELEASED.read_bytes())


@cache
def _computes(name: str) -> bool:
    return name.removeprefix("replication.").startswith(COMPUTING)


def _running(name: str, definition: Definition) -> str:
    """A constant that was assigned while the package ran, as in a cell, is an edit too."""
    if definition.literal:
        module, _, attribute = name.partition(":")
        value = getattr(sys.modules.get(module), attribute, *definition.literal)
        if (value,) != definition.literal:
            return digest(value)
    return definition.digest
