"""Ten times the job. A ratio of 1 is linear growth; the target leaves a fifth for timing noise."""

import contextlib
import io
import tempfile
from collections.abc import Iterator

import numpy as np
import torch

from benchmarks.harness import Outcome, require_agreement, timed
from benchmarks.signatures import in_new_process, time_signature
from replication.execution.tasks import Result, Task
from replication.studies.run import Run


def _trivial(number: int, device: torch.device) -> Result:
    return {"square": number**2}


def _time_tasks(count: int) -> float:
    """Tasks that do nothing leave only the cost of scheduling and storing them."""
    tasks = [Task("trivial", 1, _trivial, {"number": number}) for number in range(count)]
    with tempfile.TemporaryDirectory() as store, contextlib.redirect_stderr(io.StringIO()):
        seconds, rows = timed(
            lambda: Run("smoke", store=store, device="cpu", jobs=1).compute(tasks)
        )
    require_agreement(f"{count} tasks", abs(rows.square - np.arange(count) ** 2).max(), 0)
    return seconds


def _time_images(count: int) -> float:
    return time_signature("torchvision:resnet18", count)[0]


def growth() -> Iterator[Outcome]:
    for unit, work, count in (("tasks", _time_tasks, 300), ("images", _time_images, 64)):
        (short, small), (long, large) = (
            in_new_process(work, count),
            in_new_process(work, 10 * count),
        )
        case = f"{count} to {10 * count} {unit}"
        yield Outcome(f"{case}, time", 10 * short / long, 0.8, f"{short:.2f} s to {long:.2f} s")
        detail = f"{small / 1e9:.2f} GB to {large / 1e9:.2f} GB"
        yield Outcome(f"{case}, memory", 10 * small / large, 1, detail)
