"""Appendix A's distribution over architectures."""

import math
from dataclasses import replace
from typing import TypeVar

import numpy as np

from replication.networks.activations import Activation
from replication.networks.architecture import Architecture

T = TypeVar("T")

NONLINEARITY_ODDS = {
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


def sample_architecture(rng: np.random.Generator) -> Architecture:
    """One architecture, post-processing included."""
    return _post_process(_draw(rng), rng)


def _draw(rng: np.random.Generator) -> Architecture:
    bias_variance = 0.0 if rng.random() < UNBIASED else BIAS_VARIANCE
    return Architecture(
        depth=2 * int(rng.integers(1, 25)) + 1,
        activation=Activation(
            name=_choose(rng, NONLINEARITY_ODDS),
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

    unstable = activation.name in ("square", "odd square") or architecture.skip_strength > 0
    if unstable and normalisation == "none":
        normalisation = _choose(rng, {"batch": 1, "layer": 1})

    if architecture.bias_variance and normalisation == "batch":  # which would erase the bias
        normalisation = "layer"

    centred_by_nature = activation.name in ("SELU", "tanh", "odd square")
    if centred_by_nature and not activation.debiased and not activation.shift:
        activation = replace(activation, shift=_choose(rng, {0.2: 1, -0.2: 1}))

    return replace(architecture, activation=activation, normalisation=normalisation)


def _choose(rng: np.random.Generator, odds: dict[T, int]) -> T:
    tickets = [option for option, count in odds.items() for _ in range(count)]
    return tickets[rng.integers(len(tickets))]
