"""A reader's own activation: checked, and frozen as it is at that moment."""

import copy
import importlib
import sys
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache, reduce
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor, nn

from replication.digests.objects import Snapshot, name_of_callable
from replication.digests.source import digest
from replication.errors import BadInput
from replication.numerics import Elementwise, generator


class CustomActivation(Snapshot):
    """An element-wise function. A module's parameters are constants here."""

    def __call__(self, s: Tensor) -> Tensor:
        return _apply(_loaded(self, s.dtype, s.device), s)

    @classmethod
    def of(cls, function: Callable[..., Any]) -> Self:
        """From a function, a module, or a module's class."""
        name = name_of_callable(function)
        try:
            function = function() if isinstance(function, type) else function
            fault = _fault(on_cpu := _in_format(function, torch.float64, torch.device("cpu")))
        except Exception as error:
            cause = f"{type(error).__name__}: {error}"
            raise BadInput(f"the activation {name} fails on a tensor ({cause})") from error
        if fault:
            raise BadInput(f"the activation {name} {fault}")
        # Its values count too, since a library that it calls counts only by name.
        with torch.no_grad():
            values = _apply(on_cpu, _trial()).float().numpy().tobytes()
        snapshot = super().of(function)
        return replace(snapshot, digest=digest((snapshot.digest, values)))


def import_callable(reference: str) -> Callable[..., Any]:
    """What `module:name` names. The module may be a file in the working folder."""
    module, _, name = reference.partition(":")
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    importlib.invalidate_caches()
    try:
        return reduce(getattr, name.split("."), importlib.import_module(module))  # type: ignore[return-value]
    except (ImportError, AttributeError, ValueError) as error:
        raise BadInput(f"cannot import {reference}: {error}") from error


def _trial() -> Tensor:
    return torch.from_numpy(2 * generator("trial").standard_normal((8, 16)))


def _fault(function: Elementwise) -> str:
    """Why `function` cannot be an activation, if it cannot."""
    s = _trial().requires_grad_()
    with torch.enable_grad(), torch.random.fork_rng(devices=[]):
        y, again = function(s.clone()), function(s.clone())
    if not isinstance(y, Tensor) or y.shape != s.shape:
        return "is not element-wise: its output is not a tensor of its input's shape"
    if not y.isfinite().all():
        return f"is not finite at {float(s.detach()[~y.isfinite()][0]):.3g}"
    if not torch.equal(y, again):
        return "is random: it gives two outputs for one input"
    if y.max() - y.min() <= 1e-12 * y.abs().max():
        return "is constant"
    shuffled = torch.from_numpy(generator("order").permutation(s.numel()))
    others = torch.cat([s.flatten()[shuffled][:64], 3 + s.flatten()[:64]]).reshape(s.shape)
    if not torch.allclose(function(others.clone()).flatten()[:64], y.flatten()[shuffled][:64]):
        return "is not element-wise: an entry's output depends on the others, or on its place"
    return "" if y.requires_grad else "has no gradient: write it with PyTorch's operations"


def _apply(function: Elementwise, s: Tensor) -> Tensor:
    """On a copy, since it may work in place, and never on a scalar, which some modules refuse."""
    return function(torch.atleast_2d(s).clone()).reshape(s.shape).to(s.dtype)


@lru_cache(maxsize=64)
def _loaded(snapshot: Snapshot, dtype: torch.dtype, device: torch.device) -> Elementwise:
    with torch.inference_mode(False):
        return _in_format(snapshot.load(), dtype, device)


def _in_format(function: Elementwise, dtype: torch.dtype, device: torch.device) -> Elementwise:
    if isinstance(function, nn.Module):
        return copy.deepcopy(function).to(device, dtype).requires_grad_(False)
    return function
