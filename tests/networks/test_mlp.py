from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.stats import norm, zscore

from replication.errors import BadInput
from replication.networks.activations import NONLINEARITIES, Activation
from replication.networks.architecture import Architecture
from replication.networks.mlp import MLP
from replication.numerics import generator, random_orthogonal

RELU = Activation("ReLU")


@pytest.mark.parametrize("dilution", [0.0, 0.9])
@pytest.mark.parametrize("debiased", [False, True])
@pytest.mark.parametrize("name", NONLINEARITIES)
def test_activations_have_unit_size_and_no_bias_if_debiased(name, debiased, dilution):
    s = np.linspace(-10, 10, 200_001)
    values = Activation(name, 1.2, -0.2, debiased, dilution)(torch.from_numpy(s)).numpy()
    assert np.trapezoid(values**2 * norm.pdf(s), s) == pytest.approx(1, abs=1e-6)
    assert (abs(np.trapezoid(values * norm.pdf(s), s)) < 1e-6) == debiased


def test_plain_relu_is_scaled_as_in_he_initialisation():
    assert RELU.coefficients == pytest.approx((2**0.5, 0, 0))


def test_dilution_mixes_a_tenth_of_the_activation_with_the_identity():
    s = torch.linspace(0.1, 3, 20, dtype=torch.float64)
    original = Activation("Gaussian", debiased=True)
    ratio = replace(original, dilution=0.9)(s) / (0.1 * original(s) + 0.9 * s)
    assert ratio.tolist() == pytest.approx([0.82**-0.5] * 20)  # even and odd parts are orthogonal


@pytest.mark.parametrize("start", ["linear", "normalisation"])
@pytest.mark.parametrize(("normalisation", "axis"), [("batch", 0), ("layer", 1)])
def test_skip_connections_follow_appendix_a(normalisation, axis, start):
    architecture = Architecture(5, RELU, normalisation, 1.0, 0.05, 0.3, start)
    network = MLP(architecture, [6, 8, 8, 8, 8, 3], generator("skips")).requires_grad_(False)
    x = generator("x").standard_normal((20, 6))

    def linear(layer, signal):
        return (
            signal @ network.linears[layer].weight.numpy().T + network.linears[layer].bias.numpy()
        )

    def rest(z):
        return 2**0.5 * np.maximum(zscore(z, axis), 0)

    def skipped(z):
        return 0.3 * (z if start == "linear" else zscore(z, axis))

    z1 = linear(0, x)
    z3 = linear(2, rest(linear(1, rest(z1)))) + skipped(z1)
    z5 = linear(4, rest(linear(3, rest(z3)))) + skipped(z3) @ network.projection.numpy().T
    np.testing.assert_allclose(network(torch.from_numpy(x)), zscore(z5, axis), atol=1e-8)


def test_weights_are_orthogonal_and_widening_keeps_the_size_of_components():
    wide, narrow = (
        each.weight for each in MLP(Architecture(2, RELU), [5, 20, 3], generator(0)).linears
    )
    torch.testing.assert_close(wide.T @ wide, 4 * torch.eye(5, dtype=torch.float64))
    torch.testing.assert_close(narrow @ narrow.T, torch.eye(3, dtype=torch.float64))


def test_orthogonal_matrices_favour_no_sign():
    rng = generator("signs")
    assert abs(np.mean([float(random_orthogonal(3, 3, rng)[0, 0]) for _ in range(500)])) < 0.1


@pytest.mark.parametrize("depth", [3, 25, 49])
def test_width_spends_the_budget(depth):
    architecture = Architecture(depth, RELU)
    network = MLP(architecture, architecture.widths_for_budget(810, 10, 1_000_000), generator(0))
    assert sum(each.numel() for each in network.parameters()) == pytest.approx(1e6, rel=0.01)


def test_high_bias_edit():
    edited = Architecture(3, Activation("SELU", 0.8, debiased=True), "batch").with_high_bias()
    assert edited == Architecture(3, Activation("ReLU", 0.8), "layer")


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Activation("rellu"), "choose from: .*ReLU"),
        (lambda: Architecture(3, RELU, "group"), "none, batch, layer"),
        (lambda: Architecture(4, RELU, skip_strength=1.0), "odd depth"),
    ],
)
def test_bad_architectures_are_refused(make, message):
    with pytest.raises(BadInput, match=message):
        make()
