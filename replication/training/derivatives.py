"""Autograd's derivative of an activation, for engines that write the rest of the backward pass."""

from collections.abc import Callable

import torch
from torch import Tensor

from replication.numerics import Elementwise


def value_and_pullback(
    function: Elementwise, s: Tensor
) -> tuple[Tensor, Callable[[Tensor], Tensor]]:
    """function(s), and the map g ↦ g · function′(s), which can be used once."""
    with torch.enable_grad():
        s = s.detach().requires_grad_()
        y = function(s)

    def pullback(g: Tensor) -> Tensor:
        if not y.requires_grad:  # a step function
            return torch.zeros_like(s)
        # On this thread, since it may be capturing a CUDA graph.
        with torch.autograd.set_multithreading_enabled(False):
            return torch.autograd.grad(y, s, g)[0]

    return y.detach(), pullback


def value_and_derivative(function: Elementwise, s: Tensor) -> tuple[Tensor, Tensor]:
    y, pullback = value_and_pullback(function, s)
    return y, pullback(y.new_ones(()).expand_as(y))
