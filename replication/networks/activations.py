"""The NLC paper's eight nonlinearities, and appendix A's modifications of them."""

import math
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from replication.errors import require_one_of
from replication.numerics import Elementwise, gaussian_mean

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
    """

    name: str
    dilation: float = 1.0
    shift: float = 0.0
    debiased: bool = False
    dilution: float = 0.0

    def __post_init__(self) -> None:
        require_one_of("nonlinearity", self.name, NONLINEARITIES)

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
        return NONLINEARITIES[self.name](s + self.shift if self.shift else s)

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
