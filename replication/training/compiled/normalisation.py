"""Batchnorm and layer norm, forwards and backwards, in place on a signal (width, columns).

Both are n = (z − mean z) / σ. Batchnorm takes the mean and σ along each row, over the examples, and
layer norm down each column, over the neurons. Given g = ∂loss/∂n, both backward passes are

    ∂loss/∂z = (g − mean g − n · mean(g·n)) / σ,

where the second term comes from the mean's dependence on z, and the third from σ's.
"""

from typing import Any

import numpy as np

from replication.training.compiled.jit import kernel, summing_kernel, use_widest_vectors


@summing_kernel
def batchnorm(z: np.ndarray, used: np.ndarray, epsilon: Any, inverse_sigma: np.ndarray) -> None:
    """`used` is 1 for the columns that hold the batch, and 0 for those that pad it."""
    use_widest_vectors()
    real, (width, columns) = z.dtype.type, z.shape
    share = real(1) / _total(used)
    for i in range(width):
        total = squares = real(0)
        for j in range(columns):
            total += used[j] * z[i, j]
        for j in range(columns):
            z[i, j] -= share * total
            squares += used[j] * z[i, j] * z[i, j]
        inverse_sigma[i] = real(1) / np.sqrt(share * squares + epsilon)
    for i in range(width):
        factor = inverse_sigma[i]
        for j in range(columns):
            z[i, j] *= factor


@summing_kernel
def batchnorm_backward(
    g: np.ndarray, n: np.ndarray, used: np.ndarray, inverse_sigma: np.ndarray
) -> None:
    """g is 0 in the padding, and stays so."""
    use_widest_vectors()
    real, (width, columns) = g.dtype.type, g.shape
    share = real(1) / _total(used)
    for i in range(width):
        total = along_n = real(0)
        for j in range(columns):
            total += g[i, j]
            along_n += g[i, j] * n[i, j]
        mean_g, mean_gn, factor = share * total, share * along_n, inverse_sigma[i]
        for j in range(columns):
            g[i, j] = (g[i, j] - mean_g - n[i, j] * mean_gn) * factor * used[j]


@kernel
def layer_norm(z: np.ndarray, sums: np.ndarray, epsilon: Any, inverse_sigma: np.ndarray) -> None:
    """`sums` (2, columns) is room to work in."""
    use_widest_vectors()
    real, (width, columns) = z.dtype.type, z.shape
    share, total, squares = real(1 / width), sums[0], sums[1]
    for j in range(columns):
        total[j] = squares[j] = 0
    for i in range(width):
        for j in range(columns):
            total[j] += z[i, j]
    for i in range(width):
        for j in range(columns):
            squares[j] += (z[i, j] - share * total[j]) ** 2
    for j in range(columns):
        inverse_sigma[j] = real(1) / np.sqrt(share * squares[j] + epsilon)
    for i in range(width):
        for j in range(columns):
            z[i, j] = (z[i, j] - share * total[j]) * inverse_sigma[j]


@kernel
def layer_norm_backward(
    g: np.ndarray, n: np.ndarray, sums: np.ndarray, inverse_sigma: np.ndarray
) -> None:
    use_widest_vectors()
    width, columns = g.shape
    share, total, along_n = g.dtype.type(1 / width), sums[0], sums[1]
    for j in range(columns):
        total[j] = along_n[j] = 0
    for i in range(width):
        for j in range(columns):
            total[j] += g[i, j]
            along_n[j] += g[i, j] * n[i, j]
    for i in range(width):
        for j in range(columns):
            g[i, j] = (g[i, j] - share * (total[j] + n[i, j] * along_n[j])) * inverse_sigma[j]


@summing_kernel
def _total(values: np.ndarray) -> Any:
    total = values.dtype.type(0)
    for j in range(len(values)):
        total += values[j]
    return total
