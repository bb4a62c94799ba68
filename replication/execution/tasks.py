"""A task is one unit of stored work. This module names it and runs it."""

import hashlib
import json
import platform
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, is_dataclass
from datetime import UTC, datetime
from typing import Any

import numpy as np
import torch

from replication.digests import edits
from replication.digests.objects import Contents
from replication.errors import ReplicationError
from replication.execution.devices import device_name, one_thread, resolve_device
from replication.numerics import tf32
from replication.store.keys import Description, Source, keyed_fields, source_name
from replication.store.records import FORMAT, Record
from replication.training.replay import own_stream

Result = dict[str, Any]


@dataclass(frozen=True)
class Task:
    """The call `function(device=..., **settings, **loaded sources)`.

    Its result is a dict of JSON values, and may hold the task's `cost`. `labels` name the task in
    tables and messages, and `flops` counts its matrix products in advance; neither is part of its
    identity. Edited code gets keys of its own, so `version` is only for a release that changes
    results.
    """

    study: str
    version: int
    function: Callable[..., Result]
    settings: dict[str, Any]
    sources: dict[str, Source] = field(default_factory=dict)
    labels: dict[str, Any] = field(default_factory=dict)
    flops: float = 0.0
    tf32: bool = False

    def __str__(self) -> str:
        return f"{self.study}({', '.join(f'{key}={value}' for key, value in self.labels.items())})"

    def identity(self, descriptions: Mapping[str, Description]) -> dict[str, Any]:
        """Everything that the result depends on, as JSON values."""
        sources = {
            role: {"request": source_name(source), "fingerprint": descriptions[role].fingerprint}
            for role, source in self.sources.items()
        }
        settings = json.loads(json.dumps(self.settings, default=_as_json), parse_float=_rounded)
        identity = {
            "version": self.version,
            "settings": settings,
            "sources": sources,
            "tf32": self.tf32,
        }
        code, function = edits.edits(self.roots), Contents(self.function)
        if function.modules:  # it is a reader's own
            code["function"] = function.digest
        return identity | {"code": code} if code else identity

    def key(self, descriptions: Mapping[str, Description]) -> str:
        return key_of(self.study, self.identity(descriptions))

    @property
    def name(self) -> str:
        """The same for two tasks that ask for the same work."""
        return repr((self.study, self.settings, self.sources))

    @property
    def roots(self) -> frozenset[str]:
        """The package's definitions that the task names. It may run whatever they reach."""
        return frozenset(_names_in([self.function, self.settings, self.sources]))


def key_of(study: str, identity: Mapping[str, Any]) -> str:
    return hashlib.sha256(json.dumps([study, identity], sort_keys=True).encode()).hexdigest()[:20]


def _as_json(value: Any) -> Any:
    """A setting that JSON cannot hold, such as a function or an array, counts by its digest."""
    if is_dataclass(value) and not isinstance(value, type) and _is_ours(value):
        return keyed_fields(value)
    return value.item() if isinstance(value, np.generic) else Contents(value).digest


def _rounded(number: str) -> float:
    """Twelve digits, so that the last bit of a computed setting cannot change a key."""
    return float(f"{float(number):.12g}")


def _names_in(value: Any) -> Iterator[str]:
    if _is_ours(value):
        yield f"{type(value).__module__}.{type(value).__qualname__}"
        yield from getattr(value, "uses", ())  # a reader's activation may call the package
        value = vars(value) if is_dataclass(value) else value
    if isinstance(value, dict | list | tuple):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _names_in(each)
    elif callable(value) or is_dataclass(value):
        yield from Contents(value).package


def _is_ours(value: Any) -> bool:
    return type(value).__module__.startswith("replication.")


def execute(
    task: Task, descriptions: Mapping[str, Description], loaded: Mapping[str, Any], device: str
) -> Record:
    """Run `task` here, and return its whole record."""
    return heading(task, descriptions)(perform(task, device, code_of(task), **loaded))


def code_of(task: Task) -> dict[str, str]:
    """The digests of all that the task may run, as this process has it."""
    return edits.running_digests(task.roots)


def perform(task: Task, device: str, code: dict[str, str], /, **loaded: Any) -> Record:
    """A worker's part of the record. `code` is what the run that sent the task expects of it."""
    if (own := code_of(task)) != code:
        differing = {name for name, _ in own.items() ^ code.items()}
        raise ReplicationError(
            f"a worker's package differs from this run's ({edits.in_words(differing)}). "
            "Give every worker the same files, and restart them"
        )
    target, start = resolve_device(device), time.perf_counter()
    with one_thread(), tf32(task.tf32), own_stream(target):
        result = task.function(device=target, **task.settings, **loaded)
    edits.require_current(task.roots)  # which covers whatever the task imported as it ran
    cost = {"epochs": 0, "flops": task.flops} | result.pop("cost", {})
    return {
        "result": result,
        "cost": cost | {"seconds": round(time.perf_counter() - start, 2)},
        "provenance": {
            "date": datetime.now(UTC).date().isoformat(),
            "device": device_name(target),
            "machine": platform.machine(),
            "python": platform.python_version(),
            "torch": str(torch.__version__),
            "numpy": np.__version__,
        },
    }


def heading(task: Task, descriptions: Mapping[str, Description]) -> Callable[[Record], Record]:
    """What completes a worker's part. The key is fixed now, before the task runs."""
    identity = task.identity(descriptions)
    head = {"format": FORMAT, "key": key_of(task.study, identity), "study": task.study}
    sources = {"sources": {role: description.label for role, description in descriptions.items()}}
    return lambda part: (
        head | {"identity": identity} | part | {"provenance": part["provenance"] | sources}
    )
