# mypy: disable-error-code="assignment, no-untyped-def"
"""What a thread block does to one layer. Triton reads annotations as code, so few are given.

A signal is a matrix (ROWS, stride) in the card's memory, of which (count, width) is in use and the
rest is 0. Each function ends with a barrier, after which every thread sees what it wrote.
"""

import triton
import triton.language as tl

ROWS = tl.constexpr(256)
COLUMNS = tl.constexpr(32)  # widths are padded to a multiple, and so many are taken at a time
BATCH_NORM, LAYER_NORM = tl.constexpr(1), tl.constexpr(2)  # their places in NORMALISATIONS
FROM_LINEAR, FROM_NORMALISATION = tl.constexpr(1), tl.constexpr(2)  # where a skip starts; 0 is none


@triton.jit
def expm1(u):
    """exp(u) − 1 for u ≤ 0. Near 0 the subtraction would lose digits, so a series is summed."""
    series = 1 + u * (1 / 6) * (1 + u * (1 / 7))
    series = 1 + u * (1 / 3) * (1 + u * (1 / 4) * (1 + u * (1 / 5) * series))
    return tl.where(u > -0.35, u * (1 + u * (1 / 2) * series), tl.exp(u) - 1)


@triton.jit
def activate(s, activation):
    """The value and derivative of `compiled.activations.Activation`, with the same formulas."""
    formula, dilation, shift, scale, offset, slope = activation
    u = dilation * s + shift
    sign = tl.where(u > 0, 1.0, tl.where(u < 0, -1.0, 0.0))
    if formula == 0:  # ReLU
        y, derivative = tl.where(u <= 0, 0.0, u), tl.where(u > 0, 1.0, 0.0)
    elif formula == 1:  # SELU
        y = tl.where(u > 0, 1.0507009873554805 * u, 1.7580993408473766 * expm1(-tl.abs(u)))
        derivative = tl.where(u > 0, 1.0507009873554805, 1.7580993408473766 * tl.exp(-tl.abs(u)))
    elif (formula == 2) | (formula == 4):  # tanh, even tanh
        e = expm1(-2 * tl.abs(u))
        y = -e / (2 + e) * tl.where(formula == 2, sign, 1.0)
        derivative = (1 - y * y) * tl.where(formula == 2, 1.0, sign)
    elif formula == 3:  # sigmoid
        y = 1 / (1 + tl.exp(-u))
        derivative = y * (1 - y)
    elif formula == 5:  # Gaussian
        y = 0.3989422804014327 * tl.exp(-0.5 * u * u)
        derivative = -u * y
    else:  # square, odd square
        factor = tl.where(formula == 6, u, tl.abs(u))
        y, derivative = u * factor, 2 * factor
    return scale * y + (offset + slope * s), scale * dilation * derivative + slope


@triton.jit
def product(
    out, out_row, left, left_row, left_column, right, right_row, right_column, m, n, k, factor,
    ADD: tl.constexpr, M: tl.constexpr, N: tl.constexpr, K: tl.constexpr, PRECISION: tl.constexpr,
):  # fmt: skip
    """out (m, n) ← factor · left (m, k) @ right (k, n), added to `out` if ADD.

    After each matrix come the distances between its rows, and between its columns. It works in
    tiles of M × N × K.
    """
    inner = tl.arange(0, K)
    for top in range(0, m, M):
        rows = top + tl.arange(0, M)[:, None]
        for first in range(0, n, N):
            columns = first + tl.arange(0, N)[None, :]
            a = left + rows * left_row + inner[None, :] * left_column
            b = right + inner[:, None] * right_row + columns * right_column
            total = tl.zeros((M, N), tl.float32)
            for _ in range(0, k, K):
                total = tl.dot(
                    tl.load(a, rows < m, 0.0), tl.load(b, columns < n, 0.0), total, PRECISION
                )
                a, b = a + K * left_column, b + K * right_row
            places, inside = out + rows * out_row + columns, (rows < m) & (columns < n)
            total *= factor
            if ADD:
                total += tl.load(places, inside, 0.0)
                tl.debug_barrier()
            tl.store(places, total, inside)
    tl.debug_barrier()


@triton.jit
def _tile(first, extent):
    """For the columns from `first` on: their numbers, their places, and which are in use."""
    count, width, stride = extent
    rows, columns = tl.arange(0, ROWS)[:, None], first + tl.arange(0, COLUMNS)[None, :]
    return columns, rows * stride + columns, (rows < count) & (columns < width)


