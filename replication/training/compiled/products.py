"""A layer's matrix products, in tiles that stay in registers, or by BLAS where it is the faster.

BLAS first copies both operands into a layout of its own, which halves its speed at a width of 30.
A tile is three rows by four vectors: twelve sums, for seven loads. One that overhangs the last row
repeats that row.
"""

import numpy as np

from replication.training.compiled.blas import add_product_with_transpose, transpose_times
from replication.training.compiled.jit import kernel
from replication.training.compiled.vectors import (
    lanes_for,
    load,
    multiply_add,
    repeat,
    store,
    sum_each,
)

BLAS_WIDTH = 200  # from here on, the backward pass's operands leave the cache, and copying pays


@kernel
def multiply(a: np.ndarray, b: np.ndarray, out: np.ndarray, panel: np.ndarray) -> None:
    """out ← a·b. `a` and `b` may have rows to spare.

    Each column of tiles first copies its part of b to `panel`. In b the rows lie 1 KiB apart,
    where they compete for the same few places in the cache.
    """
    inner, last, lanes = a.shape[1], len(out) - 1, lanes_for(out)
    zero = repeat(out.dtype.type(0))
    for j in range(0, out.shape[1], 4 * lanes):
        for k in range(inner):
            for n in range(4):
                store(panel, 0, (4 * k + n) * lanes, load(b, k, j + n * lanes))
        for i in range(0, len(out), 3):
            rows = i, min(i + 1, last), min(i + 2, last)
            sums0 = sums1 = sums2 = sums3 = (zero, zero, zero)
            for k in range(inner):
                three = repeat(a[rows[0], k]), repeat(a[rows[1], k]), repeat(a[rows[2], k])
                sums0 = multiply_add(three, load(panel, 0, 4 * k * lanes), sums0)
                sums1 = multiply_add(three, load(panel, 0, (4 * k + 1) * lanes), sums1)
                sums2 = multiply_add(three, load(panel, 0, (4 * k + 2) * lanes), sums2)
                sums3 = multiply_add(three, load(panel, 0, (4 * k + 3) * lanes), sums3)
            _store(out, rows, j, sums0)
            _store(out, rows, j + lanes, sums1)
            _store(out, rows, j + 2 * lanes, sums2)
            _store(out, rows, j + 3 * lanes, sums3)


@kernel
def multiply_transposed(a: np.ndarray, b: np.ndarray, out: np.ndarray, panel: np.ndarray) -> None:
    """out ← aᵀ·b. aᵀ and b may have rows to spare."""
    if min(a.shape) >= BLAS_WIDTH:
        transpose_times(a, b, out)
    else:
        multiply(a.T, b, out, panel)


@kernel
def add_outer_products(alpha: float, g: np.ndarray, x: np.ndarray, out: np.ndarray) -> None:
    """out ← out + α·g·xᵀ. x may have rows to spare."""
    if min(out.shape) >= BLAS_WIDTH:
        add_product_with_transpose(alpha, g, x, out)
    else:
        _add_dot_products(alpha, g, x, out)


@kernel
def _add_dot_products(alpha: float, a: np.ndarray, b: np.ndarray, out: np.ndarray) -> None:
    """Of three rows of `a` with four of `b` at a time."""
    real, (height, width), lanes = out.dtype.type, out.shape, lanes_for(out)
    zero, factor = repeat(real(0)), real(alpha)
    for j in range(0, width, 4):
        j1, j2, j3 = min(j + 1, width - 1), min(j + 2, width - 1), min(j + 3, width - 1)
        for i in range(0, height, 3):
            i1, i2 = min(i + 1, height - 1), min(i + 2, height - 1)
            sums0 = sums1 = sums2 = sums3 = (zero, zero, zero)
            for k in range(0, a.shape[1], lanes):
                three = load(a, i, k), load(a, i1, k), load(a, i2, k)
                sums0 = multiply_add(three, load(b, j, k), sums0)
                sums1 = multiply_add(three, load(b, j1, k), sums1)
                sums2 = multiply_add(three, load(b, j2, k), sums2)
                sums3 = multiply_add(three, load(b, j3, k), sums3)
            _add(out, i, j, factor, sum_each((sums0[0], sums1[0], sums2[0], sums3[0])))
            _add(out, i + 1, j, factor, sum_each((sums0[1], sums1[1], sums2[1], sums3[1])))
            _add(out, i + 2, j, factor, sum_each((sums0[2], sums1[2], sums2[2], sums3[2])))


@kernel
def _store(out: np.ndarray, rows: tuple, j: int, three: tuple) -> None:
    store(out, rows[0], j, three[0])
    store(out, rows[1], j, three[1])
    store(out, rows[2], j, three[2])


@kernel
def _add(out: np.ndarray, i: int, j: int, factor: float, four: tuple) -> None:
    """out[i, j : j + 4] += factor · four, as far as `out` reaches."""
    if i < len(out):
        row = out[i, j:]
        if len(row) >= 4:  # a loop of fixed length needs no branches
            for n in range(4):
                row[n] += factor * four[n]
        else:
            for n in range(len(row)):
                row[n] += factor * four[n]
