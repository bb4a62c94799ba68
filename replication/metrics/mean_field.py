"""Mean-field theory: the NLC and DBC of an infinitely wide `MLP`, from its architecture alone.

In a wide layer a neuron's input is Gaussian, so three numbers describe the whole layer. Each
operation maps them to the next three (Poole et al., arXiv:1606.05340; Philipp, arXiv:2105.12210).
"""

import math
from collections.abc import Iterator
from functools import cache, lru_cache, partial
from typing import NamedTuple

import numpy as np
import torch
from scipy.stats import chi2

from replication.errors import BadInput
from replication.networks.architecture import Architecture
from replication.numerics import Elementwise

REACH = 7.0  # of each integral, in standard deviations
EVEN = np.linspace(-REACH, REACH, 15)
NEARLY_EQUAL = 1e-12  # a variance below this share of the square passes as a perturbation does


class Prediction(NamedTuple):
    """NLC(0, L) and DBC(L) at infinite width."""

    nlc: float
    dbc: float


class Layer(NamedTuple):
    """Three means over the neurons of a wide layer."""

    shared: float  # the square of a neuron's mean over the inputs
    variance: float  # a neuron's variance over the inputs
    perturbation: float  # the square of a neuron's response to small noise in the input, per unit

    @property
    def square(self) -> float:
        return self.shared + self.variance

    def plus(self, other: "Layer") -> "Layer":
        """The sum of two independent signals."""
        return Layer(*(mine + theirs for mine, theirs in zip(self, other, strict=True)))

    def times(self, factor: float) -> "Layer":
        return Layer(*(factor * factor * each for each in self))


def predict_nlc(architecture: Architecture) -> Prediction:
    """Predict the NLC and the DBC of an untrained network, with no weights and no data.

    Parameters
    ----------
    architecture : Architecture
        A fully connected architecture, as `course.Architecture` or `course.sample_architecture`
        gives it.

    Returns
    -------
    Prediction
        `nlc` and `dbc`, in the limit of infinite width, for inputs of mean 0 and variance 1.

    Raises
    ------
    ValueError
        If `architecture` is something else, or if its signal leaves the range of float64.

    Notes
    -----
    The theory takes all inputs to have the same size at each layer. That fails for an activation
    that grows faster than a line, such as the square, unless layer norm restores the sizes.
    The theory also takes the output to be wide. Layer norm on three outputs doubles the NLC.

    References
    ----------
    .. [1] G. Philipp, "The Nonlinearity Coefficient: A Practical Guide to Neural Architecture
       Design", arXiv:2105.12210.

    Examples
    --------
    With batchnorm, each of the ten ReLUs multiplies the NLC by √(π / (π − 1)) = 1.211.

    >>> from replication.course import Activation, Architecture
    >>> nlc, dbc = predict_nlc(Architecture(11, Activation("ReLU"), "batch"))
    >>> round(nlc, 1), round(dbc, 1)
    (6.8, 1.0)
    """
    if not isinstance(architecture, Architecture):
        raise BadInput(
            f"predict_nlc takes an Architecture, not a {type(architecture).__name__}; "
            "nonlinearity_coefficient measures a model"
        )
    *_, output = layers(architecture)
    return Prediction(
        math.sqrt(output.perturbation / output.variance), math.sqrt(output.square / output.variance)
    )


def layers(architecture: Architecture) -> Iterator[Layer]:
    """Each layer just before its activation, and last the output. It follows `MLP.operations`."""
    signal, skip = Layer(shared=0, variance=1, perturbation=1), Layer(0, 0, 0)
    bias = Layer(architecture.bias_variance, 0, 0)
    # Normalised layers repeat one another, but for the perturbation, which is only multiplied.
    activated = cache(partial(activate, tau=architecture.activation))
    for number in range(1, architecture.depth + 1):
        junction = number % 2 == 1
        signal = signal.times(architecture.weight_scale).plus(bias)
        if junction:
            signal = signal.plus(skip.times(architecture.skip_strength))
        before = signal = _in_range(signal, number)

        if architecture.normalisation == "batch":
            signal = signal._replace(shared=0)
        if architecture.normalisation != "none":
            signal = signal.times(signal.square**-0.5)
        if junction and architecture.skip_strength:
            skip = before if architecture.skip_start == "linear" else signal

        yield signal
        if number < architecture.depth:
            shared, variance, gain = activated(signal._replace(perturbation=1))
            signal = Layer(shared, variance, gain * signal.perturbation)