@triton.jit
def _linear_output(s, bias, skip, strength, first, extent):
    columns, places, used = _tile(first, extent)
    value = tl.load(s + places) + tl.load(bias + columns)
    if strength != 0:
        value += strength * tl.load(skip + places)
    return tl.where(used, value, 0.0)


@triton.jit
def finish(layer, bias, skips, extent, normalisation, epsilon, activation):
    """From the product in s: add the bias and the skip, normalise s, and write x = τ(s)."""
    s, x, inverse_sigma = layer
    skip, strength, start = skips
    count, width, _ = extent
    mean, factor = tl.zeros((ROWS, 1), tl.float32), tl.full((ROWS, 1), 1.0, tl.float32)
    if normalisation == LAYER_NORM:
        for first in range(0, width, COLUMNS):
            mean += tl.sum(_linear_output(s, bias, skip, strength, first, extent), 1, True)
        mean /= width
        variance = tl.zeros((ROWS, 1), tl.float32)
        for first in range(0, width, COLUMNS):
            value = _linear_output(s, bias, skip, strength, first, extent)
            value = tl.where(_tile(first, extent)[2], value - mean, 0.0)
            variance += tl.sum(value * value, 1, True)
        factor = 1 / tl.sqrt(variance / width + epsilon)
        tl.store(inverse_sigma + tl.arange(0, ROWS)[:, None], factor)
    for first in range(0, width, COLUMNS):
        columns, places, used = _tile(first, extent)
        value = _linear_output(s, bias, skip, strength, first, extent)
        tl.debug_barrier()  # several threads may read a number that one overwrites
        if start == FROM_LINEAR:
            tl.store(skip + places, value)
        if normalisation == BATCH_NORM:
            value = tl.where(used, value - tl.sum(value, 0, True) / count, 0.0)
            scale = 1 / tl.sqrt(tl.sum(value * value, 0, True) / count + epsilon)
            tl.store(inverse_sigma + columns, scale)
            value *= scale
        else:
            value = tl.where(used, (value - mean) * factor, 0.0)
        if start == FROM_NORMALISATION:
            tl.store(skip + places, value)
        tl.store(s + places, value)
        tl.store(x + places, tl.where(used, activate(value, activation)[0], 0.0))
    tl.debug_barrier()


@triton.jit
def _gradient_at_s(g, s, skip, start, last, first, extent, activation):
    _, places, used = _tile(first, extent)
    value, gradient = tl.load(s + places), tl.load(g + places)
    if not last:
        gradient *= activate(value, activation)[1]
    if start == FROM_NORMALISATION:
        gradient += tl.load(skip + places)
    return value, tl.where(used, gradient, 0.0)


@triton.jit
def unwind(g, layer, bias, skips, extent, normalisation, activation, last, step_size):
    """Take the gradient g back through `finish`, in place, and step the bias.

    Through a normalisation it becomes (g − mean(g) − s · mean(g s)) / σ.
    """
    s, _, inverse_sigma = layer
    skip, strength, start = skips
    count, width, _stride = extent
    mean, along = tl.zeros((ROWS, 1), tl.float32), tl.zeros((ROWS, 1), tl.float32)
    if normalisation == LAYER_NORM:
        for first in range(0, width, COLUMNS):
            value, gradient = _gradient_at_s(g, s, skip, start, last, first, extent, activation)
            mean += tl.sum(gradient, 1, True)
            along += tl.sum(gradient * value, 1, True)
    for first in range(0, width, COLUMNS):
        columns, places, used = _tile(first, extent)
        value, gradient = _gradient_at_s(g, s, skip, start, last, first, extent, activation)
        if normalisation == BATCH_NORM:
            common = tl.sum(gradient, 0, True) + value * tl.sum(gradient * value, 0, True)
            gradient = (gradient - common / count) * tl.load(inverse_sigma + columns)
        elif normalisation == LAYER_NORM:
            gradient -= (mean + value * along) / width
            gradient *= tl.load(inverse_sigma + tl.arange(0, ROWS)[:, None])
        if start == FROM_LINEAR:
            gradient += tl.load(skip + places)
        gradient = tl.where(used, gradient, 0.0)
        stepped = tl.load(bias + columns) - step_size * tl.sum(gradient, 0, True)
        tl.debug_barrier()
        if strength != 0:
            tl.store(skip + places, strength * gradient)
        tl.store(g + places, gradient)
        tl.store(bias + columns, stepped)
    tl.debug_barrier()
