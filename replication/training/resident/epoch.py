# mypy: disable-error-code="assignment, no-untyped-def"
"""The kernel: a pass over all batches, with one thread block for each run.

A run's weights are a matrix (STRIDE, FEATURES), and then a matrix (STRIDE, STRIDE) for each further
layer. Only s is kept for the backward pass: the other signals are few enough to stay in the cache.
"""

import triton
import triton.language as tl

from replication.training.resident.layers import COLUMNS, ROWS, finish, product, unwind

SCRATCH = tl.constexpr(6)  # signals: x, g, a projected skip, and the last three of z or of δ


@triton.jit
def _layer(weights, room, number, FEATURES: tl.constexpr, STRIDE: tl.constexpr):
    """Where a layer has its matrix (but for the first layer), its z or δ, its s, and its 1/σ."""
    matrix = weights + STRIDE * (FEATURES + (number - 1) * STRIDE)
    s = room + SCRATCH * ROWS * STRIDE + number * (ROWS * STRIDE + ROWS + STRIDE)
    return matrix, room + (3 + number % 3) * ROWS * STRIDE, s, s + ROWS * STRIDE


@triton.jit
def _activation(tau, last):
    """The last layer has none: it takes 0·τ(s) + s."""
    formula, dilation, shift, scale, offset, slope = tau
    inner = tl.where(last, 0.0, 1.0)
    return (
        tl.where(last, 0, formula), dilation, shift,
        inner * scale, inner * offset, tl.where(last, 1.0, slope),
    )  # fmt: skip


@triton.jit(do_not_specialize=["examples", "batches", "depth", "width", "classes", "formula"])
def run_epoch(
    all_weights, weights_size, all_room, room_size, step_sizes, outputs,
    inputs, labels, examples, batches, output_scale,
    depth, width, classes, projection, skip_from_z, skip_from_s, epsilon,
    formula, dilation, shift, scale, offset, slope,
    NORM: tl.constexpr, FEATURES: tl.constexpr, STRIDE: tl.constexpr, TRAIN: tl.constexpr,
):  # fmt: skip
    """Take an SGD step for each batch if TRAIN, and otherwise fill `outputs` (runs, classes, n).

    `inputs` are in the epoch's order, and ROWS spare rows follow them. A skip has one of the
    strengths `skip_from_z` and `skip_from_s`, and the other is 0.
    """
    TILE: tl.constexpr = 32 if STRIDE == 32 else 64
    run = tl.program_id(0).to(tl.int64)
    weights, room = all_weights + run * weights_size, all_room + run * room_size
    x, g, projected = room, room + ROWS * STRIDE, room + 2 * ROWS * STRIDE
    tau = formula, dilation, shift, scale, offset, slope
    rows, columns = tl.arange(0, ROWS)[:, None], tl.arange(0, COLUMNS)[None, :]

    for batch in range(batches):
        begin = batch * (examples // batches) + tl.minimum(batch, examples % batches)
        count = examples // batches + (batch < examples % batches)
        batch_inputs = inputs + begin.to(tl.int64) * FEATURES

        for number in range(depth):
            matrix, z, s, inverse_sigma = _layer(weights, room, number, FEATURES, STRIDE)
            last = number == depth - 1
            if number == 0:
                product(z, 1.0, batch_inputs, weights, 0.0, z, (ROWS, STRIDE, FEATURES),
                        "right", ROWS, TILE, 32)  # fmt: skip
            else:
                _, z_before, s_before, _sigma = _layer(
                    weights, room, tl.maximum(number - 2, 0), FEATURES, STRIDE
                )
                skip = tl.where(skip_from_z != 0, z_before, s_before)
                strength = tl.where(number % 2 == 0, skip_from_z + skip_from_s, 0.0)
                if last & (strength != 0):
                    product(projected, 1.0, skip, projection, 0.0, z, (ROWS, STRIDE, STRIDE),
                            "right", ROWS, TILE, 32)  # fmt: skip
                    skip = projected
                product(z, 1.0, x, matrix, strength, skip, (ROWS, STRIDE, STRIDE),
                        "right", ROWS, TILE, 32)  # fmt: skip
            finish(z, s, x, inverse_sigma, count, tl.where(last, classes, width),
                   _activation(tau, last), epsilon, NORM, STRIDE)  # fmt: skip

        logits = tl.load(x + rows * STRIDE + columns)
        if not TRAIN:
            places = outputs + (run * classes + columns) * examples + begin + rows
            tl.store(places, logits, (rows < count) & (columns < classes))
            tl.debug_barrier()
        else:
            logits = tl.where(columns < classes, logits / output_scale, -float("inf"))
            odds = tl.exp(logits - tl.max(logits, 1, keep_dims=True))
            right = (columns == tl.load(labels + begin + rows)).to(tl.float32)
            slopes = (odds / tl.sum(odds, 1, True) - right) / (count * output_scale)
            tl.store(g + rows * STRIDE + columns, tl.where(rows < count, slopes, 0.0))
            tl.debug_barrier()

            step = -tl.load(step_sizes + run)
            for back in range(depth):
                number = depth - 1 - back
                _matrix, delta, s, inverse_sigma = _layer(weights, room, number, FEATURES, STRIDE)
                above, delta_above, _s, _sigma = _layer(weights, room, number + 1, FEATURES, STRIDE)
                skip = _layer(weights, room, number + 2, FEATURES, STRIDE)[1]
                starts = tl.where((number % 2 == 0) & (back > 0), 1.0, 0.0)  # a skip
                if back > 0:
                    product(g, 1.0, delta_above, above, 0.0, g, (ROWS, STRIDE, STRIDE),
                            "none", ROWS, TILE, 32)  # fmt: skip
                if (back == 2) & (skip_from_z + skip_from_s != 0):
                    product(projected, 1.0, skip, projection, 0.0, g, (ROWS, STRIDE, STRIDE),
                            "none", ROWS, TILE, 32)  # fmt: skip
                    skip = projected
                unwind(delta, g, s, x, inverse_sigma, count, tl.where(back == 0, classes, width),
                       _activation(tau, back == 0), skip, starts * skip_from_z,
                       starts * skip_from_s, NORM, STRIDE)  # fmt: skip
                if back > 0:
                    product(above, step, delta_above, x, 1.0, above, (STRIDE, STRIDE, ROWS),
                            "left", TILE, TILE, 64)  # fmt: skip
            product(weights, step, _layer(weights, room, 0, FEATURES, STRIDE)[1], batch_inputs,
                    1.0, weights, (STRIDE, FEATURES, ROWS), "left", TILE, 64, 64)  # fmt: skip
