"""The zero-cost predictors that an architecture search would use in place of the NLC.

grad-norm, SNIP and SynFlow are as in Abdelfattah et al. (ICLR 2021), Jacobian covariance is from
Mellor et al. (ICML 2021), and ZiCo from Li et al. (ICLR 2023). For each, higher is meant to be
better. W is a layer's weights, and L the output-scaled cross-entropy that training minimises.
"""

import copy
import math
from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from replication.networks.mlp import MLP
from replication.numerics import quadratic_mean

JITTER = 1e-5
ZICO_BATCHES = 4
NORMALISATIONS = (nn.modules.batchnorm._NormBase, nn.GroupNorm, nn.LayerNorm, nn.RMSNorm)


def grad_norm(network: nn.Module, inputs: Tensor, labels: Tensor) -> float:
    """Σ ‖∂L/∂W‖ over layers."""
    return float(sum(each.norm() for each in _loss_gradients(network, inputs, labels)))


def snip(network: nn.Module, inputs: Tensor, labels: Tensor) -> float:
    """Σ |W · ∂L/∂W| over all weights."""
    return _saliency(network, _loss_gradients(network, inputs, labels))


def synflow(network: nn.Module, shape: Sequence[int] = ()) -> float:
    """Σ |W · ∂R/∂W|, where R sums the outputs for an input of ones, with every parameter made
    absolute and no normalisation. An MLP knows that input's `shape`."""
    bare = copy.deepcopy(network).double().eval()
    bare.load_state_dict({name: value.abs() for name, value in network.state_dict().items()})
    if isinstance(bare, MLP):
        bare.architecture, shape = replace(bare.architecture, normalisation="none"), bare.widths[:1]
    for name, module in list(bare.named_modules()):
        if isinstance(module, NORMALISATIONS):
            bare.set_submodule(name, nn.Identity())
    total = bare(_weights(bare)[0].new_ones(1, *shape)).sum()
    return _saliency(bare, torch.autograd.grad(total, _weights(bare), materialize_grads=True))


def jacobian_covariance(network: nn.Module, inputs: Tensor) -> float:
    """−Σ [log(σ + k) + 1/(σ + k)] over the eigenvalues σ of the input gradients' correlations.

    Two choices keep it from being degenerate here. An MLP's gradient is of the last linear
    operation's sum, since a normalised output sums to 0. And it compares half as many inputs as
    they have components, since more would make the matrix singular.
    """
    x = inputs.clone().requires_grad_()
    if isinstance(network, MLP):
        *_, output = (signal for name, signal in network.operations(x) if name == "linear")
    else:
        output = network(x.clone())
    (gradients,) = torch.autograd.grad(output.sum(), x)
    correlations = gradients.flatten(1)[: max(2, x[0].numel() // 2)].double().corrcoef()
    if not correlations.isfinite().all():
        return math.nan
    shifted = torch.linalg.eigvalsh(correlations) + JITTER
    return float(-(shifted.log() + 1 / shifted).sum())


def zico(network: nn.Module, inputs: Tensor, labels: Tensor) -> float:
    """Σ over layers of log Σ over weights of mean |∂L/∂W| ÷ its standard deviation, across batches.

    A weight whose gradient never varies is left out, and so is a layer that has no other.
    """
    batches = zip(inputs.tensor_split(ZICO_BATCHES), labels.tensor_split(ZICO_BATCHES), strict=True)
    score = 0.0
    for layer in zip(*(_loss_gradients(network, *batch) for batch in batches), strict=True):
        gradients = torch.stack(layer)
        spread = gradients.std(0, correction=0)
        if (varies := spread != 0).any():
            score += float((gradients.abs().mean(0) / spread)[varies].sum().log())
    return score


def _weights(network: nn.Module) -> list[Tensor]:
    return [each for each in network.parameters() if each.ndim > 1 and each.requires_grad]


def _loss_gradients(network: nn.Module, inputs: Tensor, labels: Tensor) -> tuple[Tensor, ...]:
    output = network(inputs.clone())
    loss = F.cross_entropy(output / quadratic_mean(output.detach()), labels)
    return torch.autograd.grad(loss, _weights(network), materialize_grads=True)


@torch.no_grad()
def _saliency(network: nn.Module, gradients: tuple[Tensor, ...]) -> float:
    pairs = zip(_weights(network), gradients, strict=True)
    return float(sum((weights * gradient).abs().sum() for weights, gradient in pairs))
