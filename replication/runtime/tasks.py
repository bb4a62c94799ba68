"""A task is one unit of stored work. This module names it and runs it."""

import hashlib
import json
import platform
import time
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from typing import Any

import numpy as np
import torch

from replication.numerics import tf32
from replication.runtime.devices import device_name, one_thread, resolve_device
from replication.runtime.requests import Description, Source, source_name
from replication.runtime.store import FORMAT, Record
from replication.training.replay import own_stream

Result = dict[str, Any]


@dataclass(frozen=True)
class Task:
    """The call `function(device=..., **settings, **loaded sources)`.

    Its result is a dict of JSON values, and may hold the task's `cost`. Raise `version` when a
    change to the code changes results. `labels` name the task in tables and messages, and `flops`
    counts its matrix products in advance; neither is part of its identity.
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
        settings = json.loads(json.dumps(self.settings, default=asdict), parse_float=_rounded)
        return {
            "version": self.version,
            "settings": settings,
            "sources": sources,
            "tf32": self.tf32,
        }

    def key(self, descriptions: Mapping[str, Description]) -> str:
        text = json.dumps([self.study, self.identity(descriptions)], sort_keys=True)
        return hashlib.sha256(text.encode()).hexdigest()[:20]


def _rounded(number: str) -> float:
    """Twelve digits, so that the last bit of a computed setting cannot change a key."""
    return float(f"{float(number):.12g}")


def execute(
    task: Task, descriptions: Mapping[str, Description], loaded: Mapping[str, Any], device: str
) -> Record:
    """Run `task` on a worker, which needs nothing but these arguments."""
    target, start = resolve_device(device), time.perf_counter()
    with one_thread(), tf32(task.tf32), own_stream(target):
        result = task.function(device=target, **task.settings, **loaded)
    cost = {"epochs": 0, "flops": task.flops} | result.pop("cost", {})
    return {
        "format": FORMAT,
        "key": task.key(descriptions),
        "study": task.study,
        "identity": task.identity(descriptions),
        "result": result,
        "cost": cost | {"seconds": round(time.perf_counter() - start, 2)},
        "provenance": {
            "date": datetime.now(UTC).date().isoformat(),
            "sources": {role: description.label for role, description in descriptions.items()},
            "device": device_name(target),
            "machine": platform.machine(),
            "python": platform.python_version(),
            "torch": str(torch.__version__),
            "numpy": np.__version__,
        },
    }
