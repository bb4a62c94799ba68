"""The forward and backward pass of `networks.mlp.MLP`, for one batch and one set of weights.

A signal is (width, columns), with an example in each column, so inner loops run along the batch.
The batch is padded to whole vectors with copies of an example, which get no gradient. A layer's
biases are the last column of its matrix, and meet a row of ones below its input.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import njit

from replication.training.compiled.activations import Activation, activate
from replication.training.compiled.blas import AS_IS, TRANSPOSED, product
from replication.training.compiled.jit import kernel, use_widest_vectors
from replication.training.compiled.normalisation import (
    batchnorm,
    batchnorm_backward,
    layer_norm,
    layer_norm_backward,
)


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
    """Made once. A narrow layer uses the first rows of each signal."""

    batch: np.ndarray  # (columns, features + 1): the examples as rows, each ending in 1
    used: np.ndarray  # (columns,): 1 for an example, 0 for padding
    s: np.ndarray  # (depth, widest, columns): each layer's signal before its activation
    inverse_sigma: np.ndarray  # (depth, widest or columns)
    x: np.ndarray  # (widest + 1, columns): the input of the layer at hand
    skip: np.ndarray  # (widest, columns): what the skip connection carries, in either direction
    g: np.ndarray  # (2, widest, columns): the gradients of even and of odd layers
    sums: np.ndarray  # (2, columns)


@kernel
def forward(net: Network, weights: np.ndarray, room: Buffers) -> None:
    """From `room.batch` to the outputs in `room.s[-1]`."""
    last = len(room.s) - 1
    for layer in range(last + 1):
        matrix, z = _matrix(net, weights, layer), room.s[layer, : net.widths[layer + 1]]
        if layer == 0:
            product(1.0, matrix, AS_IS, room.batch, TRANSPOSED, 0.0, z)
        else:
            _make_input(net, room, layer, z, np.bool_(False))
            product(1.0, matrix, AS_IS, room.x, AS_IS, 0.0, z)

        junction = net.skip_strength > 0 and layer % 2 == 0
        if junction and layer == last:
            product(net.skip_strength, net.projection, AS_IS, room.skip, AS_IS, 1.0, z)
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
    net: Network, weights: np.ndarray, room: Buffers, alpha: float, beta: float, out: np.ndarray
) -> None:
    """out ← α·∂loss/∂weights + β·out, given the outputs' gradient in `room.g`.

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
            product(1.0, net.projection, TRANSPOSED, g, AS_IS, 0.0, room.skip[: net.widths[layer]])
        elif junction:
            _copy(g, room.skip)

        if layer == 0:
            product(alpha, g, AS_IS, room.batch, AS_IS, beta, _matrix(net, out, layer))
        else:
            earlier = room.g[(layer - 1) % 2, : net.widths[layer]]
            product(1.0, _matrix(net, weights, layer), TRANSPOSED, g, AS_IS, 0.0, earlier)
            # Computing x again is quicker than keeping it, which would overflow the cache.
            _make_input(net, room, layer, earlier, np.bool_(True))
            product(alpha, g, AS_IS, room.x, TRANSPOSED, beta, _matrix(net, out, layer))


@kernel
def _make_input(net: Network, room: Buffers, layer: int, g: np.ndarray, back: bool) -> None:
    """Put the input of `layer` in `room.x`. On the way `back`, also take g through it."""
    width = net.widths[layer]
    activate(net.activation, room.s[layer - 1, :width], room.x, g, back)
    for j in range(room.x.shape[1]):
        room.x[width, j] = 1


@njit(inline="always")  # a kernel of its own could not return an array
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
