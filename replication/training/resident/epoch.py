# mypy: disable-error-code="assignment, no-untyped-def"
"""The kernel: a pass over all batches, with one thread block for each run.

A run's weights are, for each layer, its matrix (outputs, inputs) and then its biases, all padded.
Its room holds a skip, two gradients that take turns, and each layer's s, x and 1/σ.
"""

import triton
import triton.language as tl

from replication.training.resident.layers import COLUMNS, ROWS, finish, product, unwind


@triton.jit
def _weights(weights, number, depth, features, stride):
    """A layer's matrix and biases, and its padded numbers of inputs and outputs."""
    fan_in = tl.where(number == 0, features, stride)
    fan_out = tl.where(number == depth - 1, COLUMNS, stride)
    start = tl.where(number == 0, 0, stride * (features + 1 + (number - 1) * (stride + 1)))
    matrix = weights + tl.multiple_of(start, COLUMNS)
    fan_in, fan_out = tl.multiple_of(fan_in, COLUMNS), tl.multiple_of(fan_out, COLUMNS)
    return matrix, matrix + fan_in * fan_out, fan_in, fan_out


@triton.jit
def _signals(room, number, stride):
    """A layer's s, x and 1/σ."""
    s = room + 3 * ROWS * stride + number * (2 * ROWS * stride + ROWS + stride)
    return s, s + ROWS * stride, s + 2 * ROWS * stride


@triton.jit(
    do_not_specialize=[
        *("examples", "batches", "depth", "width", "classes"),
        *("formula", "normalisation", "skip_start"),
    ]
)
def run_epoch(
    all_weights, weights_size, all_room, room_size, step_sizes, outputs,
    inputs, labels, examples, batches, output_scale,
    depth, features, width, stride: tl.constexpr, classes, projection,
    formula, dilation, shift, scale, offset, slope,
    normalisation, epsilon, skip_strength, skip_start,
    M: tl.constexpr, N: tl.constexpr, K: tl.constexpr,
    WM: tl.constexpr, WN: tl.constexpr, WK: tl.constexpr,
    PRECISION: tl.constexpr, TRAIN: tl.constexpr,
):  # fmt: skip
    """Take an SGD step for each batch if TRAIN, and otherwise fill `outputs` (runs, classes, n).

    `inputs` are in the epoch's order, and ROWS spare rows follow them. Products that give signals
    take tiles of M × N × K, and those that give weights take WM × WN × WK.
    """
    run = tl.program_id(0).to(tl.int64)
    weights, room = all_weights + run * weights_size, all_room + run * room_size
    activation = formula, dilation, shift, scale, offset, slope
    rows, columns = tl.arange(0, ROWS)[:, None], tl.arange(0, COLUMNS)[None, :]
    skip, gradients = room, room + ROWS * stride

    for batch in range(batches):
        begin = batch * (examples // batches) + tl.minimum(batch, examples % batches)
        count = examples // batches + (batch < examples % batches)
        batch_inputs = inputs + begin.to(tl.int64) * features

        for number in range(depth):
            last, junction = number == depth - 1, (skip_strength != 0) & (number % 2 == 0)
            inner = junction & (number < depth - 1)
            matrix, bias, fan_in, fan_out = _weights(weights, number, depth, features, stride)
            layer = _signals(room, number, stride)
            below = batch_inputs if number == 0 else _signals(room, number - 1, stride)[1]
            product(layer[0], stride, below, fan_in, 1, matrix, 1, fan_in,
                    ROWS, fan_out, fan_in, 1.0, False, M, N, K, PRECISION)  # fmt: skip
            if junction & last:
                product(layer[0], stride, skip, stride, 1, projection, 1, stride,
                        ROWS, fan_out, fan_in, skip_strength, True, M, N, K, PRECISION)  # fmt: skip
            strength = tl.where(inner & (number > 0), skip_strength, 0.0)
            skips = skip, strength, tl.where(inner, skip_start, 0)
            extent = count, tl.where(last, classes, width), stride
            finish(layer, bias, skips, extent, normalisation, epsilon, activation)

        logits = tl.load(_signals(room, depth - 1, stride)[0] + rows * stride + columns)
        if not TRAIN:
            places = outputs + (run * classes + columns) * examples + begin + rows
            tl.store(places, logits, (rows < count) & (columns < classes))
            tl.debug_barrier()
        else:
            logits = tl.where(columns < classes, logits / output_scale, -float("inf"))
            odds = tl.exp(logits - tl.max(logits, 1, keep_dims=True))
            right = (columns == tl.load(labels + begin + rows)).to(tl.float32)
            slopes = (odds / tl.sum(odds, 1, True) - right) / (count * output_scale)
            tl.store(gradients + (depth - 1) % 2 * ROWS * stride + rows * stride + columns, slopes)
            tl.debug_barrier()

            step_size = tl.load(step_sizes + run)
            for back in range(depth):
                number = depth - 1 - back
                last, junction = back == 0, (skip_strength != 0) & (number % 2 == 0)
                inner = junction & (number < depth - 1)
                matrix, bias, fan_in, fan_out = _weights(weights, number, depth, features, stride)
                layer, g = _signals(room, number, stride), gradients + number % 2 * ROWS * stride
                strength = tl.where(inner, skip_strength, 0.0)
                skips = skip, strength, tl.where(inner, skip_start, 0)
                extent = count, tl.where(last, classes, width), stride
                unwind(g, layer, bias, skips, extent, normalisation, activation, last, step_size)
                if junction & last:
                    product(skip, stride, g, stride, 1, projection, stride, 1, ROWS,
                            fan_in, fan_out, skip_strength, False, M, N, K, PRECISION)  # fmt: skip
                if number > 0:
                    onward = gradients + (number - 1) % 2 * ROWS * stride
                    product(onward, stride, g, stride, 1, matrix, fan_in, 1,
                            ROWS, fan_in, fan_out, 1.0, False, M, N, K, PRECISION)  # fmt: skip
                below = batch_inputs if number == 0 else _signals(room, number - 1, stride)[1]
                product(matrix, fan_in, g, 1, stride, below, fan_in, 1,
                        fan_out, fan_in, ROWS, -step_size, True, WM, WN, WK, PRECISION)  # fmt: skip
