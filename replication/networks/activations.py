"""Activation functions by name, and the NLC paper's modifications of them (appendix A)."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from types import MappingProxyType
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from replication.errors import BadInput, require_one_of
from replication.networks.custom_activations import CustomActivation
from replication.numerics import Elementwise, gaussian_mean
from replication.own_code import import_callable

# The eight of the NLC paper.
NONLINEARITIES: dict[str, Elementwise] = {
    "ReLU": torch.relu,
    "SELU": F.selu,
    "tanh": torch.tanh,
    "sigmoid": torch.sigmoid,
    "even tanh": lambda s: s.tanh().abs(),
    "Gaussian": lambda s: torch.exp(-0.5 * s * s) / math.sqrt(2 * math.pi),
    "square": torch.square,
    "odd square": lambda s: s * s.abs(),
}

# The nine that the affinity-score slides compare.
COMMON_ACTIVATIONS: dict[str, Elementwise] = {
    "ReLU": torch.relu,
    "leaky ReLU": F.leaky_relu,
    "ReLU6": F.relu6,
    "GELU": F.gelu,
    "SiLU": F.silu,
    "hardswish": F.hardswish,
    "sigmoid": torch.sigmoid,
    "tanh": torch.tanh,
    "hardtanh": F.hardtanh,
}

# Every name that a setting may use. A new activation takes one entry here.
ACTIVATIONS: Mapping[str, Elementwise] = MappingProxyType(
    {
        "ELU": F.elu,
        "Mish": F.mish,
        "softplus": F.softplus,
        "softsign": F.softsign,
        "squared ReLU": lambda s: torch.relu(s) ** 2,
        "sine": torch.sin,
        **COMMON_ACTIVATIONS,
        **NONLINEARITIES,
    }
)

Tau = str | CustomActivation  # a name in ACTIVATIONS, or a reader's own


def nonlinearity(choice: Any, title: str | None = None) -> Tau:
    """From a known name in any case, `module:function`, or a function or module itself.

    A reader's own is called `title`, or by its own name.
    """
    if isinstance(choice, CustomActivation):
        return choice
    if isinstance(choice, str) and ":" not in choice:
        known = {_spelling(name): name for name in ACTIVATIONS}
        require_one_of("activation", name := known.get(_spelling(choice), choice), ACTIVATIONS)
        return name
    function = import_callable(choice) if isinstance(choice, str) else choice
    if not callable(function):
        raise BadInput(f"an activation is a name or a function, not {choice!r}")
    custom = CustomActivation.of(function)
    title = title or custom.name
    return replace(custom, name=f"own {title}" if title in ACTIVATIONS else title)


def name_of(tau: Tau) -> str:
    return tau if isinstance(tau, str) else tau.name


def function_of(tau: Tau) -> Elementwise:
    return ACTIVATIONS[tau] if isinstance(tau, str) else tau


def _spelling(name: str) -> str:
    return "".join(filter(str.isalnum, name.lower()))


class Coefficients(NamedTuple):
    """c, b and m in c·τ(d·s + t) + b + m·s."""

    scale: float
    offset: float
    slope: float


@dataclass(frozen=True)
class Activation:
    """s ↦ c·τ(d·s + t) + b + m·s, with quadratic mean 1 for s ~ N(0, 1).

    d is the dilation and t the shift. If `debiased`, b makes the mean 0; otherwise b = 0.
    A dilution λ mixes the finished activation a with the identity, (1 − λ)·a(s) + λ·s, and
    rescales the mixture; without it m = 0.

    τ is given as `name`, in any form that `nonlinearity` takes. Afterwards that field is text.
    """

    name: Any
    dilation: float = 1.0
    shift: float = 0.0
    debiased: bool = False
    dilution: float = 0.0
    custom: CustomActivation | None = field(default=None, metadata={"optional": True})

    def __post_init__(self) -> None:
        if self.custom is None or self.name != self.custom.name:
            known = isinstance(self.name, str) and self.name in ACTIVATIONS
            tau = self.name if known else nonlinearity(self.name)
            object.__setattr__(self, "name", name_of(tau))
            object.__setattr__(self, "custom", None if isinstance(tau, str) else tau)

    @property
    def tau(self) -> Tau:
        return self.custom or self.name

    def __call__(self, s: Tensor) -> Tensor:
        scale, offset, slope = self.coefficients
        output = scale * self.unscaled(s)
        if offset:
            output = output + offset
        return output + slope * s if slope else output

    def unscaled(self, s: Tensor) -> Tensor:
        """τ(d·s + t)."""
        if self.dilation != 1:
            s = self.dilation * s
        return function_of(self.tau)(s + self.shift if self.shift else s)

    @property
    def coefficients(self) -> Coefficients:
        return _coefficients(self)


@cache
def _coefficients(activation: Activation) -> Coefficients:
    tau, slope = activation.unscaled, activation.dilution
    mean = gaussian_mean(tau) if activation.debiased else 0.0
    scale = (1 - slope) / math.sqrt(gaussian_mean(lambda s: (tau(s) - mean) ** 2))
    size = 1.0
    if slope:
        size = math.sqrt(gaussian_mean(lambda s: (scale * (tau(s) - mean) + slope * s) ** 2))
    return Coefficients(scale / size, -scale * mean / size, slope / size)
