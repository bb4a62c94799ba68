"""The compiled engine's products and its loading of a batch, against NumPy, at awkward sizes."""

import numba
import numpy as np
import pytest
import torch

from replication.training.compiled import epoch, products
from replication.training.compiled.engine import _buffers

SIZES = [(1, 1), (2, 3), (4, 5), (5, 8), (33, 18), (7, 203), (products.BLAS_WIDTH + 1,) * 2]


@numba.njit
def layer(inputs, rows, weights, room, z, earlier, gradient):
    epoch.load(inputs, rows, room)
    products.multiply(weights, room.batch, z, room.panel)
    products.multiply_transposed(weights, z, earlier, room.panel)
    products.add_outer_products(0.5, z, room.batch, gradient)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_a_layers_three_products_are_numpys_whatever_overhangs_a_tile(dtype):
    rng = np.random.default_rng(0)
    for width, features in SIZES:
        rows = rng.permutation(90)[: rng.integers(1, 90)]
        room = _buffers([features, width], len(rows), False, dtype)
        real, columns = room.batch.dtype, len(room.rows)
        inputs = rng.integers(-2, 3, (90, features)).astype(real)  # whose sums are exact
        weights = rng.integers(-2, 3, (width, features + 1)).astype(real)
        z, earlier = np.empty((width, columns), real), np.empty((features, columns), real)
        guarded = np.ones((width + 2, features + 1), real)

        layer(inputs, rows, weights, room, z, earlier, guarded[1:-1])

        padded = np.pad(rows, (0, columns - len(rows)), "edge")
        x = np.vstack([inputs[padded].T, np.ones(columns)])
        assert (room.batch == x).all()
        assert (z == weights @ x).all()
        assert (earlier == weights.T[:-1] @ z).all()
        assert (guarded == 1 + np.pad(0.5 * z @ x.T, ((1, 1), (0, 0)))).all()
