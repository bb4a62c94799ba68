"""An epoch of training, and a pass over the validation set, each in one call from Python."""

from typing import NamedTuple

import numpy as np

from replication.training.compiled.exponential import exponentials
from replication.training.compiled.jit import entry_point, kernel, use_widest_vectors
from replication.training.compiled.passes import Buffers, Network, backward, forward
from replication.training.compiled.vectors import lanes_for, prefetch, transpose


class Examples(NamedTuple):
    """Batch b is the rows `order[borders[b] : borders[b + 1]]`."""

    inputs: np.ndarray
    labels: np.ndarray
    order: np.ndarray
    borders: np.ndarray


class Step(NamedTuple):
    """What turns outputs into an update. Under SGD, Adam's four arrays are empty."""

    output_scale: float
    size: float
    gradient: np.ndarray
    mean: np.ndarray
    square: np.ndarray
    steps: np.ndarray  # (1,): how many so far
    beta1: float
    beta2: float
    epsilon: float


@entry_point
def train_epoch(
    net: Network, room: Buffers, examples: Examples, step: Step, weights: np.ndarray
) -> None:
    for batch in range(len(examples.borders) - 1):
        rows = examples.order[examples.borders[batch] : examples.borders[batch + 1]]
        load(examples.inputs, rows, room)
        forward(net, weights, room)
        learn(net, room, examples.labels, rows, step, weights)


@kernel
def learn(
    net: Network,
    room: Buffers,
    labels: np.ndarray,
    rows: np.ndarray,
    step: Step,
    weights: np.ndarray,
) -> None:
    """Take a step, after the forward pass of the batch `rows`."""
    last, classes = len(room.s) - 1, net.widths[-1]
    outputs, g = room.s[last, :classes], room.g[last % 2, :classes]
    _cross_entropy_backward(outputs, labels, rows, step.output_scale, room, g)
    if len(step.gradient):
        backward(net, weights, room, 1.0, step.gradient)
        _adam(step, weights)
    else:  # the products that form SGD's gradient add it straight to the weights
        backward(net, weights, room, -step.size, weights)


@entry_point
def predict(
    net: Network, room: Buffers, examples: Examples, weights: np.ndarray, outputs: np.ndarray
) -> None:
    """Fill `outputs` (classes, examples)."""
    for batch in range(len(examples.borders) - 1):
        rows = examples.order[examples.borders[batch] : examples.borders[batch + 1]]
        load(examples.inputs, rows, room)
        forward(net, weights, room)
        for i in range(len(outputs)):
            for j in range(len(rows)):
                outputs[i, rows[j]] = room.s[-1, i, j]


@kernel
def load(inputs: np.ndarray, rows: np.ndarray, room: Buffers) -> None:
    """Put a batch in `room`, padded with its last example.

    A large data set is read from main memory, so each strip of examples asks for the next.
    """
    for j in range(len(room.used)):
        room.used[j], room.rows[j] = j < len(rows), rows[min(j, len(rows) - 1)]
    features, lanes, last = inputs.shape[1], lanes_for(inputs), len(room.rows) - 1
    whole = features - features % lanes
    for j in range(0, len(room.rows), 2 * lanes):
        for i in range(0, whole, lanes):
            transpose(inputs, room.rows, room.batch, i, j)
            transpose(inputs, room.rows, room.batch, i, j + lanes)
            for n in range(2 * lanes):
                prefetch(inputs, room.rows[min(j + 2 * lanes + n, last)], i)
    for i in range(whole, features):
        for j in range(len(room.rows)):
            room.batch[i, j] = inputs[room.rows[j], i]


@kernel
def _cross_entropy_backward(
    outputs: np.ndarray,
    labels: np.ndarray,
    rows: np.ndarray,
    scale: float,
    room: Buffers,
    g: np.ndarray,
) -> None:
    """g ← (softmax(outputs / scale) − one-hot labels) / (scale · batch size)."""
    real, (classes, columns) = g.dtype.type, g.shape
    largest, total, share = room.sums[0], room.sums[1], real(1 / (scale * len(rows)))
    for j in range(columns):
        largest[j], total[j] = outputs[0, j], 0
    for i in range(classes):
        for j in range(columns):
            largest[j] = max(largest[j], outputs[i, j])
    for i in range(classes):
        for j in range(columns):
            g[i, j] = exponentials((outputs[i, j] - largest[j]) / real(scale))[0]
            total[j] += g[i, j]
    for i in range(classes):
        for j in range(columns):
            g[i, j] = g[i, j] / total[j] * share * room.used[j]
    for j in range(len(rows)):
        g[labels[rows[j]], j] -= share


@kernel
def _adam(step: Step, weights: np.ndarray) -> None:
    """θ ← θ − η m̂ / (√v̂ + ε). It clears the gradient for the next step."""
    use_widest_vectors()
    real = weights.dtype.type
    _, size, gradient, mean, square, steps, beta1, beta2, epsilon = step
    steps[0] += 1
    rate = real(size / (1 - beta1 ** steps[0]))
    correction = real(1 / np.sqrt(1 - beta2 ** steps[0]))
    for i in range(len(weights)):
        mean[i] += real(1 - beta1) * (gradient[i] - mean[i])
        square[i] = real(beta2) * square[i] + real(1 - beta2) * gradient[i] * gradient[i]
        weights[i] -= rate * mean[i] / (np.sqrt(square[i]) * correction + real(epsilon))
        gradient[i] = 0
