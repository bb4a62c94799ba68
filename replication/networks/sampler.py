"""Appendix A's distribution over architectures."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Any, TypeVar

import numpy as np
import torch

from replication.networks.activations import Activation, Tau, function_of, nonlinearity
from replication.networks.architecture import Architecture
from replication.numerics import Elementwise, gaussian_mean

T = TypeVar("T")

NONLINEARITY_ODDS: dict[Tau, int] = {
    "ReLU": 2,
    "SELU": 2,
    "Gaussian": 2,
    "tanh": 1,
    "even tanh": 1,
    "sigmoid": 1,
    "square": 1,
    "odd square": 1,
}
UNBIASED = 1 / math.sqrt(2)  # drawn twice, so half of all architectures have neither bias
BIAS_VARIANCE = 0.05
MAX_DEPTH = 49


def sample_architecture(
    rng: np.random.Generator, max_depth: int = MAX_DEPTH, activations: Sequence[Any] | None = None
) -> Architecture:
    """One architecture of odd depth, post-processing included.

    `activations`, all equally likely, take the place of the paper's eight.
    """
    odds = dict.fromkeys(map(nonlinearity, activations), 1) if activations else NONLINEARITY_ODDS
    return _post_process(_draw(rng, max_depth, odds), rng)


def _draw(rng: np.random.Generator, max_depth: int, odds: dict[Tau, int]) -> Architecture:
    bias_variance = 0.0 if rng.random() < UNBIASED else BIAS_VARIANCE
    return Architecture(
        depth=2 * int(rng.integers(1, (max_depth + 1) // 2)) + 1,
        activation=Activation(
            name=_choose(rng, odds),
            dilation=_choose(rng, {1.0: 2, 1.2: 1, 0.8: 1}),
            shift=_choose(rng, {0.0: 2, 0.2: 1, -0.2: 1}),
            debiased=rng.random() < UNBIASED,
        ),
        normalisation=_choose(rng, {"none": 2, "batch": 1, "layer": 1}),
        weight_scale=_choose(rng, {1.0: 8, 0.9: 1, 1.1: 1}) * math.sqrt(1 - bias_variance),
        bias_variance=bias_variance,
        skip_strength=_choose(rng, {0.0: 2, 1.0: 1, rng.random(): 1}),
        skip_start=_choose(rng, {"linear": 1, "normalisation": 1}),
    )


def _post_process(architecture: Architecture, rng: np.random.Generator) -> Architecture:
    activation, normalisation = architecture.activation, architecture.normalisation

    unstable = outgrows_a_line(function_of(activation.tau)) or architecture.skip_strength > 0
    if unstable and normalisation == "none":
        normalisation = _choose(rng, {"batch": 1, "layer": 1})

    if architecture.bias_variance and normalisation == "batch":  # which would erase the bias
        normalisation = "layer"

    if (
        _is_centred(function_of(activation.tau))
        and not activation.debiased
        and not activation.shift
    ):
        activation = replace(activation, shift=_choose(rng, {0.2: 1, -0.2: 1}))

    return replace(architecture, activation=activation, normalisation=normalisation)


@cache
def outgrows_a_line(tau: Elementwise) -> bool:
    """As the paper's two squares do, which overflow without normalisation."""
    near, far = (tau(torch.linspace(-end, end, 101)).abs().max() for end in (16, 64))
    return not far < 8 * near


@cache
def _is_centred(tau: Elementwise) -> bool:
    """Of mean 0 on N(0, 1), as the paper's SELU, tanh and odd square are."""
    return abs(gaussian_mean(tau)) < 1e-6


def _choose(rng: np.random.Generator, odds: dict[T, int]) -> T:
    tickets = [option for option, count in odds.items() for _ in range(count)]
    return tickets[rng.integers(len(tickets))]
