"""J·u by forward-mode autograd, which carries each signal's derivative beside the signal."""

import warnings
from contextlib import suppress
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad
from torch.autograd.graph import saved_tensors_hooks
from torch.nn import functional as F
from torch.nn.attention import SDPBackend, sdpa_kernel

from replication.metrics.samples import tensors_in
from replication.networks.randomness import GLOBAL_STATE
from replication.probing.model_map import ModelMap
from replication.probing.models import ModelFailed
from replication.probing.operations import OnFunctions, Operation, storage_of

AFFINE = (F.linear, F.conv1d, F.conv2d, F.conv3d)  # each takes an input, a weight and a bias


def forward_pass(
    model_map: ModelMap, signal: Tensor, rows: Tensor, directions: Tensor
) -> tuple[Tensor, Tensor] | None:
    """f_L and J·u; None if an operation lacks forward mode."""
    # A process has one level of forward mode, and the fused attention kernels lack the mode.
    with suppress(ModelFailed), GLOBAL_STATE, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "`torch.jit.script`")  # from forward mode's own set-up
        with forward_ad.dual_level(), sdpa_kernel(SDPBackend.MATH):
            dual = forward_ad.make_dual(signal, directions)
            dual = model_map(dual, rows, lambda *_: OnFunctions(_with_constant_weights))
            output, tangent = forward_ad.unpack_dual(dual)
            return None if tangent is None else (output.detach(), tangent.detach())
    return None


def _with_constant_weights(call: Operation) -> Any:
    """PyTorch gives a constant weight a derivative of zeros, and multiplies by it all the same."""
    if call.func not in (*AFFINE, F.batch_norm) or not _moves_only_by_its_input(call):
        return call.run()
    x, u = forward_ad.unpack_dual(call.args[0])
    if call.func in AFFINE:
        weight, options = call.args[1], call.args[3:]
        others = {name: each for name, each in call.kwargs.items() if name != "bias"}
        output = call.func(x, *call.args[1:], **call.kwargs)
        return forward_ad.make_dual(output, call.func(u, weight, None, *options, **others))
    # Batchnorm's Jacobian is symmetric, and Jᵀu has a fused kernel. Hooks keep a checkpoint out.
    with torch.enable_grad(), saved_tensors_hooks(Tensor.detach, Tensor.detach):
        output = call.func(x := x.detach().requires_grad_(), *call.args[1:], **call.kwargs)
        return forward_ad.make_dual(output.detach(), torch.autograd.grad(output, x, u)[0])


def _moves_only_by_its_input(call: Operation) -> bool:
    """And whether it is a plain call, which no `torch.func` or backward pass is following."""
    tensors = list(tensors_in(call.data))
    if len(call.args) < 2 or torch._C._are_functorch_transforms_active():
        return False
    if any(each.requires_grad or not storage_of(each) for each in tensors):
        return False
    moves = [forward_ad.unpack_dual(each).tangent is not None for each in tensors]
    return moves[0] and not any(moves[1:])
