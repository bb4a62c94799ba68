"""Appendix A's network as a plain `torch.nn` module."""

import math
from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from replication.errors import BadInput
from replication.networks.architecture import Architecture
from replication.numerics import random_orthogonal

# Added to a variance before normalising. Signals have a variance near 1, so it only guards 0/0.
EPSILON = 1e-12


class MLP(nn.Module):
    """Layers of linear → normalisation → activation; the last has no activation.

    Maps (n, widths[0]) to (n, widths[-1]), and is built in float64. Normalisation has no
    parameters, and batchnorm always uses the statistics of the batch at hand.
    """

    projection: Tensor

    def __init__(self, architecture: Architecture, widths: list[int], rng: np.random.Generator):
        super().__init__()
        if len(widths) != architecture.depth + 1:
            raise BadInput(f"depth {architecture.depth} needs {architecture.depth + 1} widths")
        self.architecture = architecture
        self.widths = widths
        self.linears = nn.ModuleList(_linear(architecture, *fan, rng) for fan in pairwise(widths))
        # The last skip connection changes width, through a matrix that is never trained.
        self.register_buffer("projection", random_orthogonal(widths[-1], widths[-2], rng))

    def forward(self, x: Tensor) -> Tensor:
        for _, signal in self.operations(x):
            x = signal
        return x

    def widest_batch(self, batch_size: int) -> int:
        """A batch size that gives the outputs of `batch_size`, in fewer passes if it can."""
        return batch_size if self.architecture.normalisation == "batch" else max(batch_size, 2500)

    def operations(self, x: Tensor) -> Iterator[tuple[str, Tensor]]:
        """The name and output of each operation, in order."""
        architecture, skip = self.architecture, None
        for layer, linear in enumerate(self.linears, start=1):
            last = layer == architecture.depth
            junction = architecture.skip_strength > 0 and layer % 2 == 1

            x = before = linear(x)
            if junction and skip is not None:
                skip = F.linear(skip, self.projection) if last else skip
                x = before = x.add(skip, alpha=architecture.skip_strength)
            yield "linear", x

            if architecture.normalisation != "none":
                x = _normalise(x, architecture.normalisation)
                yield "normalisation", x
            if junction:
                skip = before if architecture.skip_start == "linear" else x

            if not last:
                x = architecture.activation(x)
                yield "activation", x


def _linear(
    architecture: Architecture, fan_in: int, fan_out: int, rng: np.random.Generator
) -> nn.Linear:
    """Orthogonal weights, scaled so that widening keeps the size of each component."""
    gain = architecture.weight_scale * max(1, math.sqrt(fan_out / fan_in))
    bias = math.sqrt(architecture.bias_variance) * rng.standard_normal(fan_out)
    linear = nn.Linear(fan_in, fan_out, device="meta")  # leaves the global random state alone
    linear.weight = nn.Parameter(gain * random_orthogonal(fan_out, fan_in, rng))
    linear.bias = nn.Parameter(torch.from_numpy(bias))
    return linear


def _normalise(x: Tensor, kind: str) -> Tensor:
    if kind == "batch":
        return F.batch_norm(x, None, None, training=True, eps=EPSILON)
    return F.layer_norm(x, x.shape[1:], eps=EPSILON)
