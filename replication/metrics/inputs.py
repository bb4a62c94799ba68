"""Checks on what users pass to a metric, and a way to call their model without changing it."""

import copy
import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import chain
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from replication.errors import BadInput

Samples = Tensor | ArrayLike


def as_samples(values: Samples, name: str) -> Tensor:
    """`values` as a detached tensor of two or more finite samples, one a row."""
    if not isinstance(values, Tensor):
        array = np.array(values, order="C")
        if array.dtype.kind not in "biuf":
            raise BadInput(f"{name} must be a tensor or an array of real numbers")
        values = torch.from_numpy(array)
    if values.is_complex():
        raise BadInput(f"{name} must be real, not complex")
    if values.ndim == 0 or len(values) < 2 or values.numel() == 0:
        raise BadInput(f"{name} needs at least 2 samples, but has shape {tuple(values.shape)}")
    # The sum is a cheap screen, which only an overflow can trip falsely.
    if not math.isfinite(values.detach().sum()) and not values.isfinite().all():
        row = int((~values.isfinite()).nonzero()[0, 0])
        raise BadInput(f"{name} holds NaN or infinity, first in row {row}")
    return values.detach()


def check_batch_size(batch_size: int) -> None:
    if batch_size < 1:
        raise BadInput(f"batch_size must be positive, not {batch_size}")


def device_of(model: nn.Module, inputs: Tensor) -> torch.device:
    """Where the model's weights are; for a model without any, where the inputs are."""
    return next(chain(model.parameters(), model.buffers()), inputs).device


def float64_device(device: torch.device) -> torch.device:
    """`device`, or the CPU in place of MPS, which has no float64."""
    return torch.device("cpu") if device.type == "mps" else device


def to_float64(values: Tensor) -> Tensor:
    return (values.cpu() if values.is_mps else values).double()


@contextmanager
def float64_twin(model: nn.Module, inputs: Tensor) -> Iterator[tuple[nn.Module, torch.device]]:
    """A float64 copy of `model` with frozen weights, and its device, with autograd switched on."""
    device = float64_device(device_of(model, inputs))
    with torch.inference_mode(False), torch.enable_grad(), unchanged_random_state(device):
        yield copy.deepcopy(model).to(device).double().requires_grad_(False), device


def unchanged_random_state(device: torch.device) -> Any:
    """A context that hides a model's own random draws, such as dropout's, from its caller."""
    return torch.random.fork_rng(devices=[device] if device.type == "cuda" else [])


def prediction(model: nn.Module, batch: Tensor) -> Tensor:
    """The model's output, or the first entry of a tuple or dict of them, as (n, d_L)."""
    output = model(batch)
    while isinstance(output, Mapping | tuple | list) and output:
        output = next(iter(output.values() if isinstance(output, Mapping) else output))
    if not isinstance(output, Tensor) or output.shape[:1] != batch.shape[:1]:
        found = tuple(output.shape) if isinstance(output, Tensor) else type(output).__name__
        raise BadInput(f"the model must return a row for each of {len(batch)} inputs, not {found}")
    return output.reshape(len(batch), -1)
