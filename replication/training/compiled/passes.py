"""The forward and backward pass of `networks.mlp.MLP`, for one batch and one set of weights.

A signal is (width, columns), with an example in each column, so inner loops run along the batch.
The batch is padded to whole vectors with copies of an example, which get no gradient. A layer's
biases are the last column of its matrix, and meet a row of ones below its input.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import njit

from replication.training.compiled.activations import Activation, activate
from replication.training.compiled.jit import kernel, use_widest_vectors
from replication.training.compiled.normalisation import (
    batchnorm,
    batchnorm_backward,
    layer_norm,
    layer_norm_backward,
)
from replication.training.compiled.products import add_outer_products, multiply, multiply_transposed


class Network(NamedTuple):
    """All of an MLP but its weights. Layer l's matrix begins at `starts[l]` in their vector."""

    widths: np.ndarray
    starts: np.ndarray
    activation: Activation
    has_batchnorm: bool
    has_layer_norm: bool
    epsilon: Any
    skip_strength: Any
    skips_normalisation: bool
    projection: np.ndarray


class Buffers(NamedTuple):
    """Made once. A narrow layer uses the first rows of each signal.

    A wide network's layers share one x, which the backward pass computes again. That is quicker
    than fetching it from memory.
    """

    batch: np.ndarray  # (features + 1, columns): the first layer's input
    rows: np.ndarray  # (columns,): where in the data each column came from
    used: np.ndarray  # (columns,): 1 for an example, 0 for padding
    s: np.ndarray  # (depth, widest, columns): each layer's signal before its activation
    inverse_sigma: np.ndarray  # (depth, widest or columns)
    x: np.ndarray  # (depth or 1, widest + 1, columns): each layer's signal after its activation
    derivatives: np.ndarray  # (depth or 1, widest, columns): of the activation, at s
    skip: np.ndarray  # (widest, columns): what the skip connection carries, in either direction
    g: np.ndarray  # (2, widest, columns): the gradients of even and of odd layers
    sums: np.ndarray  # (2, columns)
    panel: np.ndarray  # for `multiply`


@kernel
def forward(net: Network, weights: np.ndarray, room: Buffers) -> None:
    """From `room.batch` to the outputs in `room.s[-1]`."""
    for layer in range(len(room.s)):
        x = _activate(net, room, layer - 1) if layer else room.batch
        forward_layer(net, weights, room, layer, x)


@kernel
def forward_layer(
    net: Network, weights: np.ndarray, room: Buffers, layer: int, x: np.ndarray
) -> None:
    """From a layer's input `x` to its signal before the activation."""
    z, last = room.s[layer, : net.widths[layer + 1]], len(room.s) - 1
    multiply(_matrix(net, weights, layer), x, z, room.panel)

    junction = net.skip_strength > 0 and layer % 2 == 0
    if junction and layer == last:
        projected = room.g[0, : len(z)]
        multiply(net.projection, room.skip, projected, room.panel)
        _add(net.skip_strength, projected, z)
    elif junction and layer > 0:
        _add(net.skip_strength, room.skip, z)
    if junction and net.skips_normalisation:
        _copy(z, room.skip)
    if net.has_batchnorm:
        batchnorm(z, room.used, net.epsilon, room.inverse_sigma[layer])
    elif net.has_layer_norm:
        layer_norm(z, room.sums, net.epsilon, room.inverse_sigma[layer])
    if junction and not net.skips_normalisation:
        _copy(z, room.skip)


@kernel
def backward(
    net: Network, weights: np.ndarray, room: Buffers, alpha: float, out: np.ndarray
) -> None:
    """out ← out + α·∂loss/∂weights, given the outputs' gradient in `room.g`.

    `out` may be `weights`, since a layer's matrix is written only after its last use.
    """
    last = len(room.s) - 1
    for layer in range(last, -1, -1):
        g, s = room.g[layer % 2, : net.widths[layer + 1]], room.s[layer]

        junction = net.skip_strength > 0 and layer % 2 == 0
        if junction and layer < last and not net.skips_normalisation:
            _add(net.skip_strength, room.skip, g)
        if net.has_batchnorm:
            batchnorm_backward(g, s, room.used, room.inverse_sigma[layer])
        elif net.has_layer_norm:
            layer_norm_backward(g, s, room.sums, room.inverse_sigma[layer])
        if junction and layer < last and net.skips_normalisation:
            _add(net.skip_strength, room.skip, g)
        if junction and layer == last:
            multiply_transposed(net.projection, g, room.skip[: net.widths[layer]], room.panel)
        elif junction:
            _copy(g, room.skip)

        x = room.batch
        if layer > 0:
            earlier = room.g[(layer - 1) % 2, : net.widths[layer]]
            multiply_transposed(_matrix(net, weights, layer), g, earlier, room.panel)
            x = room.x[layer - 1] if len(room.x) > 1 else _activate(net, room, layer - 1)
            _scale(room.derivatives[(layer - 1) % len(room.x)], earlier)
        add_outer_products(alpha, g, x, _matrix(net, out, layer))


@njit(inline="always")  # a kernel of its own could not return an array
def _activate(net: Network, room: Buffers, layer: int) -> np.ndarray:
    """The next layer's input, with its row of ones."""
    width, place = net.widths[layer + 1], layer % len(room.x)
    x = room.x[place]
    activate(net.activation, room.s[layer, :width], x, room.derivatives[place])
    for j in range(x.shape[1]):
        x[width, j] = 1
    return x


@njit(inline="always")
def _matrix(net: Network, weights: np.ndarray, layer: int) -> np.ndarray:
    start, rows, columns = net.starts[layer], net.widths[layer + 1], net.widths[layer] + 1
    return weights[start : start + rows * columns].reshape(rows, columns)


@kernel
def _add(factor: Any, source: np.ndarray, target: np.ndarray) -> None:
    use_widest_vectors()
    for i in range(target.size):
        target.flat[i] += factor * source.flat[i]


@kernel
def _copy(source: np.ndarray, target: np.ndarray) -> None:
    use_widest_vectors()
    for i in range(source.size):
        target.flat[i] = source.flat[i]


@kernel
def _scale(factors: np.ndarray, target: np.ndarray) -> None:
    use_widest_vectors()
    for i in range(target.size):
        target.flat[i] *= factors.flat[i]
