"""Training one network at many step sizes at once."""

import copy
import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from replication.networks.mlp import MLP
from replication.training.cpu import flushed_denormals, keep_freed_memory
from replication.training.engine import Engine, OperatorEngine
from replication.training.ensemble import layers_of
from replication.training.fused import FusedEngine, kernel_for
from replication.training.optimisers import OPTIMISERS
from replication.training.problem import Problem
from replication.training.replay import own_stream
from replication.training.schedule import Action, Progress

CACHE = 2**18  # bytes for one signal, so that a few fit in a core's second-level cache

MakeEngine = Callable[[Problem, list[Tensor], Tensor], Engine]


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


def best_engine(problem: Problem, state: list[Tensor], step_sizes: Tensor) -> Engine:
    if launch := kernel_for(problem):
        return FusedEngine(problem, state, step_sizes, launch)
    return OperatorEngine(problem, state, step_sizes)


@dataclass
class Cohort:
    """The runs that are being trained together, and the best state of each so far."""

    problem: Problem
    make_engine: MakeEngine
    state: list[Tensor]
    best: list[Tensor]

    def __post_init__(self) -> None:
        self.step_sizes = self.state[0].new_zeros(self.state[0].shape[1], 1, 1)
        self.engine = self.make_engine(self.problem, self.state, self.step_sizes)

    @classmethod
    def start(cls, problem: Problem, runs: int, engine: MakeEngine = best_engine) -> "Cohort":
        keep_freed_memory()
        state = OPTIMISERS[problem.optimiser].initial_state(problem.network, runs)
        return cls(problem, engine, state, [tensor.clone() for tensor in state])

    def advance(self, runs: list[Progress], epoch: int) -> None:
        """Train for an epoch, and do with each run what its schedule then says."""
        step_sizes = [[[run.current_step_size]] for run in runs]
        self.step_sizes.copy_(torch.tensor(step_sizes, dtype=self.step_sizes.dtype))
        self.engine.train_epoch(epoch)
        pairs = zip(runs, self.errors(), strict=True)
        self.act([Action.CONTINUE if run.finished else run.advance(error) for run, error in pairs])

    def errors(self) -> list[float]:
        """The only read from the device in an epoch."""
        mistakes = self.engine.count_mistakes()
        if mistakes.is_cuda:  # a copy that has to wait holds up the copies of other streams
            torch.cuda.current_stream().synchronize()
        return [count / len(self.problem.validation) for count in mistakes.tolist()]

    def act(self, actions: Sequence[Action]) -> None:
        moves = ((Action.SAVE, self.state, self.best), (Action.REWIND, self.best, self.state))
        for wanted, sources, targets in moves:
            if wanted in actions:
                chosen = torch.tensor([[[action is wanted]] for action in actions])
                chosen = chosen.to(self.step_sizes.device)
                for source, target in zip(sources, targets, strict=True):
                    torch.where(chosen, source, target, out=target)

    def narrowed(self, slots: list[int]) -> "Cohort":
        return replace(self, state=_select(self.state, slots), best=_select(self.best, slots))


def train(
    problem: Problem, step_sizes: Sequence[float], engine: MakeEngine = best_engine
) -> list[TrainedRun]:
    """A run from each starting step size, each following the schedule as if it were alone."""
    with own_stream(problem.train.inputs.device), flushed_denormals():
        untrained = min(1.0, Cohort.start(problem, 1, engine).errors()[0])  # 1 in place of NaN
        runs = [Progress(problem.schedule, step, untrained) for step in step_sizes]
        size = _cohort_size(problem, len(runs))
        groups = (runs[first : first + size] for first in range(0, len(runs), size))
        return [trained for group in groups for trained in _train_together(problem, group, engine)]


def _cohort_size(problem: Problem, runs: int) -> int:
    """All the runs, unless on a CPU their signals would outgrow its cache: wide ones gain little
    from company, and lose much by going to memory."""
    inputs = problem.train.inputs
    signal = problem.network.widths[1] * problem.schedule.batch_size * inputs.element_size()
    return max(1, CACHE // signal) if inputs.is_cpu else runs


def _train_together(problem: Problem, runs: list[Progress], engine: MakeEngine) -> list[TrainedRun]:
    cohort, members, results = Cohort.start(problem, len(runs), engine), dict(enumerate(runs)), {}
    for epoch in itertools.count():
        cohort.advance(list(members.values()), epoch)
        live = [slot for slot, run in enumerate(members.values()) if not run.finished]
        # An idle run costs less than capturing new graphs, until half of them are idle.
        idle, bearable = (
            len(members) - len(live),
            len(live) if cohort.engine.costly_to_rebuild else 1,
        )
        if live and idle < bearable:
            continue
        for slot, (number, run) in enumerate(members.items()):
            if run.finished:
                results[number] = TrainedRun(run, _select(cohort.best, [slot]))
        if not live:
            break
        members = {number: run for number, run in members.items() if not run.finished}
        cohort = cohort.narrowed(live)
    return [results[number] for number in range(len(runs))]


def _select(state: list[Tensor], slots: list[int]) -> list[Tensor]:
    index = torch.tensor(slots).to(state[0].device)
    return [tensor.index_select(1, index) for tensor in state]
