"""Forward and backward passes of the nonlinearities and normalisations, without autograd.

Signals are (runs, width, batch). A backward function may overwrite the gradient it is given.
"""

import math
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import torch
from torch import Tensor

from replication.networks.activations import NONLINEARITIES
from replication.networks.mlp import EPSILON

aten = torch.ops.aten
SELU_ALPHA, SELU_SCALE = 1.6732632423543772, 1.0507009873554805


class Kernel(NamedTuple):
    """τ(u) = `factor` · y. `forward` gives y from u; `backward` gives g · dy/du / `steepness`.

    The two constants cost nothing, since the neighbouring matrix products apply them.
    """

    forward: Callable[[Tensor], Tensor]
    backward: Callable[[Tensor, Tensor, Tensor], Tensor]  # of g, u and y
    factor: float = 1.0
    steepness: float = 1.0


KERNELS = {
    "ReLU": Kernel(torch.relu, lambda g, u, y: aten.threshold_backward(g, y, 0)),
    "SELU": Kernel(
        torch.selu, lambda g, u, y: aten.elu_backward(g, SELU_ALPHA, SELU_SCALE, 1, True, y)
    ),
    "tanh": Kernel(torch.tanh, lambda g, u, y: aten.tanh_backward(g, y)),
    "sigmoid": Kernel(torch.sigmoid, lambda g, u, y: aten.sigmoid_backward(g, y)),
    "even tanh": Kernel(
        NONLINEARITIES["even tanh"], lambda g, u, y: aten.tanh_backward(g, y).mul_(u.sign())
    ),
    "Gaussian": Kernel(
        lambda u: (u * u).mul_(-0.5 / math.log(2)).exp2_(),  # exp2 is the faster exponential
        lambda g, u, y: g.mul_(u).mul_(y),
        factor=1 / math.sqrt(2 * math.pi),
        steepness=-1.0,
    ),
    "square": Kernel(lambda u: u * u, lambda g, u, y: g.mul_(u), steepness=2.0),
    "odd square": Kernel(lambda u: u.abs().mul_(u), lambda g, u, y: g.mul_(u.abs()), steepness=2.0),
}

Backward = Callable[[Tensor], Tensor]


def normalise(z: Tensor, axis: int) -> tuple[Tensor, Backward]:
    """n = (z − mean) / σ along `axis`, and the map g ↦ (g − mean g − n · mean(g·n)) / σ.

    It overwrites z. On a CPU these whole-tensor passes beat the library's row-by-row kernel.
    """
    share = 1 / z.shape[axis]
    n = z.sub_(z.sum(axis, keepdim=True), alpha=share)
    squares = (n * n).sum(axis, keepdim=True)
    inverse_sigma = torch.add(_epsilon(z.dtype), squares, alpha=share).rsqrt_()
    n.mul_(inverse_sigma)

    def backward(g: Tensor) -> Tensor:
        along_n = (g * n).sum(axis, keepdim=True)
        g.sub_(g.sum(axis, keepdim=True), alpha=share)
        return g.addcmul_(n, along_n, value=-share).mul_(inverse_sigma)

    return n, backward


@cache
def _epsilon(dtype: torch.dtype) -> Tensor:
    """As a tensor, since wrapping a Python number costs more than the addition."""
    return torch.tensor(EPSILON, dtype=dtype)


def normalise_fused(z: Tensor, axis: int) -> tuple[Tensor, Backward]:
    """`normalise` in one library kernel each way, for GPUs, where launches are the cost."""
    rows = z.transpose(axis, 2).contiguous()
    size = rows.shape[2:]
    n, mean, inverse_sigma = torch.native_layer_norm(rows, size, None, None, EPSILON)

    def backward(g: Tensor) -> Tensor:
        g = g.transpose(axis, 2).contiguous()
        only_input = [True, False, False]
        return aten.native_layer_norm_backward(
            g, rows, size, mean, inverse_sigma, None, None, only_input
        )[0].transpose(axis, 2)

    return n.transpose(axis, 2), backward
