import math

import numpy as np
import pytest
import torch

from replication.metrics.approximability import linear_approximation_error, nlc_tau
from replication.networks.activations import NONLINEARITIES

TABLE_2 = {
    "ReLU": (1.211, 0.222),
    "SELU": (1.035, 0.030),
    "tanh": (1.085, 0.075),
    "sigmoid": (1.017, 0.0024),
    "even tanh": (2.335, 0.276),
    "Gaussian": (1.577, 0.155),
    "square": (1.414, 2.000),
    "odd square": (1.155, 0.178),
}


@pytest.mark.parametrize("name", TABLE_2)
def test_table_2_to_its_printed_digits(name):
    tau, (nlc, error) = NONLINEARITIES[name], TABLE_2[name]
    assert round(nlc_tau(tau), 3) == nlc
    if name != "sigmoid":
        assert round(linear_approximation_error(tau), 3) == error


def test_the_papers_sigmoid_error_is_one_too_high_in_its_last_digit():
    s, weights = np.polynomial.hermite_e.hermegauss(100)
    y = 1 / (1 + np.exp(-s))
    fit = np.polyval(np.polyfit(s, y, 1, w=weights**0.5), s)
    found = linear_approximation_error(torch.sigmoid)
    assert found == pytest.approx(weights @ (y - fit) ** 2 / (weights @ fit**2), rel=1e-8)
    assert round(found, 4) == pytest.approx(TABLE_2["sigmoid"][1] - 0.0001)


@pytest.mark.parametrize("sigma", [0.01, 1, 100])
def test_closed_forms_at_any_scale(sigma):
    assert nlc_tau(torch.relu, sigma) == pytest.approx(math.sqrt(math.pi / (math.pi - 1)))
    assert nlc_tau(torch.square, sigma) == pytest.approx(math.sqrt(2))
    assert nlc_tau(lambda s: 3 * s + 1, sigma) == pytest.approx(1)


def test_a_wide_gaussian_does_not_step_over_the_bend():
    # tanh tends to sign, whose variance is 1, and ∫ sech⁴ = 4/3.
    expected = math.sqrt(1000 * 4 / 3 / math.sqrt(2 * math.pi))
    assert nlc_tau(torch.tanh, 1000) == pytest.approx(expected, rel=1e-3)
