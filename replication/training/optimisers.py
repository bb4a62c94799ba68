"""SGD and Adam for an ensemble, with a step size for each run.

An optimiser's `state` is all that a rewind restores: the parameter stacks, then anything of its
own. Every tensor in it has the runs on axis 1 and is updated in place.
"""

import torch
from torch import Tensor

from replication.networks.mlp import MLP
from replication.training.ensemble import Ensemble, layers_of, stack_parameters


class SGD:
    """θ ← θ − η ∇θ."""

    @staticmethod
    def initial_state(network: MLP, runs: int) -> list[Tensor]:
        return stack_parameters(network, runs)

    def __init__(self, network: MLP, state: list[Tensor]):
        self.ensemble = Ensemble(network, state)

    def step(self, output_gradient: Tensor, step_sizes: Tensor) -> None:
        # Backpropagation is linear, so scaling its seed by η turns every gradient into the step
        # itself, and the product that forms it can accumulate straight into the weights.
        for layer, delta, inputs, gain in self.ensemble.backward(output_gradient * step_sizes):
            weights, biases = self.ensemble.layers[layer]
            weights.baddbmm_(delta, inputs.mT, alpha=-gain)
            if self.ensemble.uses_biases:
                biases.sub_(delta.sum(2, keepdim=True))


class Adam:
    """θ ← θ − η m̂ / (√v̂ + ε), with the defaults of `torch.optim.Adam`."""

    BETA1, BETA2, EPSILON = 0.9, 0.999, 1e-8

    @staticmethod
    def initial_state(network: MLP, runs: int) -> list[Tensor]:
        stacks = stack_parameters(network, runs)
        moments = [torch.zeros_like(stack) for stack in 2 * stacks]
        return [*stacks, *moments, stacks[0].new_zeros(1, runs, 1, 1)]

    def __init__(self, network: MLP, state: list[Tensor]):
        count = len(state) // 3
        self.stacks, self.means = state[:count], state[count : 2 * count]
        self.squares, self.steps = state[2 * count : -1], state[-1]
        self.ensemble = Ensemble(network, self.stacks)
        self.gradients = [torch.zeros_like(stack) for stack in self.stacks]
        self.layer_gradients = layers_of(self.gradients)

    def step(self, output_gradient: Tensor, step_sizes: Tensor) -> None:
        for layer, delta, inputs, gain in self.ensemble.backward(output_gradient):
            weights, biases = self.layer_gradients[layer]
            weights.baddbmm_(delta, inputs.mT, beta=0, alpha=gain)
            if self.ensemble.uses_biases:
                torch.sum(delta, 2, keepdim=True, out=biases)

        self.steps += 1
        rate = step_sizes / (1 - self.BETA1**self.steps)
        correction = (1 - self.BETA2**self.steps).sqrt()
        tensors = zip(self.stacks, self.gradients, self.means, self.squares, strict=True)
        for stack, gradient, mean, square in tensors:
            mean.lerp_(gradient, 1 - self.BETA1)
            square.mul_(self.BETA2).addcmul_(gradient, gradient, value=1 - self.BETA2)
            size = torch.sqrt(square, out=gradient).div_(correction).add_(self.EPSILON)
            stack.addcmul_(torch.div(mean, size, out=gradient), rate, value=-1)


OPTIMISERS: dict[str, type[SGD] | type[Adam]] = {"SGD": SGD, "Adam": Adam}
