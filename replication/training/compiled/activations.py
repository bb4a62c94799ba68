"""The eight nonlinearities, each as u ↦ (τ(u), τ′(u)), and the loops that apply them.

`real` is float32 or float64. A bare constant would turn the arithmetic into float64.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from replication.training.compiled.exponential import exponentials
from replication.training.compiled.jit import entry_point, kernel, use_widest_vectors

SELU_ALPHA, SELU_SCALE = 1.6732632423543772, 1.0507009873554805


class Activation(NamedTuple):
    """s ↦ scale·τ(dilation·s + shift) + offset + slope·s. `formula` is τ's place in `activate`."""

    formula: int
    dilation: Any
    shift: Any
    scale: Any
    offset: Any
    slope: Any


@kernel
def relu(u: Any) -> tuple[Any, Any]:
    real = type(u)
    return (real(0), real(0)) if u <= real(0) else (u, real(1))


@kernel
def selu(u: Any) -> tuple[Any, Any]:
    real = type(u)
    exp, expm1 = exponentials(-abs(u))
    above, below = real(SELU_SCALE), real(SELU_SCALE * SELU_ALPHA)
    return (above * u, above) if u > real(0) else (below * expm1, below * exp)


@kernel
def tanh(u: Any) -> tuple[Any, Any]:
    real = type(u)
    expm1 = exponentials(real(-2) * abs(u))[1]
    y = math.copysign(expm1 / (real(2) + expm1), u)
    return y, real(1) - y * y


@kernel
def sigmoid(u: Any) -> tuple[Any, Any]:
    real = type(u)
    exp = exponentials(-abs(u))[0]
    y = (real(1) if u > real(0) else exp) / (real(1) + exp)
    return y, y * (real(1) - y)


@kernel
def even_tanh(u: Any) -> tuple[Any, Any]:
    real = type(u)
    y, derivative = tanh(u)
    return abs(y), real(0) if u == real(0) else math.copysign(derivative, u)


@kernel
def gaussian(u: Any) -> tuple[Any, Any]:
    real = type(u)
    y = exponentials(real(-0.5) * u * u)[0] * real(1 / math.sqrt(2 * math.pi))
    return y, -u * y


@kernel
def square(u: Any) -> tuple[Any, Any]:
    return u * u, u + u


@kernel
def odd_square(u: Any) -> tuple[Any, Any]:
    return u * abs(u), abs(u + u)


def _over_a_signal(tau: Callable[[Any], tuple[Any, Any]]) -> Callable[..., None]:
    """A loop of τ's own, since a loop that chose τ for each number would not vectorise."""

    @kernel
    def loop(a: Activation, s: np.ndarray, x: np.ndarray, derivatives: np.ndarray) -> None:
        use_widest_vectors()
        _, dilation, shift, scale, offset, slope = a
        for i in range(s.size):
            value = s.flat[i]
            y, derivative = tau(dilation * value + shift)
            x.flat[i] = scale * y + (offset + slope * value)
            derivatives.flat[i] = scale * dilation * derivative + slope

    return loop


FORMULAS = (relu, selu, tanh, sigmoid, even_tanh, gaussian, square, odd_square)
_relu, _selu, _tanh, _sigmoid, _even_tanh, _gaussian, _square, _odd_square = map(
    _over_a_signal, FORMULAS
)


@kernel
def activate(a: Activation, s: np.ndarray, x: np.ndarray, derivatives: np.ndarray) -> None:
    """x ← a(s) and derivatives ← a′(s). Both may have rows to spare."""
    if a.formula == 0:
        _relu(a, s, x, derivatives)
    elif a.formula == 1:
        _selu(a, s, x, derivatives)
    elif a.formula == 2:
        _tanh(a, s, x, derivatives)
    elif a.formula == 3:
        _sigmoid(a, s, x, derivatives)
    elif a.formula == 4:
        _even_tanh(a, s, x, derivatives)
    elif a.formula == 5:
        _gaussian(a, s, x, derivatives)
    elif a.formula == 6:
        _square(a, s, x, derivatives)
    else:
        _odd_square(a, s, x, derivatives)


@entry_point
def tabulate(a: Activation, s: np.ndarray, values: np.ndarray, derivatives: np.ndarray) -> None:
    """a(s) and a′(s), as training computes them."""
    activate(a, s, values, derivatives)
