"""What the kernel needs, made from a problem: padded weights and inputs, and room."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from replication.networks import mlp
from replication.networks.architecture import NORMALISATIONS, SKIP_STARTS
from replication.training.compiled.engine import find_formula
from replication.training.engine import Engine
from replication.training.problem import Problem
from replication.training.resident import epoch, layers

ROWS, COLUMNS = layers.ROWS.value, layers.COLUMNS.value


class Tiling(NamedTuple):
    """The tiles (m, n, k) of the products that give signals and weights, and a block's threads.

    "tf32x3" sums three products on the tensor cores, which keeps nearly all of float32's digits.
    """

    signals: tuple[int, int, int]
    weights: tuple[int, int, int]
    warps: int = 8
    stages: int = 3
    precision: str = "tf32x3"
    registers: int | None = None


# By the padded width that they serve up to.
TILINGS = {
    32: Tiling((256, 32, 32), (32, 32, 128)),
    64: Tiling((256, 32, 32), (64, 64, 64)),
    math.inf: Tiling((128, 64, 32), (64, 64, 32)),
}


class ResidentEngine(Engine):
    """SGD in float32, for batches of up to 256 and up to 32 classes. Its weights are one vector."""

    name = "resident"
    needs_card = True

    def __init__(self, problem: Problem, state: list[Tensor]):
        super().__init__(problem, state)
        network, design = problem.network, problem.network.architecture
        features, width, classes = (network.widths[each] for each in (0, 1, -1))
        stride, tau = _padded_size(width), design.activation
        self.train = _padded(problem.train.inputs, ROWS)
        self.validation = _padded(problem.validation.inputs, ROWS)
        self.room = state[0].new_zeros(
            self.runs, 3 * ROWS * stride + design.depth * (2 * ROWS * stride + ROWS + stride)
        )
        self.tiling = next(tiling for most, tiling in TILINGS.items() if stride <= most)
        self.design = (
            *(design.depth, _padded_size(features), width, stride, classes),
            _padded(network.projection),
            find_formula(tau, torch.float32),
            *map(float, (tau.dilation, tau.shift, *tau.coefficients)),
            *(NORMALISATIONS.index(design.normalisation), float(mlp.EPSILON)),
            *(float(design.skip_strength), 1 + SKIP_STARTS.index(design.skip_start)),
        )

    @staticmethod
    def group_size(problem: Problem, runs: int) -> int:
        return runs

    @staticmethod
    def pack(network: mlp.MLP) -> list[Tensor]:
        parts = [_padded(each.detach()).flatten() for each in network.parameters()]
        return [torch.cat(parts).view(1, 1, 1, -1)]

    def unpack(self, state: list[Tensor], run: int) -> Tensor:
        """On the host, which has the whole vector after one copy."""
        shapes = [each.shape for each in self.problem.network.parameters()]
        padded = [[_padded_size(size) for size in shape] for shape in shapes]
        parts = state[0][0, run, 0].cpu().split([math.prod(shape) for shape in padded])
        arrays = (part.numpy().reshape(shape) for part, shape in zip(parts, padded, strict=True))
        cut = (each[tuple(map(slice, shape))] for each, shape in zip(arrays, shapes, strict=True))
        return torch.from_numpy(np.concatenate([each.ravel() for each in cut]))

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
        weights, tiling = self.state[0], self.tiling
        batches = math.ceil(count / self.problem.schedule.batch_size)
        epoch.run_epoch[(self.runs,)](
            *(weights, weights.shape[-1], self.room, self.room.shape[-1], step_sizes, outputs),
            *(inputs, labels, count, batches, float(self.problem.output_scale), *self.design),
            *(*tiling.signals, *tiling.weights, tiling.precision),
            TRAIN=outputs is None,
            num_warps=tiling.warps,
            num_stages=tiling.stages,
            maxnreg=tiling.registers,
        )


def _padded_size(size: int) -> int:
    return COLUMNS * math.ceil(size / COLUMNS)


def _padded(values: Tensor, spare_rows: int = 0) -> Tensor:
    """With zeros, up to a multiple of COLUMNS along each axis."""
    pads = [pad for size in reversed(values.shape) for pad in (0, _padded_size(size) - size)]
    pads[-1] += spare_rows
    return F.pad(values, pads).contiguous()
