"""Appendix C.3's search for the best starting step size.

The step sizes form a grid, η₀·3ᵏ. The paper trains with one after another, from small to large.
Here a GPU trains with several at once, and the paper's rule then reads their errors in order.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

from replication.networks.randomness import own_randomness
from replication.numerics import quadratic_mean
from replication.training.choice import choose_engine
from replication.training.copies import copy_network
from replication.training.problem import Problem
from replication.training.schedule import STEP_RATIO
from replication.training.trainer import TrainedRun, train

FIRST_RELATIVE_STEP = 3e-3  # the first update with η₀ changes the weights by this fraction
DESCENT = 3  # step sizes that are added below a grid whose smallest one is the best
LOWEST_EXPONENT = -12
GPU_LOOKAHEAD = 4  # runs trained before they are known to be needed; small ones are nearly free

Trainer = Callable[[Problem, Sequence[float]], list[TrainedRun]]


@dataclass(frozen=True)
class StoppingRule:
    """Stop after `fewest_runs` runs, once `patience` in a row have not lowered the error."""

    patience: int
    fewest_runs: int = 7

    def end(self, errors: Mapping[int, float], start: int) -> int:
        """One more than the last k that a search from k = `start` needs, given `errors` so far."""
        best = k = start
        while k < max(start + self.fewest_runs, best + self.patience + 1) and k in errors:
            if errors[k] < errors[best]:
                best = k
            k += 1
        return max(start + self.fewest_runs, best + self.patience + 1)


@dataclass(frozen=True)
class Search:
    """The runs that the rule looked at, smallest step first, and the epochs of all it trained."""

    runs: list[TrainedRun]
    epochs: int

    @property
    def engine(self) -> str:
        """Its name: "compiled", "hybrid", "batched", "resident" or "autograd"."""
        return self.best.engine

    @property
    def best(self) -> TrainedRun:
        """The run of lowest validation error; of several, that of the smallest step."""
        return min(self.runs, key=lambda run: run.progress.error)


def search_step_size(
    problem: Problem,
    rule: StoppingRule,
    lookahead: int | None = None,
    trainer: Trainer | None = None,
    *,
    batched: bool = False,
) -> Search:
    """Go up from η₀. If the smallest step size beats all others, start again from a smaller one.

    `lookahead` changes how many runs are trained together, and never which one is chosen.
    `batched` asks for the batched engine even on a CPU.
    """
    if lookahead is None:
        lookahead = GPU_LOOKAHEAD if problem.train.inputs.is_cuda else 0
    trainer = trainer or partial(train, engine=choose_engine(problem, batched))
    first_step, start = first_step_size(problem), 0
    trained: dict[int, TrainedRun] = {}  # by the exponent k
    while True:
        errors = {k: run.progress.error for k, run in trained.items()}
        grid = range(start, rule.end(errors, start))
        if any(k not in trained for k in grid):
            stop = grid.stop + (0 if grid[-1] in trained else lookahead)
            missing = [k for k in range(start, stop) if k not in trained]
            runs = trainer(problem, [first_step * STEP_RATIO**k for k in missing])
            trained.update(zip(missing, runs, strict=True))
        elif start > LOWEST_EXPONENT and all(errors[start] < errors[k] for k in grid[1:]):
            start -= DESCENT
        else:
            epochs = sum(run.progress.epochs for run in trained.values())
            return Search([trained[k] for k in grid], epochs)


def first_step_size(problem: Problem) -> float:
    """η₀, relative to the network: the best step sizes span more than ten orders of magnitude.

    An SGD update has length η‖∇θ‖. An Adam update moves each weight by about η.
    """
    parameters = list(problem.network.parameters())
    theta = torch.cat([parameter.detach().flatten() for parameter in parameters]).cpu().double()
    if problem.optimiser == "Adam":
        return FIRST_RELATIVE_STEP * float(quadratic_mean(theta))

    ratio = float(theta.norm() / _first_gradient(problem).norm())
    # Without a finite, non-zero gradient no step size can train, and the runs will record that.
    return FIRST_RELATIVE_STEP * (ratio if 0 < ratio < math.inf else 1.0)


def loss_step_size(problem: Problem) -> float:
    """1/‖∇θ‖², the SGD step size whose first update changes the loss by about 1."""
    size = float(_first_gradient(problem).norm())
    return size**-2 if 1e-100 < size < 1e100 else 1.0


def _first_gradient(problem: Problem) -> Tensor:
    """On a copy of the network, since a pass may change its statistics."""
    network, rows = copy_network(problem.network), problem.epoch_batches(0)[0]
    with own_randomness(problem.seed, rows.device):
        return problem.gradient(network, rows).cpu().double()
