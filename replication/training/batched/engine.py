"""The steps of an ensemble. They never wait for the device, and on CUDA are replayed as graphs."""

from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor

from replication.networks.mlp import MLP
from replication.numerics import batches
from replication.training.batched.ensemble import Ensemble, stack_parameters
from replication.training.engine import Engine
from replication.training.optimisers import adam_step, weights_of
from replication.training.problem import Problem
from replication.training.replay import Replay

CACHE = 2**18  # bytes for one signal, so that a few fit in a core's second-level cache


class BatchedEngine(Engine):
    """Its weights are the stacks of an `Ensemble`."""

    name = "batched"

    def __init__(self, problem: Problem, state: list[Tensor]):
        super().__init__(problem, state)
        self.costly_to_rebuild = state[0].is_cuda
        ensemble = Ensemble(problem.network, weights_of(problem.optimiser, state))
        classes, count = problem.network.widths[-1], len(problem.validation)
        self.step_sizes = state[0].new_zeros(self.runs, 1, 1)
        self.outputs = state[0].new_zeros(self.runs, classes, count)
        self.validation_rows = torch.arange(count, device=state[0].device)
        # Plain functions, not methods: a reference cycle would keep finished graphs alive.
        self.step = Replay(partial(_step, problem, ensemble, state, self.step_sizes), state)
        self.predict = Replay(partial(_predict, problem, ensemble, self.outputs), [self.outputs])

    @staticmethod
    def group_size(problem: Problem, runs: int) -> int:
        """All, unless on a CPU their signals would outgrow its cache: wide ones gain little from
        company, and lose much by going to memory."""
        inputs = problem.train.inputs
        signal = problem.network.widths[1] * problem.schedule.batch_size * inputs.element_size()
        return max(1, CACHE // signal) if inputs.is_cpu else runs

    @staticmethod
    def pack(network: MLP) -> list[Tensor]:
        return stack_parameters(network)

    def unpack(self, state: list[Tensor], run: int) -> Tensor:
        stacks = [stack[:, run].flatten(1) for stack in weights_of(self.problem.optimiser, state)]
        pairs = zip(stacks[::2], stacks[1::2], strict=True)
        return torch.cat([torch.cat(pair, 1).flatten() for pair in pairs])

    def train_epoch(self, number: int, step_sizes: Sequence[float]) -> None:
        on_host = torch.tensor(step_sizes, dtype=self.step_sizes.dtype).view(-1, 1, 1)
        self.step_sizes.copy_(self.problem.to_device(on_host))
        for rows in self.problem.epoch_batches(number):
            self.step(rows)

    def validation_outputs(self) -> Tensor:
        for rows in batches(self.validation_rows, self.problem.schedule.batch_size):
            self.predict(rows)
        return self.outputs


@torch.no_grad()
def _step(
    problem: Problem, ensemble: Ensemble, state: list[Tensor], step_sizes: Tensor, rows: Tensor
) -> None:
    outputs, scale = (
        ensemble.forward(problem.train.inputs.index_select(0, rows)),
        problem.output_scale,
    )
    classes = torch.arange(outputs.shape[1], device=rows.device).unsqueeze(1)
    targets = (classes == problem.train.labels.index_select(0, rows)).to(outputs.dtype)
    g = (outputs / scale).softmax(1).sub_(targets).div_(scale * len(rows))

    if problem.optimiser == "Adam":
        gradients: list[Tensor] = []
        for _, deltas, inputs, gain in ensemble.backward(g):
            gradients[:0] = (deltas @ inputs.mT).mul_(gain), deltas.sum(3, keepdim=True)
        adam_step(state, gradients, step_sizes)
        return
    # Backpropagation is linear, so scaling its seed by η turns every gradient into SGD's step,
    # and the product that forms it can accumulate straight into the weights.
    for stack, deltas, inputs, gain in ensemble.backward(g.mul_(step_sizes)):
        weights = ensemble.weights[stack].view(-1, deltas.shape[2], inputs.shape[2])
        weights.baddbmm_(deltas.flatten(0, 1), inputs.flatten(0, 1).mT, alpha=-gain)
        ensemble.biases[stack].sub_(deltas.sum(3, keepdim=True))


@torch.no_grad()
def _predict(problem: Problem, ensemble: Ensemble, outputs: Tensor, rows: Tensor) -> None:
    batch = problem.validation.inputs.index_select(0, rows)
    outputs.index_copy_(2, rows, ensemble.forward(batch, training=False))
