"""Checks on the samples that users pass to a metric."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor
from torch.utils.data import DataLoader

from replication.errors import BadInput
from replication.networks.randomness import own_randomness

Samples = Tensor | ArrayLike | DataLoader


def as_samples(values: Samples, name: str) -> Tensor:
    """`values` as a detached tensor of two or more finite samples, one a row."""
    if isinstance(values, DataLoader):
        values = joined([first_entry(batch) for batch in read_batches(values)], name)
    elif not isinstance(values, Tensor):
        try:
            array = np.array(values, order="C")
        except ValueError as error:
            raise BadInput(f"{name} holds samples of different shapes") from error
        if array.dtype.kind not in "biuf":
            raise BadInput(f"{name} must be a tensor, an array of real numbers or a DataLoader")
        values = torch.from_numpy(array.astype(array.dtype.newbyteorder("="), copy=False))
    if values.is_complex():
        raise BadInput(f"{name} must be real, not complex")
    if values.ndim == 0 or len(values) < 2 or values.numel() == 0:
        raise BadInput(f"{name} needs at least 2 samples, but has shape {tuple(values.shape)}")
    values = values.detach()
    # The sum is a cheap screen, which only an overflow can trip falsely.
    if not math.isfinite(values.sum()) and not values.isfinite().all():
        row = int((~values.isfinite()).nonzero()[0, 0])
        raise BadInput(f"{name} holds NaN or infinity, first in row {row}")
    return values


def read_batches(loader: DataLoader) -> list[Any]:
    with own_randomness():  # a loader draws a seed, even if it does not shuffle
        return list(loader)


def joined(parts: list[Any], name: str) -> Tensor:
    """One tensor from a loader's `parts`."""
    if not parts or not all(isinstance(part, Tensor) for part in parts):
        raise BadInput(f"{name} must yield tensors, or tuples or dicts that begin with one")
    if len(shapes := {tuple(part.shape[1:]) for part in parts}) > 1:
        raise BadInput(f"{name} yields samples of different shapes: {sorted(shapes)[:2]}")
    return torch.cat(parts)


def first_entry(value: Any) -> Any:
    """`value` itself, or the first entry of a tuple, list or dict."""
    while isinstance(value, Mapping | tuple | list) and value:
        value = next(iter(value.values() if isinstance(value, Mapping) else value))
    return value


def tensors_in(value: Any) -> Iterator[Tensor]:
    """The tensors in `value`, however deep in tuples, lists and dicts."""
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, tuple | list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from tensors_in(item)


def check_batch_size(batch_size: int) -> None:
    if batch_size < 1:
        raise BadInput(f"batch_size must be positive, not {batch_size}")
