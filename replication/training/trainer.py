"""Training one network at many step sizes at once."""

import copy
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

from replication.networks.mlp import MLP
from replication.numerics import batches
from replication.training.ensemble import Ensemble, layers_of
from replication.training.optimisers import OPTIMISERS, SGD, Adam
from replication.training.problem import Problem
from replication.training.replay import Replay, own_stream
from replication.training.schedule import Action, Progress


@dataclass(frozen=True)
class TrainedRun:
    """A finished run, with its state at its lowest validation error."""

    progress: Progress
    state: list[Tensor]

    def network(self, untrained: MLP) -> MLP:
        """A copy of `untrained` with this run's weights."""
        network = copy.deepcopy(untrained)
        layers = layers_of(self.state[: len(self.state) // 2 * 2])  # optimiser state follows them
        with torch.no_grad():
            for linear, (weights, biases) in zip(network.linears, layers, strict=False):
                weight, bias = linear.parameters()
                weight.copy_(weights[0])
                bias.copy_(biases[0, :, 0])
        return network


class Cohort:
    """The runs that are being trained together, and the best state of each so far."""

    def __init__(self, problem: Problem, state: list[Tensor], best: list[Tensor]):
        self.problem, self.state, self.best = problem, state, best
        self.optimiser = OPTIMISERS[problem.optimiser](problem.network, state)
        runs = state[0].shape[1]
        self.step_sizes = state[0].new_zeros(runs, 1, 1)
        self.mistakes = state[0].new_zeros(runs)
        self.validation_rows = torch.arange(len(problem.validation), device=state[0].device)
        # Plain functions, not methods: a reference cycle would keep finished graphs alive.
        self.step = Replay(partial(_step, problem, self.optimiser, self.step_sizes), state)
        count = partial(_count_mistakes, problem, self.optimiser.ensemble, self.mistakes)
        self.count_mistakes = Replay(count, [self.mistakes])

    @classmethod
    def start(cls, problem: Problem, runs: int) -> "Cohort":
        state = OPTIMISERS[problem.optimiser].initial_state(problem.network, runs)
        return cls(problem, state, [tensor.clone() for tensor in state])

    def train_epoch(self, epoch: int) -> None:
        for rows in self.problem.epoch_batches(epoch):
            self.step(rows)

    def validate(self) -> Tensor:
        """Each run's number of mistakes, still on the device; NaN if an output is not finite."""
        self.mistakes.zero_()
        for rows in batches(self.validation_rows, self.problem.schedule.batch_size):
            self.count_mistakes(rows)
        return self.mistakes

    def act(self, actions: Sequence[Action]) -> None:
        """Save or rewind each run, as its action says."""
        moves = ((Action.SAVE, self.state, self.best), (Action.REWIND, self.best, self.state))
        for wanted, sources, targets in moves:
            if wanted in actions:
                chosen = torch.tensor([action is wanted for action in actions]).view(-1, 1, 1)
                chosen = chosen.to(self.mistakes.device, non_blocking=True)
                for source, target in zip(sources, targets, strict=True):
                    torch.where(chosen, source, target, out=target)

    def narrowed(self, slots: list[int]) -> "Cohort":
        return Cohort(self.problem, _select(self.state, slots), _select(self.best, slots))


def _step(problem: Problem, optimiser: SGD | Adam, step_sizes: Tensor, rows: Tensor) -> None:
    outputs = optimiser.ensemble.forward(problem.train.inputs.index_select(0, rows))
    classes = torch.arange(outputs.shape[1], device=rows.device).unsqueeze(1)
    targets = (classes == problem.train.labels.index_select(0, rows)).to(outputs.dtype)
    scale = problem.output_scale
    optimiser.step((outputs / scale).softmax(1).sub_(targets).div_(scale * len(rows)), step_sizes)


def _count_mistakes(problem: Problem, ensemble: Ensemble, total: Tensor, rows: Tensor) -> None:
    outputs = ensemble.forward(problem.validation.inputs.index_select(0, rows))
    wrong = outputs.max(1).indices != problem.validation.labels.index_select(0, rows)
    total += wrong.sum(1) + (0 * outputs).sum((1, 2))  # 0·∞ is NaN too


def train(problem: Problem, step_sizes: Sequence[float]) -> list[TrainedRun]:
    """A run from each starting step size, each following the schedule as if it were alone."""
    device = problem.train.inputs.device
    with own_stream(device), flushed_denormals():
        cohort = Cohort.start(problem, len(step_sizes))
        untrained = _errors(cohort)[0]
        runs = [Progress(problem.schedule, step, min(1.0, untrained)) for step in step_sizes]

        members, results, epoch = dict(enumerate(runs)), {}, 0
        while members:
            _epoch(cohort, list(members.values()), epoch)
            epoch += 1
            live = [slot for slot, run in enumerate(members.values()) if not run.finished]
            # On a GPU an idle run costs less than capturing new graphs, until half are idle.
            if len(live) <= (len(members) // 2 if device.type == "cuda" else len(members) - 1):
                for slot, (number, run) in enumerate(members.items()):
                    if run.finished:
                        results[number] = TrainedRun(run, _select(cohort.best, [slot]))
                members = {number: run for number, run in members.items() if not run.finished}
                cohort = cohort.narrowed(live)
    return [results[number] for number in range(len(runs))]


def _epoch(cohort: Cohort, runs: list[Progress], epoch: int) -> None:
    step_sizes = torch.tensor([run.current_step_size for run in runs], dtype=torch.float64)
    cohort.step_sizes.copy_(step_sizes.to(cohort.step_sizes.dtype).view(-1, 1, 1))
    cohort.train_epoch(epoch)
    pairs = zip(runs, _errors(cohort), strict=True)
    cohort.act([Action.CONTINUE if run.finished else run.advance(error) for run, error in pairs])


def _errors(cohort: Cohort) -> list[float]:
    return [count / len(cohort.problem.validation) for count in cohort.validate().tolist()]


def _select(state: list[Tensor], slots: list[int]) -> list[Tensor]:
    return [tensor[:, slots].contiguous() for tensor in state]


@contextmanager
def flushed_denormals() -> Iterator[None]:
    """Round subnormal numbers to 0. Saturated networks make many, and CPUs crawl through them."""
    already = bool(torch.tensor(torch.finfo(torch.float32).tiny) / 2 == 0)
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(already)
