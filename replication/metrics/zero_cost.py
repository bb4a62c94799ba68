"""The zero-cost predictors that an architecture search would use in place of the NLC.

grad-norm, SNIP and SynFlow are as in Abdelfattah et al. (ICLR 2021), Jacobian covariance is from
Mellor et al. (ICML 2021), and ZiCo from Li et al. (ICLR 2023). For each, higher is meant to be
better. W is a layer's weights, and L the output-scaled cross-entropy that training minimises.
"""

import copy
import math
from dataclasses import replace

import torch
from torch import Tensor
from torch.nn import functional as F

from replication.networks.mlp import MLP
from replication.numerics import quadratic_mean

JITTER = 1e-5
ZICO_BATCHES = 4


def grad_norm(network: MLP, inputs: Tensor, labels: Tensor) -> float:
    """Σ ‖∂L/∂W‖ over layers."""
    return float(sum(each.norm() for each in _loss_gradients(network, inputs, labels)))


def snip(network: MLP, inputs: Tensor, labels: Tensor) -> float:
    """Σ |W · ∂L/∂W| over all weights."""
    return _saliency(network, _loss_gradients(network, inputs, labels))


def synflow(network: MLP) -> float:
    """Σ |W · ∂R/∂W|, where R sums the outputs for an input of ones, with every parameter made
    absolute and no normalisation."""
    bare = copy.deepcopy(network)
    bare.architecture = replace(network.architecture, normalisation="none")
    bare.load_state_dict({name: value.abs() for name, value in network.state_dict().items()})
    total = bare(bare.projection.new_ones(1, network.widths[0])).sum()
    return _saliency(bare, torch.autograd.grad(total, _weights(bare)))


def jacobian_covariance(network: MLP, inputs: Tensor) -> float:
    """−Σ [log(σ + k) + 1/(σ + k)] over the eigenvalues σ of the input gradients' correlations.

    Two choices keep it from being degenerate here. The gradient is of the last linear operation's
    sum, since a normalised output sums to 0. And it compares half as many inputs as they have
    components, since more would make the matrix singular.
    """
    x = inputs.clone().requires_grad_()
    *_, output = (signal for name, signal in network.operations(x) if name == "linear")
    (gradients,) = torch.autograd.grad(output.sum(), x)
    correlations = gradients[: max(2, x.shape[1] // 2)].corrcoef()
    if not correlations.isfinite().all():
        return math.nan
    shifted = torch.linalg.eigvalsh(correlations) + JITTER
    return float(-(shifted.log() + 1 / shifted).sum())


def zico(network: MLP, inputs: Tensor, labels: Tensor) -> float:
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


def _weights(network: MLP) -> list[Tensor]:
    return [each for each in network.parameters() if each.ndim == 2]


def _loss_gradients(network: MLP, inputs: Tensor, labels: Tensor) -> tuple[Tensor, ...]:
    output = network(inputs)
    loss = F.cross_entropy(output / quadratic_mean(output.detach()), labels)
    return torch.autograd.grad(loss, _weights(network))


@torch.no_grad()
def _saliency(network: MLP, gradients: tuple[Tensor, ...]) -> float:
    pairs = zip(_weights(network), gradients, strict=True)
    return float(sum((weights * gradient).abs().sum() for weights, gradient in pairs))
