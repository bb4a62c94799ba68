"""What the cases share."""

import math
import time
from collections.abc import Callable
from typing import NamedTuple, TypeVar

import torch

T = TypeVar("T")


class Outcome(NamedTuple):
    """Higher is always better. `detail` gives the two measurements behind the ratio."""

    case: str
    ratio: float
    target: float
    detail: str


def timed(work: Callable[[], T], repeats: int = 1) -> tuple[float, T]:
    """The shortest of `repeats` times in seconds, and the result."""
    best = math.inf
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()
        best = min(best, time.perf_counter() - start)
    return best, result


def require_agreement(case: str, difference: float, tolerance: float) -> None:
    if not difference <= tolerance:
        raise SystemExit(f"{case}: the result is {difference:.2g} from its baseline's")
