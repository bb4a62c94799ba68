"""A family of small convnets. Copy this file to start a family of your own.

`rng` draws the architecture. PyTorch's own generator draws the weights, so that the setting
`repeats` can draw them again.
"""

import math

import numpy as np
import torch
from torch import Tensor, nn

WIDTH, PATCH = 16, 4
DEPTHS = (2, 4, 6, 8, 12, 20)
ACTIVATIONS = (nn.ReLU, nn.GELU, nn.SiLU, nn.LeakyReLU, nn.Tanh)


class Block(nn.Module):
    """x ↦ skip · x + layers(x)."""

    def __init__(self, layers: list[nn.Module], skip: float):
        super().__init__()
        self.layers, self.skip = nn.Sequential(*layers), skip

    def forward(self, x: Tensor) -> Tensor:
        x = x.contiguous(memory_format=torch.channels_last)  # which is faster
        return self.layers(x).add(x, alpha=self.skip) if self.skip else self.layers(x)


def convnet(rng: np.random.Generator, input_shape: tuple[int, ...], classes: int) -> nn.Module:
    """Patches of 4 × 4 pixels, blocks of one 3 × 3 convolution each, and a mean over positions."""
    if len(input_shape) != 3:
        raise ValueError("a convnet needs images")
    depth = int(rng.choice(DEPTHS))
    activation = ACTIVATIONS[rng.integers(len(ACTIVATIONS))]
    normalisation = str(rng.choice(["batch", "batch", "layer", "none"]))
    place = str(rng.choice(["before", "after"]))  # the activation
    skip = float(rng.choice([0, 0, 1, rng.random()]))
    gain = 2 ** rng.uniform(0, 2)  # He's initialisation has √2

    def convolution(channels: int, size: int, stride: int, padding: int) -> nn.Module:
        layer = nn.Conv2d(channels, WIDTH, size, stride, padding, bias=False)
        bound = gain * math.sqrt(3 / (channels * size**2))
        nn.init.uniform_(layer.weight, -bound, bound)
        return layer

    def block() -> Block:
        norms = {"batch": nn.BatchNorm2d(WIDTH), "layer": nn.GroupNorm(1, WIDTH)}
        after = [norms.get(normalisation, nn.Identity()), activation()]
        layers = [convolution(WIDTH, 3, 1, 1), *(after if place == "before" else after[::-1])]
        return Block(layers, skip)

    network = nn.Sequential(
        convolution(input_shape[0], PATCH, PATCH, 0),
        *(block() for _ in range(depth)),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(WIDTH, classes, bias=False),
    )
    vars(network)["traits"] = {  # optional: columns for the table of results
        "depth": depth,
        "activation": activation.__name__,
        "normalisation": normalisation,
        "place": place,
        "skip_strength": skip,
        "gain": gain,
    }
    return network
