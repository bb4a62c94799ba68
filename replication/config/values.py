"""Reading a parameter's value, which may be a Python object or text from a command line."""

import math
import numbers
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

from replication.errors import BadInput, require_one_of

T = TypeVar("T")
Reader = Callable[[str, Any], T]  # of a parameter's name and its value

TRUTHS = {"1": True, "true": True, "yes": True, "on": True}
TRUTHS |= {"0": False, "false": False, "no": False, "off": False, "none": False, "": False}


def truth(name: str, value: Any) -> bool:
    if (text := str(value).strip().lower()) not in TRUTHS:
        raise BadInput(f"{name} must be true or false (or 1, 0, yes, no, on, off), not {value!r}")
    return TRUTHS[text]


def number(low: float, high: float) -> Reader[float]:
    def read(name: str, value: Any) -> float:
        if not low <= (found := _float(value)) <= high:
            raise BadInput(f"{name} must be a number from {low:g} to {high:g}, not {value!r}")
        return found

    return read


def whole(low: int, high: int) -> Reader[int]:
    def read(name: str, value: Any) -> int:
        if not (low <= (found := _float(value)) <= high and found.is_integer()):
            raise BadInput(f"{name} must be a whole number from {low:,} to {high:,}, not {value!r}")
        return int(found)

    return read


def one_of(valid: Iterable[str]) -> Reader[str]:
    """In any case, and with an underscore for a space, which a shell would split at."""
    known = {each.lower(): each for each in valid}

    def read(name: str, value: Any) -> str:
        found = known.get(str(value).lower().replace("_", " "), value)
        require_one_of(name, found, list(known.values()))
        return found

    return read


def several(read_one: Reader[T]) -> Reader[tuple[T, ...]]:
    """From a list, from text with commas, or from a single value. Repeats count once."""

    def read(name: str, value: Any) -> tuple[T, ...]:
        if isinstance(value, str):
            value = filter(None, (each.strip(" '\"") for each in value.strip("[]() ").split(",")))
        elif isinstance(value, Mapping):
            value = value.items()
        elif callable(value) or not isinstance(value, Iterable):
            value = [value]
        if not (found := tuple(dict.fromkeys(read_one(name, each) for each in value))):
            raise BadInput(f"{name} is empty; leave it at None for the profile's own")
        return found

    return read


def _float(value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, str | numbers.Real):
        return math.nan
    try:
        return float(value)
    except ValueError:
        return math.nan
