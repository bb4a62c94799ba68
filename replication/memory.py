"""When glibc's allocator keeps freed memory, and when it returns it to the system."""

import ctypes
import platform
from functools import cache

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # from glibc's malloc.h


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
