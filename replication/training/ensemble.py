"""Many copies of one MLP as a single batched model, with a hand-written backward pass.

Signals are (runs, width, batch), so every operation serves all runs at once, its inner loop runs
along the batch, and no run's numbers ever reach another's.
"""

from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

import torch
from torch import Tensor

from replication.networks.mlp import MLP
from replication.training.kernels import KERNELS, Backward, normalise, normalise_fused

Layer = tuple[Tensor, Tensor]  # weights (runs, out, in) and biases (runs, out, 1)


def stack_parameters(network: MLP, runs: int) -> list[Tensor]:
    """Weights and biases in turn, each (layers of one shape, runs, ...).

    Saving, rewinding or an Adam step then takes a few operations at any depth.
    """
    stacks = []
    for _, group in groupby(network.linears, lambda linear: linear.weight.shape):
        weights, biases = zip(*(linear.parameters() for linear in group), strict=True)
        stacks += [torch.stack(weights), torch.stack(biases).unsqueeze(2)]
    return [stack.detach().unsqueeze(1).repeat(1, runs, 1, 1) for stack in stacks]


def layers_of(stacks: list[Tensor]) -> list[Layer]:
    """Each layer's views into `stacks`."""
    groups = zip(stacks[::2], stacks[1::2], strict=True)
    return [layer for weights, biases in groups for layer in zip(weights, biases, strict=True)]


class LayerGradient(NamedTuple):
    """The weights' gradient is `gain` · `delta` `inputs`ᵀ, and the biases' is `delta` summed."""

    layer: int
    delta: Tensor
    inputs: Tensor
    gain: float


class _Saved(NamedTuple):
    """What the backward pass needs of a layer. u and y belong to the activation that feeds it."""

    inputs: Tensor
    u: Tensor
    y: Tensor
    normalisation_backward: Backward


class Ensemble:
    """The function of `network`, for each run's parameters in `stacks`.

    The activation c·τ(d·s + t) + b + m·s is computed as gain · (y + offset + slope·s), and the
    next matrix product applies the gain for free.
    """

    def __init__(self, network: MLP, stacks: list[Tensor]):
        self.architecture = architecture = network.architecture
        self.layers = layers_of(stacks)
        self.projection = network.projection.expand(stacks[0].shape[1], -1, -1)
        self.normalise = normalise if stacks[0].is_cpu else normalise_fused
        self.axis = {"none": None, "layer": 1, "batch": 2}[architecture.normalisation]
        self.skips_normalisation = architecture.skip_start == "linear"
        # Batchnorm removes every bias, the activation's included, so none acts or has a gradient.
        self.uses_biases = architecture.normalisation != "batch"

        activation = architecture.activation
        scale, offset, slope = activation.coefficients
        self.kernel = KERNELS[activation.name]
        self.gain = scale * self.kernel.factor
        self.offset = offset / self.gain if self.uses_biases else 0.0
        self.slope = slope / self.gain
        self.shift = stacks[0].new_full((), activation.shift)
        self.one = stacks[0].new_ones(())  # wrapping a Python number costs as much as a small pass
        self.steepness = self.kernel.steepness * activation.dilation
        self.tape: list[_Saved] = []

    def forward(self, batch: Tensor, training: bool = True) -> Tensor:
        """Outputs (runs, classes, n) for one `batch` (n, features) that all runs share."""
        strength, last = self.architecture.skip_strength, len(self.layers) - 1
        x = u = y = skip = batch.T.expand(len(self.projection), -1, -1)
        for layer, (weights, biases) in enumerate(self.layers):
            gain = self.gain if layer else 1.0
            z = torch.baddbmm(biases, weights, x, beta=int(self.uses_biases), alpha=gain)
            if self._is_junction(layer) and layer > 0:
                z.add_(self.projection @ skip if layer == last else skip, alpha=strength)
            if self._is_junction(layer) and self.skips_normalisation:
                skip = z.clone()
            s, backward = self.normalise(z, self.axis) if self.axis else (z, _unchanged)
            if self._is_junction(layer) and not self.skips_normalisation:
                skip = s
            if training:
                self.tape.append(_Saved(x, u, y, backward))
            if layer < last:
                u, y, x = self._activate(s)
        return s

    def backward(self, gradient: Tensor) -> Iterator[LayerGradient]:
        """Each layer's gradient, from the last, given that of the latest `forward`'s outputs.

        A layer's weights are no longer needed when it is yielded, so they may be updated in place.
        """
        strength, last = self.architecture.skip_strength, len(self.layers) - 1
        skip = None
        for layer in range(last, -1, -1):
            saved = self.tape.pop()  # freed as we go, while its memory is still in the cache
            arriving = skip if self._is_junction(layer) else None
            if arriving is not None and not self.skips_normalisation:
                gradient.add_(arriving, alpha=strength)
            delta = saved.normalisation_backward(gradient)
            if arriving is not None and self.skips_normalisation:
                delta.add_(arriving, alpha=strength)
            if self._is_junction(layer):
                skip = self.projection.mT @ delta if layer == last else delta
            if layer > 0:
                gradient = self._through_activation(self.layers[layer][0], delta, saved)
            yield LayerGradient(layer, delta, saved.inputs, self.gain if layer else 1.0)

    def _is_junction(self, layer: int) -> bool:
        return self.architecture.skip_strength > 0 and layer % 2 == 0

    def _activate(self, s: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        activation, u = self.architecture.activation, s
        if activation.dilation != 1 or activation.shift:
            u = torch.add(self.shift, s, alpha=activation.dilation)
        x = y = self.kernel.forward(u)
        if self.offset:
            x = torch.add(x, self.one, alpha=self.offset)
        if self.slope:
            x = x.add(s, alpha=self.slope)
        return u, y, x

    def _through_activation(self, weights: Tensor, delta: Tensor, saved: _Saved) -> Tensor:
        g = torch.baddbmm(self.shift, weights.mT, delta, beta=0, alpha=self.gain * self.steepness)
        if not self.slope:
            return self.kernel.backward(g, saved.u, saved.y)
        curved = self.kernel.backward(g.clone(), saved.u, saved.y)
        return curved.add_(g, alpha=self.slope / self.steepness)


def _unchanged(gradient: Tensor) -> Tensor:
    return gradient
