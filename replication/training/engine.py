"""An engine takes the steps of an epoch for all runs at once. This one uses torch's operators."""

from functools import partial
from typing import Protocol

import torch
from torch import Tensor

from replication.numerics import batches
from replication.training.ensemble import Ensemble
from replication.training.optimisers import OPTIMISERS, SGD, Adam
from replication.training.problem import Problem
from replication.training.replay import Replay


class Engine(Protocol):
    """Made from a problem, an optimiser's state and the runs' step sizes (runs, 1, 1)."""

    costly_to_rebuild: bool

    def train_epoch(self, epoch: int) -> None:
        """Update the state in place."""

    def count_mistakes(self) -> Tensor:
        """Each run's validation mistakes, still on the device; NaN if an output is not finite."""


class OperatorEngine:
    """Runs on any device. On CUDA its steps are replayed as graphs."""

    def __init__(self, problem: Problem, state: list[Tensor], step_sizes: Tensor):
        self.problem, self.costly_to_rebuild = problem, step_sizes.is_cuda
        optimiser = OPTIMISERS[problem.optimiser](problem.network, state)
        self.mistakes = step_sizes.new_zeros(len(step_sizes))
        self.validation_rows = torch.arange(len(problem.validation), device=step_sizes.device)
        # Plain functions, not methods: a reference cycle would keep finished graphs alive.
        self.step = Replay(partial(_step, problem, optimiser, step_sizes), state)
        count = partial(_add_mistakes, problem, optimiser.ensemble, self.mistakes)
        self.add_mistakes = Replay(count, [self.mistakes])

    def train_epoch(self, epoch: int) -> None:
        for rows in self.problem.epoch_batches(epoch):
            self.step(rows)

    def count_mistakes(self) -> Tensor:
        self.mistakes.zero_()
        for rows in batches(self.validation_rows, self.problem.schedule.batch_size):
            self.add_mistakes(rows)
        return self.mistakes


@torch.inference_mode()  # which spares each small operation some bookkeeping
def _step(problem: Problem, optimiser: SGD | Adam, step_sizes: Tensor, rows: Tensor) -> None:
    outputs = optimiser.ensemble.forward(problem.train.inputs.index_select(0, rows))
    classes = torch.arange(outputs.shape[1], device=rows.device).unsqueeze(1)
    targets = (classes == problem.train.labels.index_select(0, rows)).to(outputs.dtype)
    scale = problem.output_scale
    optimiser.step((outputs / scale).softmax(1).sub_(targets).div_(scale * len(rows)), step_sizes)


@torch.inference_mode()
def _add_mistakes(problem: Problem, ensemble: Ensemble, total: Tensor, rows: Tensor) -> None:
    outputs = ensemble.forward(problem.validation.inputs.index_select(0, rows), training=False)
    wrong = outputs.max(1).indices != problem.validation.labels.index_select(0, rows)
    total += wrong.sum(1) + (0 * outputs).sum((1, 2))  # 0·∞ is NaN too
