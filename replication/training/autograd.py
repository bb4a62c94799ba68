"""The engine of last resort: the network's own forward pass and loss, one run at a time.

It trains a network that a reader has edited into something that the fast engines do not compute.
"""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.utils import parameters_to_vector

from replication.networks.mlp import MLP
from replication.training import optimisers
from replication.training.engine import Engine
from replication.training.problem import Problem, predict, with_weights


class AutogradEngine(Engine):
    """Its weights are one vector, and a copy of the network for each run has views into it."""

    name = "autograd"

    def __init__(self, problem: Problem, state: list[Tensor]):
        super().__init__(problem, state)
        self.networks = [with_weights(problem.network, weights) for weights in state[0][0, :, 0]]

    @staticmethod
    def group_size(problem: Problem, runs: int) -> int:
        return 1

    @staticmethod
    def pack(network: MLP) -> list[Tensor]:
        return [parameters_to_vector(network.parameters()).view(1, 1, 1, -1)]

    def unpack(self, state: list[Tensor], run: int) -> Tensor:
        return state[0][0, run, 0].clone()

    def train_epoch(self, number: int, step_sizes: Sequence[float]) -> None:
        problem, rates = self.problem, self.state[0].new_tensor(step_sizes).view(-1, 1, 1)
        for rows in problem.epoch_batches(number):
            gradients = [problem.gradient(network.train(), rows) for network in self.networks]
            gradient = torch.stack(gradients).view_as(self.state[0])
            if problem.optimiser == "Adam":
                optimisers.adam_step(self.state, [gradient], rates)
            else:
                self.state[0].addcmul_(gradient, rates, value=-1)

    def validation_outputs(self) -> Tensor:
        inputs, batch_size = self.problem.validation.inputs, self.problem.schedule.batch_size
        return torch.stack([predict(each.eval(), inputs, batch_size).T for each in self.networks])
