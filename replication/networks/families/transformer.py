"""A family of small vision transformers. Copy this file to start a family of your own.

`rng` draws the architecture. PyTorch's own generator draws the weights, so that the setting
`repeats` can draw them again.
"""

import math
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

WIDTH, HEADS = 24, 2
GRID = 4  # patches along each side of an image
DEPTHS = (1, 2, 3, 4, 6, 10)
ACTIVATIONS = (nn.ReLU, nn.GELU, nn.SiLU, nn.LeakyReLU, nn.Tanh)


class Attention(nn.Module):
    """softmax(sharpness · q kᵀ / √d) v. The usual attention has a sharpness of 1."""

    def __init__(self, linear: Callable[[int, int], nn.Module], sharpness: float):
        super().__init__()
        self.qkv, self.out = linear(WIDTH, 3 * WIDTH), linear(WIDTH, WIDTH)
        self.scale = sharpness / math.sqrt(WIDTH / HEADS)

    def forward(self, x: Tensor) -> Tensor:
        q, k, v = self.qkv(x).unflatten(2, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        mixed = (self.scale * q @ k.mT).softmax(-1) @ v
        return self.out(mixed.transpose(1, 2).flatten(2))


class Residual(nn.Module):
    """x ↦ skip · x + branch(x), with layer norm before the branch, after the sum, or nowhere."""

    def __init__(self, branch: nn.Module, skip: float, place: str):
        super().__init__()
        self.branch, self.skip = branch, skip
        self.before = nn.LayerNorm(WIDTH) if place == "before" else nn.Identity()
        self.after = nn.LayerNorm(WIDTH) if place == "after" else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        return self.after(self.branch(self.before(x)).add(x, alpha=self.skip))


class Transformer(nn.Module):
    def __init__(self, embedding: nn.Module, blocks: list[nn.Module], head: nn.Module):
        super().__init__()
        self.embedding, self.blocks, self.head = embedding, nn.Sequential(*blocks), head
        self.positions = nn.Parameter(torch.rand(GRID**2, WIDTH) - 0.5)

    def forward(self, images: Tensor) -> Tensor:
        grid = images.unflatten(3, (GRID, -1)).unflatten(2, (GRID, -1))
        patches = grid.permute(0, 2, 4, 1, 3, 5).flatten(3).flatten(1, 2)
        return self.head(self.blocks(self.embedding(patches) + self.positions).mean(1))


def transformer(rng: np.random.Generator, input_shape: tuple[int, ...], classes: int) -> nn.Module:
    """16 patches, blocks of attention and a two-layer MLP, and a mean over the patches."""
    if len(input_shape) != 3 or input_shape[1] % GRID or input_shape[2] % GRID:
        raise ValueError(f"a vision transformer needs images whose sides divide by {GRID}")
    depth = int(rng.choice(DEPTHS))
    activation = ACTIVATIONS[rng.integers(len(ACTIVATIONS))]
    place = str(rng.choice(["before", "before", "after", "after", "nowhere"]))
    skip = float(rng.choice([0, 1, 1, rng.random()]))
    gain = 2 ** rng.uniform(-1, 1)  # PyTorch's default is 0.58
    sharpness = 2 ** rng.uniform(-2, 3)

    def linear(inputs: int, outputs: int) -> nn.Module:
        layer, bound = nn.Linear(inputs, outputs, bias=False), gain * math.sqrt(3 / inputs)
        nn.init.uniform_(layer.weight, -bound, bound)
        return layer

    blocks: list[nn.Module] = []
    for _ in range(depth):
        mlp = nn.Sequential(linear(WIDTH, 2 * WIDTH), activation(), linear(2 * WIDTH, WIDTH))
        blocks += [Residual(each, skip, place) for each in (Attention(linear, sharpness), mlp)]
    patch = math.prod(input_shape) // GRID**2
    network = Transformer(linear(patch, WIDTH), blocks, linear(WIDTH, classes))
    vars(network)["traits"] = {  # optional: columns for the table of results
        "depth": depth,
        "activation": activation.__name__,
        "normalisation": "none" if place == "nowhere" else "layer",
        "place": place,
        "skip_strength": skip,
        "gain": gain,
        "sharpness": sharpness,
    }
    return network
