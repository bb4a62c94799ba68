# mypy: disable-error-code="assignment, no-untyped-def"
"""What a thread block does to one layer. Triton reads annotations as code, so few are given.

A signal is a matrix (ROWS, STRIDE) in the card's memory, of which (count, width) is in use. Its
other columns are 0, but for a column of ones after x, which makes the biases a column of weights.
A gradient is also 0 in the other rows. After each function, every thread sees what it wrote.
"""

import triton
import triton.language as tl

ROWS = tl.constexpr(256)
COLUMNS = tl.constexpr(32)  # that are normalised and activated at a time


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
def product(out, factor, left, right, share, added, shape, TRANSPOSE: tl.constexpr,
            M: tl.constexpr, N: tl.constexpr, K: tl.constexpr):  # fmt: skip
    """out (m, n) ← factor · left (m, k) @ right (k, n) + share · added, in tiles of M × N × K.

    TRANSPOSE names the operand that is stored transposed, if any. "tf32x3" sums three products on
    the tensor cores, which keeps nearly all of float32's digits.
    """
    m, n, k = shape
    for top in range(0, m, M):
        rows = top + tl.arange(0, M)[:, None]
        for first in range(0, n, N):
            columns = first + tl.arange(0, N)[None, :]
            total = tl.zeros((M, N), tl.float32)
            for start in range(0, k, K):
                across, down = start + tl.arange(0, K)[None, :], start + tl.arange(0, K)[:, None]
                a = across * m + rows if TRANSPOSE == "left" else rows * k + across
                b = columns * k + down if TRANSPOSE == "right" else down * n + columns
                total = tl.dot(tl.load(left + a), tl.load(right + b), total, "tf32x3")
            total *= factor
            if share != 0:
                total += share * tl.load(added + rows * n + columns)
                tl.debug_barrier()  # since `added` may be `out`
            tl.store(out + rows * n + columns, total)
    tl.debug_barrier()


@triton.jit
def _tile(first, width, STRIDE: tl.constexpr):
    """For the columns from `first` on: their numbers, their places, and 1 for those in use."""
    columns = first + tl.arange(0, COLUMNS)[None, :]
    return columns, tl.arange(0, ROWS)[:, None] * STRIDE + columns, (columns < width).to(tl.float32)


@triton.jit
def finish(z, s, x, inverse_sigma, count, width, activation, epsilon,
           NORM: tl.constexpr, STRIDE: tl.constexpr):  # fmt: skip
    """From a linear output z: s is z normalised, and x is τ(s)."""
    rows = tl.arange(0, ROWS)[:, None]
    if NORM == "layer":
        sums = tl.zeros((ROWS, COLUMNS), tl.float32)
        for first in range(0, STRIDE, COLUMNS):
            sums += tl.load(z + _tile(first, width, STRIDE)[1])
        mean = tl.sum(sums, 1, True) / width
        sums = tl.zeros((ROWS, COLUMNS), tl.float32)
        for first in range(0, STRIDE, COLUMNS):
            columns, places, used = _tile(first, width, STRIDE)
            centred = (tl.load(z + places) - mean) * used
            sums += centred * centred
        factor = tl.rsqrt(tl.sum(sums, 1, True) / width + epsilon)
        tl.store(inverse_sigma + rows, factor)
    for first in range(0, STRIDE, COLUMNS):
        columns, places, used = _tile(first, width, STRIDE)
        value = tl.load(z + places)
        if NORM == "layer":
            value = (value - mean) * factor * used
        elif NORM == "batch":
            examples = (rows < count).to(tl.float32)
            value = (value - tl.sum(value * examples, 0, True) / count) * examples
            scale = tl.rsqrt(tl.sum(value * value, 0, True) / count + epsilon)
            tl.store(inverse_sigma + columns, scale)
            value *= scale
        tl.store(s + places, value)
        tl.store(x + places, activate(value, activation)[0] * used + (columns == width))
    tl.debug_barrier()


@triton.jit
def unwind(delta, g, s, x, inverse_sigma, count, width, activation, skip, at_z, at_s,
           NORM: tl.constexpr, STRIDE: tl.constexpr):  # fmt: skip
    """From the gradient g at x: `delta`, the gradient at z. It also writes x again.

    The gradient of a `skip` joins with the strength `at_z` or `at_s`. Through a normalisation, a
    gradient becomes (g − mean(g) − s · mean(g s)) / σ.
    """
    rows = tl.arange(0, ROWS)[:, None]
    mean, along = tl.zeros((ROWS, 1), tl.float32), tl.zeros((ROWS, 1), tl.float32)
    for first in range(0, STRIDE, COLUMNS):
        columns, places, used = _tile(first, width, STRIDE)
        value, gradient = tl.load(s + places), tl.load(g + places)
        output, derivative = activate(value, activation)
        tl.store(x + places, output * used + (columns == width))
        gradient *= derivative * used
        if at_s != 0:
            gradient += at_s * tl.load(skip + places)
        if NORM == "layer":  # which needs whole rows, so a second loop ends it
            mean += tl.sum(gradient, 1, True)
            along += tl.sum(gradient * value, 1, True)
        else:
            if NORM == "batch":
                common = tl.sum(gradient, 0, True) / count * (rows < count)
                common += tl.sum(gradient * value, 0, True) / count * value
                gradient = (gradient - common) * tl.load(inverse_sigma + columns)
            if at_z != 0:
                gradient += at_z * tl.load(skip + places)
        tl.store(delta + places, gradient)
    tl.debug_barrier()
    if NORM == "layer":
        mean, along, factor = mean / width, along / width, tl.load(inverse_sigma + rows)
        for first in range(0, STRIDE, COLUMNS):
            columns, places, used = _tile(first, width, STRIDE)
            gradient = tl.load(delta + places) - mean - tl.load(s + places) * along
            gradient *= factor * used
            if at_z != 0:
                gradient += at_z * tl.load(skip + places)
            tl.debug_barrier()  # several threads may read a number that one overwrites
            tl.store(delta + places, gradient)
        tl.debug_barrier()