@torch.inference_mode(False)
@np.errstate(all="ignore")  # the next layer refuses a signal that has overflowed
def activate(layer: Layer, tau: Elementwise) -> Layer:
    """The layer after τ.

    One neuron's values for two unrelated inputs are m + δ and m − δ, where m and δ are independent
    Gaussians. Half the mean of (τ(m + δ) − τ(m − δ))² is its variance after τ.
    """
    bends = _bends(tau)
    s, weights = _gaussian_nodes(layer.square, bends)
    output, slope = _with_slope(tau, s)
    gain = float(weights @ slope**2)
    variance = gain * layer.variance
    if not layer.shared:  # as after batchnorm: the two values are independent
        variance = float(weights @ (output - weights @ output) ** 2)
    elif layer.variance > NEARLY_EQUAL * layer.square:
        nodes, shares = _legendre(16)  # for δ > 0 alone, since the square is even in δ
        delta = (REACH * math.sqrt(layer.variance / 2) * nodes)[:, None]
        shares = shares * np.exp(-((REACH * nodes) ** 2) / 2)
        kinks = np.hstack([bends - delta, bends + delta])
        m, within = _gaussian_nodes(layer.shared + layer.variance / 2, kinks)
        ahead, behind = tau(torch.from_numpy(np.stack([m + delta, m - delta]))).numpy(force=True)
        variance = float(shares @ np.vecdot(within, (ahead - behind) ** 2) / shares.sum()) / 2
    shared = max(float(weights @ output**2) - variance, 0)
    return Layer(shared, variance, gain * layer.perturbation)


@cache
def narrow_output_factor(outputs: int, inputs: int) -> float:
    """What a last layer norm over a few `outputs` adds to the NLC, if the DBC is near 1.

    Layer norm divides by the length of a centred Gaussian vector, which is sometimes near 0. The
    squared factor is the mean of (outputs − 2) / χ², with outputs − 1 degrees of freedom. For
    three outputs that mean is infinite, so it is taken over as many quantiles as there are inputs.
    """
    squares = chi2.ppf((np.arange(inputs) + 0.5) / inputs, outputs - 1)
    return math.sqrt(np.mean((outputs - 2) / squares))


def _gaussian_nodes(variance: float, kinks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Points and weights (..., k), with which a sum over the points is a mean over N(0, variance).

    Each piece between two `kinks` (..., j) gets a Gauss-Legendre rule of its own. A deep network
    compounds the error of every layer, and a rule that straddled a kink would have a large one.
    """
    sigma, (nodes, weights) = math.sqrt(variance), _legendre(4)
    even = np.broadcast_to(EVEN, (*kinks.shape[:-1], len(EVEN)))
    ends = np.sort(np.concatenate([even, (kinks / sigma).clip(-REACH, REACH)], -1))[..., None, :]
    widths, shape = np.diff(ends), (*kinks.shape[:-1], -1)
    z = (ends[..., :-1] + widths * nodes[:, None]).reshape(shape)
    weights = (widths * weights[:, None]).reshape(shape) * np.exp(-z * z / 2)
    return sigma * z, weights / weights.sum(-1, keepdims=True)


@lru_cache(maxsize=256)
def _bends(tau: Elementwise) -> np.ndarray:
    """A point in each of 23 cells from −20 to 20: where τ has a kink, if it has one there.

    Each cell is halved again and again, keeping the half in which τ′ changes more.
    """
    ends = 0.3 * np.sinh(np.linspace(-4.9, 4.9, 24))
    low, high = ends[:-1], ends[1:]
    for _ in range(26):
        middle = (low + high) / 2
        left, right = abs(np.diff(_with_slope(tau, np.stack([low, middle, high]))[1], axis=0))
        low, high = np.where(left > right, [low, middle], [middle, high])
    return (low + high) / 2


@torch.enable_grad()
def _with_slope(tau: Elementwise, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    output = tau(s := torch.from_numpy(points).requires_grad_())
    return output.numpy(force=True), torch.autograd.grad(output.sum(), s)[0].numpy()


@cache
def _legendre(count: int) -> tuple[np.ndarray, np.ndarray]:
    """The nodes and weights of Gauss-Legendre quadrature from 0 to 1."""
    nodes, weights = np.polynomial.legendre.leggauss(count)
    return (nodes + 1) / 2, weights / 2


def _in_range(layer: Layer, number: int) -> Layer:
    if not (layer.variance > 0 and math.isfinite(sum(layer))):
        raise BadInput(f"the signal is constant, or too large for float64, at layer {number}")
    return layer
