"""Each score against a closed form, on a network of two layers that is linear where it is used."""

import numpy as np
import pytest
import torch

from replication.metrics import zero_cost
from replication.networks.activations import Activation
from replication.networks.architecture import Architecture
from replication.networks.mlp import MLP
from replication.numerics import generator

GAIN = 2**0.5  # ReLU's, for a quadratic mean of 1


def network(normalisation="none", name="ReLU"):
    return MLP(Architecture(2, Activation(name), normalisation), [8, 12, 3], generator(0))


def batch(count=40):
    return torch.randn(count, 8, dtype=torch.float64), torch.arange(count) % 3


def by_hand(model, x, y):
    """Both weight matrices, and the loss's gradient for each."""
    first, second = (linear.weight.detach().numpy() for linear in model.linears)
    hidden = GAIN * np.maximum(x.numpy() @ first.T, 0)
    output = hidden @ second.T
    scale = np.sqrt(np.mean(output**2))
    odds = np.exp(output / scale)
    delta = (odds / odds.sum(1, keepdims=True) - np.eye(3)[y]) / scale / len(x)
    return (first, second), (
        (GAIN * (delta @ second) * (hidden > 0)).T @ x.numpy(),
        delta.T @ hidden,
    )


def test_grad_norm_and_snip():
    model, examples = network(), batch()
    weights, gradients = by_hand(model, *examples)
    saliency = sum(np.abs(w * g).sum() for w, g in zip(weights, gradients, strict=True))
    assert zero_cost.snip(model, *examples) == pytest.approx(saliency)
    assert zero_cost.grad_norm(model, *examples) == pytest.approx(
        sum(map(np.linalg.norm, gradients))
    )


def test_zico():
    model, (x, y) = network(), batch(160)
    per_batch = [by_hand(model, *part)[1] for part in zip(x.split(40), y.split(40), strict=True)]
    layers = map(np.array, zip(*per_batch, strict=True))
    expected = sum(np.log((np.abs(g).mean(0) / g.std(0)).sum()) for g in layers)
    assert zero_cost.zico(model, x, y) == pytest.approx(expected)


@pytest.mark.parametrize("normalisation", ["none", "batch", "layer"])
def test_synflow_counts_every_path_once_for_each_layer(normalisation):
    model = network(normalisation)
    first, second = (linear.weight.detach().clone() for linear in model.linears)
    paths = GAIN * (second.abs() @ first.abs()).sum().item()
    assert zero_cost.synflow(model) == pytest.approx(2 * paths)
    assert torch.equal(model.linears[0].weight, first)


def test_jacobian_covariance():
    model, (x, _) = network(), batch()
    first, second = (linear.weight.detach().numpy() for linear in model.linears)
    gradients = ((x.numpy() @ first.T > 0) * second.sum(0)) @ first
    shifted = np.linalg.eigvalsh(np.corrcoef(gradients[:4])) + 1e-5
    expected = -(np.log(shifted) + 1 / shifted).sum()
    assert zero_cost.jacobian_covariance(model, x) == pytest.approx(expected)
    assert -100 < zero_cost.jacobian_covariance(network("layer"), x) < -4
