"""How far a gradient can be trusted (the NLC paper's appendix C.2)."""

import math
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from replication.numerics import gaussian_like, quadratic_mean

SMALLEST = 1e-15  # a relative change below this is lost to float64 rounding
LARGEST = 1e2  # a nearly linear network never leaves the factor of two
STRIDE = 4.0
BISECTIONS = 5  # leaves ε known to STRIDE^(1/32), or 4%


def informative_region(
    model: nn.Module, batch: Tensor, rng: np.random.Generator, guess: float = 1e-3
) -> float:
    """The relative perturbation ε up to which the gradient is right within a factor of two.

    With one random unit u and v for each row x of the float64 `batch` (n, d₀), it compares

        actual = Q vᵀ(f(x + ε‖x‖u) − f(x))    with    estimate = ε · Q ‖x‖ vᵀJu.

    The search walks from `guess` to the nearest ε where their agreement ends. It returns 0 if
    they agree at no ε that float64 resolves, and infinity if they still agree at `LARGEST`.
    """
    step = _unit_rows(batch, rng) * batch.norm(dim=1, keepdim=True)
    output, slope = torch.autograd.functional.jvp(model, batch, step)
    v = _unit_rows(output, rng)
    estimate = float(quadratic_mean((slope * v).sum(1)))

    @torch.no_grad()
    def informative(epsilon: float) -> bool:
        actual = float(quadratic_mean(((model(batch + epsilon * step) - output) * v).sum(1)))
        return actual > 0 and 0.5 * actual <= epsilon * estimate <= 2 * actual

    return _boundary(informative, min(max(guess, SMALLEST), LARGEST))


def _boundary(holds: Callable[[float], bool], start: float) -> float:
    inside = outside = start
    if holds(start):
        while holds(outside := inside * STRIDE):
            if (inside := outside) >= LARGEST:
                return math.inf
    else:
        while not holds(inside := outside / STRIDE):
            if (outside := inside) <= SMALLEST:
                return 0.0
    for _ in range(BISECTIONS):
        middle = math.sqrt(inside * outside)
        inside, outside = (middle, outside) if holds(middle) else (inside, middle)
    return inside


def _unit_rows(template: Tensor, rng: np.random.Generator) -> Tensor:
    rows = gaussian_like(template, rng)
    return rows / rows.norm(dim=1, keepdim=True)
