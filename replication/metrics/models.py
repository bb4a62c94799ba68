"""Calling a user's model without changing it."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain

import torch
from torch import Tensor, nn

from replication.errors import BadInput
from replication.metrics.inputs import first_entry, float64_device


def device_of(model: nn.Module, inputs: Tensor) -> torch.device:
    """Where the model's weights are; for a model without any, where the inputs are."""
    if not isinstance(model, nn.Module):
        raise BadInput(f"the model must be a torch.nn.Module, not {type(model).__name__}")
    return next(chain(model.parameters(), model.buffers()), inputs).device


@contextmanager
def float64_twin(model: nn.Module, inputs: Tensor) -> Iterator[tuple[nn.Module, torch.device]]:
    """A float64 copy of `model` with frozen weights, and its device, with autograd switched on."""
    device = float64_device(device_of(model, inputs))
    with torch.inference_mode(False), torch.enable_grad():
        # A weight that is computed from others, as under `weight_norm`, refuses to be copied.
        attributes = (value for module in model.modules() for value in vars(module).values())
        computed = (each for each in attributes if isinstance(each, Tensor) and not each.is_leaf)
        twin = copy.deepcopy(model, {id(each): each.detach().double() for each in computed})
        yield twin.to(device).double().requires_grad_(False), device


@contextmanager
def own_randomness(device: torch.device, seed: int = 0) -> Iterator[None]:
    """Make a model's random draws, such as dropout's, repeatable and invisible to its caller."""
    with torch.random.fork_rng(devices=[device] if device.type == "cuda" else []):
        torch.default_generator.manual_seed(seed)
        if device.type == "cuda":
            torch.cuda.default_generators[device.index or 0].manual_seed(seed)
        yield


@contextmanager
def naming_the_batch(batch: Tensor) -> Iterator[None]:
    """Say what the model was given, if it fails on it."""
    try:
        yield
    except torch.OutOfMemoryError:
        raise
    except (RuntimeError, ValueError, TypeError, AssertionError, IndexError) as error:
        given = f"{str(batch.dtype).removeprefix('torch.')} inputs of shape {tuple(batch.shape)}"
        raise BadInput(f"the model failed on {given}: {error}") from error


def prediction(model: nn.Module, batch: Tensor) -> Tensor:
    """The model's output, or the first entry of a tuple or dict of them, as (n, d_L)."""
    with naming_the_batch(batch):
        output = first_entry(model(batch.clone()))  # the model may overwrite its argument
    if not isinstance(output, Tensor) or output.shape[:1] != batch.shape[:1]:
        found = tuple(output.shape) if isinstance(output, Tensor) else type(output).__name__
        raise BadInput(f"the model must return a row for each of {len(batch)} inputs, not {found}")
    return output.reshape(len(batch), -1).double()
