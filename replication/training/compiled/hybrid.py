"""The compiled engine with any nonlinearity τ: Python calls the network's own between the layers.

Autograd then differentiates it for all layers at once. So a layer costs τ's few operators, where
the batched engine needs dozens, whose overhead is most of a narrow network's time on a CPU.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from replication.training.compiled import epoch, passes
from replication.training.compiled.engine import CompiledEngine
from replication.training.compiled.jit import entry_point
from replication.training.derivatives import value_and_derivative
from replication.training.problem import Problem


class HybridEngine(CompiledEngine):
    """In the activation c·τ(u) + b + m·s, where u = d·s + t, kernels compute all but τ."""

    name = "hybrid"
    compiles_activation = False

    def __init__(self, problem: Problem, state: list[Tensor]):
        super().__init__(problem, state)
        self.tau = replace(problem.network.architecture.activation, dilation=1, shift=0).unscaled
        self.u = torch.ones_like(torch.from_numpy(self.room.s))
        widths = problem.network.widths[1:-1]
        self.hidden_u = [self.u[layer, :width] for layer, width in enumerate(widths)]

    def train_run(self, examples: epoch.Examples, step: epoch.Step, weights: np.ndarray) -> None:
        for rows in self._forward_passes(examples, weights):
            derivatives = value_and_derivative(self.tau, self.u[:-1])[1].contiguous().numpy()
            _learn(self.network, self.room, derivatives, examples.labels, rows, step, weights)

    def predict_run(self, weights: np.ndarray, outputs: np.ndarray) -> None:
        for rows in self._forward_passes(self.validation, weights):
            outputs[:, rows] = self.room.s[-1, : len(outputs), : len(rows)]

    @torch.no_grad()
    def _forward_passes(
        self, examples: epoch.Examples, weights: np.ndarray
    ) -> Iterator[np.ndarray]:
        """Each batch's rows, once its signals are in `room`."""
        net, room, u = self.network, self.room, self.u.numpy()
        for start, stop in pairwise(examples.borders):
            rows = examples.order[start:stop]
            _load(room, rows, examples.inputs)
            _forward_layer(net, room, 0, room.batch, u, weights)
            for layer, argument in enumerate(self.hidden_u, start=1):
                _forward_layer(net, room, layer, self.tau(argument).numpy(), u, weights)
            yield rows


@entry_point
def _load(room: passes.Buffers, rows: np.ndarray, inputs: np.ndarray) -> None:
    epoch.load(inputs, rows, room)


@entry_point
def _forward_layer(
    net: passes.Network,
    room: passes.Buffers,
    layer: int,
    y: np.ndarray,
    u: np.ndarray,
    weights: np.ndarray,
) -> None:
    """From the layer before's y = τ(u) to this layer's u."""
    _, dilation, shift, scale, offset, slope = net.activation
    x = room.batch
    if layer:
        x, s = room.x[layer - 1], room.s[layer - 1, : net.widths[layer]]
        if y.shape != s.shape:
            raise ValueError("an activation must keep the shape of its input")
        for i in range(s.size):
            x.flat[i] = scale * y.flat[i] + (offset + slope * s.flat[i])
    passes.forward_layer(net, weights, room, layer, x)
    s, argument = room.s[layer, : net.widths[layer + 1]], u[layer]
    for i in range(s.size):
        argument.flat[i] = dilation * s.flat[i] + shift


@entry_point
def _learn(
    net: passes.Network,
    room: passes.Buffers,
    derivatives: np.ndarray,
    labels: np.ndarray,
    rows: np.ndarray,
    step: epoch.Step,
    weights: np.ndarray,
) -> None:
    """Take a step, given τ′(u) for every hidden layer."""
    _, dilation, _, scale, _, slope = net.activation
    for i in range(derivatives.size):
        room.derivatives.flat[i] = scale * dilation * derivatives.flat[i] + slope
    epoch.learn(net, room, labels, rows, step, weights)
