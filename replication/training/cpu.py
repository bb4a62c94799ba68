"""A setting that keeps a CPU from wasting most of a saturated network's training time."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch


@contextmanager
def flushed_denormals() -> Iterator[None]:
    """Round subnormal numbers to 0. Saturated networks make many, and CPUs crawl through them."""
    already = bool(torch.tensor(torch.finfo(torch.float32).tiny) / 2 == 0)
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(already)
