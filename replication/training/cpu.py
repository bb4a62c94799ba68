"""Settings that keep a CPU from wasting most of a small network's training time, or memory."""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import torch

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # from glibc's malloc.h


@contextmanager
def flushed_denormals() -> Iterator[None]:
    """Round subnormal numbers to 0. Saturated networks make many, and CPUs crawl through them."""
    already = bool(torch.tensor(torch.finfo(torch.float32).tiny) / 2 == 0)
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(already)


@cache
def keep_freed_memory() -> None:
    """Let this process hold on to 512 MiB of freed memory, from now on.

    Otherwise glibc returns each step's signals to the system, and the next step faults every page
    back in.
    """
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(M_TRIM_THRESHOLD, 512 * 2**20)
        libc.mallopt(M_MMAP_THRESHOLD, 32 * 2**20)


def return_freed_memory() -> None:
    """Hand back what glibc holds, which after a large model is a gigabyte in scattered pieces."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
