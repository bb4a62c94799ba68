"""Errors that a user can act on. The command line and notebooks show them without a traceback."""

import sys
from collections.abc import Collection
from functools import cache


class ReplicationError(Exception):
    """A failure whose message names the cause."""

    def _render_traceback_(self) -> list[str]:
        """What a notebook shows in place of the traceback."""
        return [f"{type(self).__name__}: {self}"]


class BadInput(ReplicationError, ValueError):
    """An argument or a file that cannot be used as it is."""


class Unavailable(ReplicationError):
    """Data or weights that are not on disk and cannot be downloaded."""


def require_one_of(kind: str, value: object, valid: Collection[object]) -> None:
    """Refuse a `value` that is not in `valid`, listing the valid ones."""
    if value not in valid:
        raise BadInput(f"unknown {kind} {value!r}; choose from: {', '.join(map(str, valid))}")


@cache
def say_once(notice: str) -> None:
    """Print a `notice` that is no error, however many tasks come to give it."""
    print(notice, file=sys.stderr)


def is_out_of_memory(error: BaseException | None) -> bool:
    """Whether `error`, or its cause, is that. On a CPU, PyTorch has only words for it."""
    if error is None:
        return False
    words = ("can't allocate memory", "out of memory")
    said = isinstance(error, RuntimeError) and any(each in str(error) for each in words)
    # PyTorch's class goes by its name, so that this module need not import PyTorch.
    named = isinstance(error, MemoryError) or type(error).__name__ == "OutOfMemoryError"
    return said or named or is_out_of_memory(error.__cause__)
