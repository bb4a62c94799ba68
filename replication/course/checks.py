"""Telling a student whether an exercise is right."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch

from replication.errors import ReplicationError


class WrongAnswer(ReplicationError):
    """A student's function gave another value than the exercise expects."""


@contextmanager
def check(strict: bool = False) -> Iterator[Callable[..., None]]:
    """Gives `expect`, and prints whether all that the block expects is so.

    A wrong or missing answer ends the block, and the lesson goes on. If `strict`, it is an error,
    which is how nbgrader knows that a test has failed.
    """
    try:
        yield _expect
    except (NotImplementedError, WrongAnswer) as error:
        unwritten = "Not done yet. Complete the function above, and run both cells again."
        verdict = str(error) if isinstance(error, WrongAnswer) else unwritten
        if strict:
            raise WrongAnswer(verdict) from None
        print(verdict)
    else:
        print("Right.")


def _expect(found: Any, expected: Any, hint: str = "", tolerance: float = 0.01) -> None:
    """Text must be equal. Numbers must have the same shape, and agree to a relative `tolerance`."""
    if found is None:
        raise WrongAnswer("Not right yet. Your function returns nothing: does it lack a `return`?")
    found, expected = _array(found), _array(expected)
    if found.shape != expected.shape:
        fault = f"Expected {_shape(expected)}, and got {_shape(found)}."
    elif not _agree(found, expected, tolerance):
        fault = f"Expected {_text(expected)}, and got {_text(found)}."
    else:
        return
    raise WrongAnswer(f"Not right yet. {fault}" + (f"\nHint: {hint}" if hint else ""))


def _array(value: Any) -> np.ndarray:
    if isinstance(value, tuple | list):
        return np.array([_array(each) for each in value])
    return value.numpy(force=True) if torch.is_tensor(value) else np.asarray(value)


def _agree(found: np.ndarray, expected: np.ndarray, tolerance: float) -> bool:
    if all(np.issubdtype(each.dtype, np.number) for each in (found, expected)):
        return np.allclose(found, expected, rtol=tolerance, atol=1e-6)
    return np.array_equal(found, expected)


def _shape(values: np.ndarray) -> str:
    return f"the shape {values.shape}" if values.ndim else "a single value"


def _text(values: np.ndarray) -> str:
    digits: Any = {"float_kind": "{:.4g}".format}
    return " ".join(np.array2string(values, formatter=digits, threshold=12).split())
