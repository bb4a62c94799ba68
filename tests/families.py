"""A reader's family, for several test files."""

import math

from torch import nn


def deep_or_shallow(rng, input_shape, classes):
    layers = [nn.Flatten(), nn.Linear(math.prod(input_shape), 8)]
    for _ in range(rng.integers(1, 4)):
        layers += [nn.BatchNorm1d(8), nn.ReLU(), nn.Dropout(0.1), nn.Linear(8, 8)]
    return nn.Sequential(*layers, nn.Linear(8, classes))
