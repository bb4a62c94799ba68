"""A layer's matrix products, in tiles that stay in registers, or by BLAS where it is the faster.

BLAS first copies its operands into a layout of its own, which halves its speed at a width of 30.
A tile that overhangs the last row repeats that row.
"""

import numpy as np

from replication.training.compiled.blas import add_product_with_transpose, transpose_times
from replication.training.compiled.jit import kernel, summing_kernel, use_widest_vectors
from replication.training.compiled.vectors import BYTES, load, multiply_add, store, zeros

WIDE = 80  # from here on, copying an operand pays
VERY_WIDE = 256  # from here on, a walk down a matrix's column leaves the cache


@kernel
def multiply(a: np.ndarray, b: np.ndarray, out: np.ndarray, panel: np.ndarray) -> None:
    """out ← a·b, four rows by one vector at a time. `a` and `b` may have rows to spare.

    A tall column of b's vectors is first copied to `panel`. In b they lie 1 KiB apart, where they
    compete for the same few places in the cache.
    """
    inner, last, lanes = a.shape[1], len(out) - 1, BYTES // out.itemsize
    for j in range(0, out.shape[1], lanes):
        source, column = b, j
        if inner >= WIDE:
            source, column = panel.reshape(-1, lanes), 0
            for k in range(inner):
                store(source, k, 0, load(b, k, j))
        for i0 in range(0, len(out), 4):
            i1, i2, i3 = min(i0 + 1, last), min(i0 + 2, last), min(i0 + 3, last)
            sum0 = sum1 = sum2 = sum3 = zeros(out)
            for k in range(inner):
                vector = load(source, k, column)
                sum0 = multiply_add(a[i0, k], vector, sum0)
                sum1 = multiply_add(a[i1, k], vector, sum1)
                sum2 = multiply_add(a[i2, k], vector, sum2)
                sum3 = multiply_add(a[i3, k], vector, sum3)
            store(out, i0, j, sum0)
            store(out, i1, j, sum1)
            store(out, i2, j, sum2)
            store(out, i3, j, sum3)


@kernel
def multiply_transposed(a: np.ndarray, b: np.ndarray, out: np.ndarray, panel: np.ndarray) -> None:
    """out ← aᵀ·b. aᵀ and b may have rows to spare."""
    if min(a.shape) >= VERY_WIDE:
        transpose_times(a, b, out)
    else:
        multiply(a.T, b, out, panel)


@kernel
def add_outer_products(alpha: float, g: np.ndarray, x: np.ndarray, out: np.ndarray) -> None:
    """out ← out + α·g·xᵀ. x may have rows to spare."""
    if min(out.shape) >= WIDE:
        add_product_with_transpose(alpha, g, x, out)
    else:
        _add_dot_products(alpha, g, x, out)


@summing_kernel
def _add_dot_products(alpha: float, a: np.ndarray, b: np.ndarray, out: np.ndarray) -> None:
    """Of four rows of `a` with three of `b` at a time, so that a load serves several."""
    use_widest_vectors()
    real, (rows, columns) = out.dtype.type, out.shape
    for j in range(0, columns, 3):
        b0, b1, b2 = b[j], b[min(j + 1, columns - 1)], b[min(j + 2, columns - 1)]
        for i in range(0, rows, 4):
            a0, a1 = a[i], a[min(i + 1, rows - 1)]
            a2, a3 = a[min(i + 2, rows - 1)], a[min(i + 3, rows - 1)]
            sums0 = sums1 = sums2 = sums3 = (real(0), real(0), real(0))
            for k in range(a.shape[1]):
                three = b0[k], b1[k], b2[k]
                sums0, sums1 = _add(sums0, a0[k], three), _add(sums1, a1[k], three)
                sums2, sums3 = _add(sums2, a2[k], three), _add(sums3, a3[k], three)
            for down, sums in enumerate((sums0, sums1, sums2, sums3)):
                for across, total in enumerate(sums):
                    if i + down < rows and j + across < columns:
                        out[i + down, j + across] += real(alpha) * total


@summing_kernel
def _add(sums: tuple, factor: float, three: tuple) -> tuple:
    return sums[0] + factor * three[0], sums[1] + factor * three[1], sums[2] + factor * three[2]
