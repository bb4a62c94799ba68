"""An engine takes an epoch's steps for some runs of one problem, each at its own step size."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar, Self

from torch import Tensor

from replication.networks.mlp import MLP
from replication.training.optimisers import initial_state
from replication.training.problem import Problem


class Engine(ABC):
    """`state` is all that a rewind restores: the weights, laid out as the engine likes, and then
    Adam's moments. Each of its tensors is (·, runs, ·, ·), and is updated in place."""

    name: ClassVar[str]
    costly_to_rebuild = False
    needs_card = False  # the others are checked on the CPU, wherever they train

    def __init__(self, problem: Problem, state: list[Tensor]):
        self.problem, self.state, self.runs = problem, state, state[0].shape[1]

    @classmethod
    def start(cls, problem: Problem, runs: int) -> Self:
        """An engine with `runs` copies of the untrained network."""
        weights = [each.detach().repeat(1, runs, 1, 1) for each in cls.pack(problem.network)]
        return cls(problem, initial_state(problem.optimiser, weights))

    @staticmethod
    @abstractmethod
    def group_size(problem: Problem, runs: int) -> int:
        """How many of `runs` are best trained together."""

    @staticmethod
    @abstractmethod
    def pack(network: MLP) -> list[Tensor]:
        """The network's weights, as the state of one run."""

    @abstractmethod
    def unpack(self, state: list[Tensor], run: int) -> Tensor:
        """A copy of a run's weights, as a vector in the order of the network's `parameters()`."""

    @abstractmethod
    def train_epoch(self, number: int, step_sizes: Sequence[float]) -> None:
        """Take a step for each batch of the epoch."""

    @abstractmethod
    def validation_outputs(self) -> Tensor:
        """(runs, classes, examples), still on the device."""

    def validation_errors(self) -> list[float]:
        """NaN for a run with an output that is not finite. The only read from the device."""
        outputs, labels = self.validation_outputs(), self.problem.validation.labels
        mistakes = (outputs.max(1).indices != labels).sum(1) + (0 * outputs).sum((1, 2))  # 0·∞ too
        return [count / len(labels) for count in mistakes.tolist()]
