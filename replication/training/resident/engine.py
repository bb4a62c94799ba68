"""What the kernel needs, made from a problem: padded weights and inputs, and room."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from replication.networks import mlp
from replication.networks.architecture import Architecture
from replication.training.compiled.engine import find_formula
from replication.training.engine import Engine
from replication.training.problem import Problem
from replication.training.resident import epoch, layers
from replication.training.schedule import Schedule

ROWS = layers.ROWS.value


class ResidentEngine(Engine):
    """SGD in float32, for the networks that it `fits`.

    Its weights are one vector: each layer's padded matrix in turn, with the biases as a column.
    """

    name = "resident"
    needs_card = True

    def __init__(self, problem: Problem, state: list[Tensor]):
        super().__init__(problem, state)
        network, design = problem.network, problem.network.architecture
        stride, features = _shapes(network)[0]
        self.train, self.validation = (
            _padded(F.pad(split.inputs, (0, 1), value=1), len(split) + ROWS, features)
            for split in (problem.train, problem.validation)
        )
        size = epoch.SCRATCH.value * ROWS * stride + design.depth * (ROWS * stride + ROWS + stride)
        self.room = state[0].new_zeros(self.runs, size)
        tau, strength = design.activation, float(design.skip_strength)
        self.design = (
            *(design.depth, network.widths[1], network.widths[-1]),
            _padded(network.projection, stride, stride),
            *((strength, 0.0) if design.skip_start == "linear" else (0.0, strength)),
            *(float(mlp.EPSILON), find_formula(tau, torch.float32)),
            *map(float, (tau.dilation, tau.shift, *tau.coefficients)),
            *(design.normalisation, features, stride),
        )

    @staticmethod
    def fits(architecture: Architecture, classes: int, schedule: Schedule) -> bool:
        """A batch and its logits must fit one tile, and the activation must have a formula."""
        is_small = classes <= layers.COLUMNS.value and schedule.batch_size <= ROWS
        return is_small and find_formula(architecture.activation, torch.float32) is not None

    @staticmethod
    def group_size(problem: Problem, runs: int) -> int:
        return runs

    @staticmethod
    def pack(network: mlp.MLP) -> list[Tensor]:
        matrices = [torch.column_stack(tuple(linear.parameters())) for linear in network.linears]
        pairs = zip(matrices, _shapes(network), strict=True)
        vector = torch.cat([_padded(matrix, *shape).flatten() for matrix, shape in pairs])
        return [vector.view(1, 1, 1, -1)]

    def unpack(self, state: list[Tensor], run: int) -> Tensor:
        """On the host, which has the whole vector after one copy."""
        network, rest, parts = self.problem.network, state[0][0, run, 0].cpu().numpy(), []
        for shape, (fan_in, fan_out) in zip(
            _shapes(network), pairwise(network.widths), strict=True
        ):
            matrix, rest = rest[: math.prod(shape)].reshape(shape), rest[math.prod(shape) :]
            parts += [matrix[:fan_out, :fan_in].ravel(), matrix[:fan_out, fan_in]]
        return torch.from_numpy(np.concatenate(parts))

    def train_epoch(self, number: int, step_sizes: Sequence[float]) -> None:
        sizes = self.problem.to_device(torch.tensor(step_sizes, dtype=torch.float32))
        order = self.problem.epoch_order(number)
        rows = F.pad(order, (0, ROWS))
        self._launch(self.train[rows], len(order), self.problem.train.labels[rows], sizes, None)

    def validation_outputs(self) -> Tensor:
        count = len(self.problem.validation)
        outputs = self.room.new_empty(self.runs, self.problem.network.widths[-1], count)
        self._launch(self.validation, count, None, None, outputs)
        if outputs.is_cuda:  # sleep, where a read would spin on a core that others need
            done = torch.cuda.Event(blocking=True)
            done.record()
            done.synchronize()
        return outputs

    def _launch(
        self, inputs: Tensor, count: int, labels: Any, step_sizes: Any, outputs: Tensor | None
    ) -> None:
        weights, batches = self.state[0], math.ceil(count / self.problem.schedule.batch_size)
        epoch.run_epoch[(self.runs,)](
            *(weights, weights.shape[-1], self.room, self.room.shape[-1], step_sizes, outputs),
            *(inputs, labels, count, batches, float(self.problem.output_scale), *self.design),
            TRAIN=outputs is None,
            num_warps=8,
            num_stages=1,  # loading tiles ahead would need more registers than a thread has
        )


def _shapes(network: mlp.MLP) -> list[tuple[int, int]]:
    """Of the padded matrices: whole tiles, with at least one spare column for the biases."""
    features, width = network.widths[:2]
    stride = 32 if width < 32 else 64 * (width // 64 + 1)
    return [(stride, 64 * (features // 64 + 1)), *[(stride, stride)] * (len(network.widths) - 2)]


def _padded(matrix: Tensor, rows: int, columns: int) -> Tensor:
    return F.pad(matrix, (0, columns - matrix.shape[1], 0, rows - len(matrix))).contiguous()
