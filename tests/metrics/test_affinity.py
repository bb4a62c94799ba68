import math

import numpy as np
import pytest
import torch
from scipy.stats import ortho_group

from benchmarks.baselines import dense_affinity
from replication import affinity_score
from replication.errors import BadInput
from replication.networks.activations import COMMON_ACTIVATIONS


def correlated(n, d, seed=0):
    rng = np.random.default_rng(seed)
    return rng.standard_normal((n, d)) + rng.standard_normal((n, 3)) @ rng.standard_normal((3, d))


# On a line; dense; either side of 2n = d; far into the joint span.
@pytest.mark.parametrize("shape", [(300, 1), (200, 12), (40, 80), (40, 81), (24, 300)])
@pytest.mark.parametrize("function", [lambda x: np.maximum(x, 0), np.tanh, np.square])
def test_every_shortcut_matches_pot_and_scikit_learn(shape, function):
    x = correlated(*shape)
    assert affinity_score(x, function(x)) == pytest.approx(dense_affinity(x, function(x)), abs=1e-8)


@pytest.mark.parametrize("shape", [(300, 1), (200, 12)])
def test_without_shrinkage_too(shape):
    x = correlated(*shape)
    expected = dense_affinity(x, np.sin(x), shrinkage=False)
    assert affinity_score(x, np.sin(x), shrinkage=False) == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize(("power", "published"), [(1, 1.0), (3, 0.71), (7, 0.50), (41, 0.20)])
def test_the_slides_polynomials(power, published):
    x = np.linspace(-1, 1, 1000)
    assert round(affinity_score(x, x**power), 2) == published


@pytest.mark.parametrize("condition", [1, 1e5])
def test_a_positive_definite_affine_map_scores_one(condition):
    x = np.random.default_rng(0).exponential(size=(100, 5)) * np.geomspace(1, condition, 5)
    assert affinity_score(x, x * np.arange(1, 6) + 7, False) == pytest.approx(1, abs=1e-7)


@pytest.mark.parametrize("seed", range(8))
def test_invariances(seed):
    rng = np.random.default_rng(seed)
    n, d = rng.integers(10, 60), rng.choice([2, 10, 150])
    x = correlated(n, d, seed)
    y = np.maximum(x, 0)
    a, b = 10.0 ** rng.uniform(-150, 150, 2)
    rotation = ortho_group.rvs(d, random_state=rng)
    expected = pytest.approx(affinity_score(x, y), abs=1e-9)
    assert affinity_score(a * (x + 100), b * (y - 3)) == expected
    assert affinity_score(x @ rotation, y @ rotation) == expected
    assert affinity_score(x, rng.permutation(y)) == expected


def test_a_singular_covariance_takes_the_pseudo_inverse_and_warns():
    x = correlated(100, 4)
    padded = np.pad(x, ((0, 0), (0, 3))) @ ortho_group.rvs(7, random_state=0)
    y = np.pad(np.tanh(x), ((0, 0), (0, 3))) @ ortho_group.rvs(7, random_state=0)
    with pytest.warns(RuntimeWarning, match="pseudo-inverse"):
        found = affinity_score(padded, y, shrinkage=False)
    assert found == pytest.approx(dense_affinity(x, np.tanh(x), shrinkage=False), abs=1e-8)


@pytest.mark.parametrize(
    ("function", "mean", "dtype"),
    [
        (torch.relu, -5, torch.float64),
        (torch.tanh, 17.9, torch.float64),
        (torch.tanh, 8, torch.float32),
    ],
)
def test_a_constant_output_is_nan_with_a_warning(function, mean, dtype):
    x = mean + 0.01 * torch.randn(100, 20, dtype=dtype)
    with pytest.warns(RuntimeWarning, match="constant"):
        assert math.isnan(affinity_score(x, function(x)))


@pytest.mark.filterwarnings("ignore:x or y is constant")
@pytest.mark.parametrize("sigma", [1, 0.25, 0.01])
@pytest.mark.parametrize(("dtype", "error"), [(torch.float64, 1e-3), (torch.float32, 0.02)])
def test_an_output_that_saturates_has_the_exact_score_or_none(dtype, error, sigma):
    noise = torch.from_numpy(np.random.default_rng(0).standard_normal((100, 20)))
    errors = np.array(
        [
            # tanh x − 1 = −2 sigmoid(−2x), which keeps its digits in the tail.
            affinity_score(x, x.to(dtype).tanh()) - affinity_score(x, -2 * torch.sigmoid(-2 * x))
            for x in (mean + sigma * noise for mean in np.arange(3, 20, 0.1))
        ]
    )
    assert np.isnan(errors[-1])
    assert np.nanmax(abs(errors)) < error


def test_the_rounding_of_a_huge_constant_column_is_left_out():
    x = correlated(100, 4).astype(np.float32)
    y = np.tanh(x)
    y[:, 0] = 0
    expected = dense_affinity(x.astype(float), y.astype(float))
    y[::2, 0], y[1::2, 0] = 1e9, 1e9 + 64  # neighbours in float32
    assert affinity_score(x, y) == pytest.approx(expected, abs=1e-8)


@pytest.mark.filterwarnings("ignore:x or y is constant")
@pytest.mark.parametrize("name", COMMON_ACTIVATIONS)
def test_every_score_on_the_maps_is_flagged_or_in_range(name):
    noise = torch.randn(60, 18, dtype=torch.float64)
    for mean in np.linspace(-20, 20, 20):
        for sigma in (2, 1, 0.5, 0.25, 0.1, 0.01):
            x = mean + sigma * noise
            y = COMMON_ACTIVATIONS[name](x)
            score = affinity_score(x, y)
            if (y.std(0) > 1e-9 * y.abs().amax(0)).any():
                assert 0 <= score <= 1
            elif (y == y[0]).all():
                assert math.isnan(score)
            else:  # it varies only in its last digits
                assert math.isnan(score) or 0 <= score <= 1


def test_tensors_arrays_and_lists_agree_and_are_left_alone():
    x = np.random.default_rng(0).integers(-9, 9, (30, 4))
    tensor = torch.tensor(x, dtype=torch.float64, requires_grad=True)
    expected = pytest.approx(affinity_score(x[::-1], abs(x)[::-1]))
    assert affinity_score(tensor, tensor.abs()) == expected
    assert affinity_score(x.tolist(), abs(x).astype(np.float32)) == expected
    assert (tensor.detach().numpy() == x).all()


@pytest.mark.parametrize(
    ("x", "y", "message"),
    [
        (np.eye(3), np.eye(4), r"\(3, 3\) and \(4, 4\)"),
        (np.ones((3, 2, 2)), np.ones((3, 2, 2)), "one shape"),
        ([1.0], [1.0], "at least 2"),
        ([1, 2, 3], [1, math.inf, 3], "y holds NaN or infinity, first in row 1"),
        (["a", "b"], [1, 2], "real numbers"),
        (np.zeros((20_000, 2)), np.zeros((20_000, 2)), "batches of at most 16,384"),
    ],
)
def test_bad_input_is_named(x, y, message):
    with pytest.raises(BadInput, match=message):
        affinity_score(x, y)
