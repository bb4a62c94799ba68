"""Training one network at many step sizes, each run on its own schedule."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from replication.memory import keep_freed_memory
from replication.training.choice import choose_engine
from replication.training.cpu import flushed_denormals
from replication.training.engine import Engine
from replication.training.problem import Network, Problem, with_weights
from replication.training.replay import own_stream
from replication.training.schedule import Action, Progress


@dataclass(frozen=True)
class TrainedRun:
    """A finished run. Its weights are vectors, as `with_weights` takes them."""

    progress: Progress
    engine: str
    best_weights: Tensor
    unrewound_weights: Tensor

    def network(self, untrained: Network) -> Network:
        """A copy of `untrained` with the weights of this run's lowest validation error."""
        return _trained(untrained, self.best_weights)

    def unrewound_network(self, untrained: Network) -> Network:
        """A copy with the last weights before the first rewind: no early stopping shaped them."""
        return _trained(untrained, self.unrewound_weights)


def _trained(untrained: Network, weights: Tensor) -> Network:
    return with_weights(untrained, weights.to(next(untrained.parameters()), copy=True)).eval()


def train(
    problem: Problem, step_sizes: Sequence[float], engine: type[Engine] | None = None
) -> list[TrainedRun]:
    """A run from each starting step size, each following the schedule as if it were alone."""
    keep_freed_memory()
    with own_stream(problem.train.inputs.device), flushed_denormals():
        return train_on_this_stream(problem, step_sizes, engine or choose_engine(problem))


def train_on_this_stream(
    problem: Problem, step_sizes: Sequence[float], engine: type[Engine]
) -> list[TrainedRun]:
    """`train` for threads that share a card, each of which has set its own CUDA stream."""
    untrained = min(1.0, engine.start(problem, 1).validation_errors()[0])  # 1 in place of NaN
    runs = [Progress(problem.schedule, step, untrained) for step in step_sizes]
    size = engine.group_size(problem, len(runs))
    groups = (runs[first : first + size] for first in range(0, len(runs), size))
    return [run for group in groups for run in _train_together(problem, group, engine)]


def _train_together(problem: Problem, runs: list[Progress], kind: type[Engine]) -> list[TrainedRun]:
    engine = kind.start(problem, len(runs))
    best = [tensor.clone() for tensor in engine.state]
    slots = list(range(len(runs)))  # the engine's runs, by their place in `runs`
    unrewound: dict[int, Tensor] = {}
    results: dict[int, TrainedRun] = {}
    for epoch in itertools.count():
        engine.train_epoch(epoch, [runs[number].current_step_size for number in slots])
        for slot, (number, error) in enumerate(zip(slots, engine.validation_errors(), strict=True)):
            if (run := runs[number]).finished:
                continue
            action = run.advance(error)
            if action is Action.SAVE:
                _copy(engine.state, best, slot)
            if number not in unrewound and (run.finished or action is Action.REWIND):
                unrewound[number] = engine.unpack(engine.state, slot)
            if run.finished:
                weights = engine.unpack(best, slot), unrewound[number]
                results[number] = TrainedRun(run, kind.name, *weights)
            elif action is Action.REWIND:
                _copy(best, engine.state, slot)

        live = [slot for slot, number in enumerate(slots) if number not in results]
        if not live:
            break
        # An idle run costs less than capturing new graphs, until half of them are idle.
        if len(slots) - len(live) >= (len(live) if engine.costly_to_rebuild else 1):
            engine, best = kind(problem, _select(engine.state, live)), _select(best, live)
            slots = [slots[slot] for slot in live]
    return [results[number] for number in range(len(runs))]


def _copy(sources: list[Tensor], targets: list[Tensor], slot: int) -> None:
    for source, target in zip(sources, targets, strict=True):
        target[:, slot] = source[:, slot]


def _select(state: list[Tensor], slots: list[int]) -> list[Tensor]:
    index = torch.tensor(slots).to(state[0].device)
    return [tensor.index_select(1, index) for tensor in state]
