import math

import numpy as np
import pytest
import torch
from ot.gaussian import empirical_bures_wasserstein_distance
from scipy import stats
from sklearn.metrics import r2_score

from replication import nonlinearity_signature
from replication.metrics import criteria
from replication.metrics.transport import gaussian_wasserstein


@pytest.fixture
def x():
    return torch.randn(400, 6, dtype=torch.float64)


def test_cka_is_the_feature_space_formula(x):
    a, b = x - x.mean(0), x.relu() - x.relu().mean(0)
    expected = (a.T @ b).norm() ** 2 / ((a.T @ a).norm() * (b.T @ b).norm())
    assert criteria.linear_cka(x, x.relu()) == pytest.approx(float(expected))


def test_relu_zeroes_half_of_a_gaussian(x):
    assert criteria.sparsity_change(x, x.relu()) == pytest.approx(0.5, abs=0.03)
    assert criteria.difference_norm(x, x.relu()) == pytest.approx(
        math.sqrt(x.numel() / 2), rel=0.05
    )


def test_entropy_matches_scipy(x):
    before, after = (stats.entropy(np.histogram(v, 100)[0], base=2) for v in (x, x.relu()))
    assert criteria.entropy_change(x, x.relu()) == pytest.approx(after - before)


def test_the_linear_fit_matches_scikit_learn_and_survives_a_dead_channel(x):
    y = (x + torch.arange(6)).relu()
    fits = [
        np.polyval(np.polyfit(a, b, 1), a) for a, b in zip(x.T.numpy(), y.T.numpy(), strict=True)
    ]
    expected = r2_score(y, np.transpose(fits), multioutput="variance_weighted")
    dead = torch.zeros(400, 1)
    assert criteria.linear_fit(torch.hstack([x, dead]), torch.hstack([y, dead])) == pytest.approx(
        expected
    )


def test_the_floor_is_that_of_an_independent_gaussian():
    x = torch.randn(256, 16, dtype=torch.float64)
    assert criteria.independent_floor(x, 3 * x + 1) == pytest.approx(0.37, abs=0.02)


def test_the_distance_between_gaussians_matches_pot(x):
    y = (x @ torch.randn(6, 6, dtype=torch.float64)).exp()
    expected = empirical_bures_wasserstein_distance(x.numpy(), y.numpy(), reg=0)
    assert float(gaussian_wasserstein(x, y)) == pytest.approx(float(expected))


def test_the_authors_criteria_match_plain_numpy():
    images = 0.01 * torch.randn(50, 7, 3, 3, dtype=torch.float64)
    options = {"order": "activate first", "axis": "trailing", "criteria": "authors"}
    row = nonlinearity_signature(torch.nn.ReLU(True), images, 16, **options).iloc[0]

    before, after = images.numpy(), images.relu().numpy()
    x, y = before.mean((2, 3)), after.mean((2, 3))
    design = np.column_stack([x, np.ones(50)])
    residuals = np.linalg.lstsq(design, y)[1]
    entropies = [np.mean([stats.entropy(np.histogram(v, 7)[0]) for v in each]) for each in (x, y)]
    assert row.r2 == pytest.approx(np.mean(1 - residuals / (50 * y.var(0))))
    assert row.entropy == pytest.approx(abs(entropies[1] - entropies[0]))
    assert row.sparsity == pytest.approx(np.mean(after <= 1e-3) - np.mean(abs(before) <= 1e-3))
    assert row.norm == pytest.approx(np.linalg.norm(y - x))
