"""Normalising signals (runs, width, batch) along an axis: 2 for batchnorm, and 1 for layer norm.

Each function gives n = (z − mean z) / σ, and the map g ↦ (g − mean g − n · mean(g·n)) / σ.
"""

from collections.abc import Callable

import torch
from torch import Tensor

Backward = Callable[[Tensor], Tensor]


def in_one_kernel(z: Tensor, axis: int, epsilon: float) -> tuple[Tensor, Backward]:
    """By the library's layer norm, which copies z unless `axis` is the last in memory."""
    rows = z.transpose(axis, 2)
    size = rows.shape[2:]
    n, mean, inverse_sigma = torch.native_layer_norm(rows, size, None, None, epsilon)

    def backward(g: Tensor) -> Tensor:
        saved, only_input = (rows, size, mean, inverse_sigma, None, None), [True, False, False]
        g = torch.ops.aten.native_layer_norm_backward(g.transpose(axis, 2), *saved, only_input)[0]
        return g.transpose(axis, 2)

    return n.transpose(axis, 2), backward


def in_passes(z: Tensor, axis: int, epsilon: float) -> tuple[Tensor, Backward]:
    """On a CPU, whole-tensor passes beat the library's kernel on a layer's few neurons."""
    share = 1 / z.shape[axis]
    n = z.sub(z.sum(axis, keepdim=True), alpha=share)
    inverse_sigma = (n * n).sum(axis, keepdim=True).mul_(share).add_(epsilon).rsqrt_()
    n.mul_(inverse_sigma)

    def backward(g: Tensor) -> Tensor:
        along_n = (g * n).sum(axis, keepdim=True)
        g.sub_(g.sum(axis, keepdim=True), alpha=share)
        return g.addcmul_(n, along_n, value=-share).mul_(inverse_sigma)

    return n, backward
