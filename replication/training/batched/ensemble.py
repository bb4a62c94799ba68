"""Many copies of one MLP as a single batched model, with a hand-written backward pass.

Signals are (runs, width, batch), so every operation serves all runs at once, and no run's numbers
ever reach another's. On a GPU the cost is the number of operations. So whatever need not wait for
the layer before is done for a whole *stack*, of consecutive layers of one shape: adding the biases,
differentiating the activation, and forming the weights' gradients.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

import torch
from torch import Tensor

from replication.networks import mlp
from replication.training.engine import value_and_derivative

Backward = Callable[[Tensor], Tensor]


def stack_parameters(network: mlp.MLP) -> list[Tensor]:
    """Each stack's weights (layers, 1, out, in) and biases (layers, 1, out, 1), in turn.

    The first layer is a stack of its own, since no activation feeds it.
    """
    first, *others = network.linears
    groups = [[first], *(list(group) for _, group in groupby(others, lambda x: x.weight.shape))]
    stacks = []
    for group in groups:
        weights, biases = zip(*(linear.parameters() for linear in group), strict=True)
        stacks += [torch.stack(weights)[:, None], torch.stack(biases)[:, None, :, None]]
    return stacks


class StackGradient(NamedTuple):
    """The weights' gradient is `gain` · `deltas` `inputs`ᵀ, and the biases' is `deltas` summed."""

    stack: int
    deltas: Tensor  # (layers, runs, out, batch)
    inputs: Tensor  # (layers, runs, in, batch)
    gain: float


class Ensemble:
    """The function of `network`, for each run's parameters in `stacks`.

    The activation c·τ(d·s + t) + b + m·s is computed as gain · (y + offset), where
    y = τ(d·s + t) + slope·s. The next product applies the gain for free, and its biases take in
    the offset. τ is the network's own, and its derivative is autograd's.
    """

    def __init__(self, network: mlp.MLP, stacks: list[Tensor]):
        self.architecture = architecture = network.architecture
        self.weights, self.biases = stacks[::2], stacks[1::2]
        self.matrices = [matrix for stack in self.weights for matrix in stack]
        self.projection = network.projection.expand(stacks[0].shape[1], -1, -1)
        self.skips_normalisation = architecture.skip_start == "linear"
        self.epsilon = mlp.EPSILON

        scale, offset, slope = architecture.activation.coefficients
        self.gain = scale or 1.0  # a dilution of 1 leaves nothing of τ
        self.curve, self.offset, self.slope = (each / self.gain for each in (scale, offset, slope))
        self.tape: list[tuple[Tensor, Backward]] = []  # the batch, then each layer's s

    def forward(self, batch: Tensor, training: bool = True) -> Tensor:
        """Outputs (runs, classes, n) for one `batch` (n, features) that all runs share."""
        strength, last = self.architecture.skip_strength, len(self.matrices) - 1
        s = skip = batch.T.expand(len(self.projection), -1, -1)
        tape = [(s, _unchanged)]
        for layer, z in enumerate(self._filled_with_biases(len(batch))):
            x, gain = (self._activate(s), self.gain) if layer else (s, 1.0)
            z.baddbmm_(self.matrices[layer], x, alpha=gain)
            if self._is_junction(layer) and layer == last:
                z.baddbmm_(self.projection, skip, alpha=strength)
            elif self._is_junction(layer) and layer > 0:
                z.add_(skip, alpha=strength)
            s, backward = self._normalise(z)
            if self._is_junction(layer):
                skip = z if self.skips_normalisation else s
            if training:
                tape.append((s, backward))
        self.tape = tape if training else []
        return s

    def backward(self, g: Tensor) -> Iterator[StackGradient]:
        """Each stack's gradient, from the last, given that of the latest `forward`'s outputs.

        A stack's weights are no longer needed when it is yielded, so they may be updated in place.
        """
        strength, last = self.architecture.skip_strength, len(self.matrices) - 1
        (signals, backwards), self.tape = zip(*self.tape, strict=True), []
        stop, skip = last + 1, g
        for stack in reversed(range(len(self.weights))):
            start, deltas = stop - len(self.weights[stack]), []
            if stack:
                fed = self._stack(signals[start:stop])
                inputs, derivatives = value_and_derivative(self._activate, fed)
            for layer in reversed(range(start, stop)):
                arrives = self._is_junction(layer) and layer < last
                if arrives and not self.skips_normalisation:
                    g.add_(skip, alpha=strength)
                delta = backwards[layer + 1](g)
                if arrives and self.skips_normalisation:
                    delta.add_(skip, alpha=strength)
                if self._is_junction(layer):
                    skip = self.projection.mT @ delta if layer == last else delta
                if layer:
                    g = torch.empty_like(signals[layer])
                    g.baddbmm_(self.matrices[layer].mT, delta, beta=0, alpha=self.gain)
                    g.mul_(derivatives[layer - start])
                deltas.insert(0, delta)
            if stack:
                inputs = inputs + self.offset if self.offset else inputs
                yield StackGradient(stack, self._stack(deltas), inputs, self.gain)
            else:
                yield StackGradient(stack, self._stack(deltas), signals[0][None], 1.0)
            stop = start

    def _is_junction(self, layer: int) -> bool:
        return self.architecture.skip_strength > 0 and layer % 2 == 0

    def _activate(self, s: Tensor) -> Tensor:
        y = self.architecture.activation.unscaled(s) if self.curve else torch.zeros_like(s)
        return y.add(s, alpha=self.slope) if self.slope else y

    def _filled_with_biases(self, count: int) -> Iterator[Tensor]:
        """A signal for each layer, for its product to be added to."""
        for stack, (weights, biases) in enumerate(zip(self.weights, self.biases, strict=True)):
            if stack and self.offset:
                biases = biases.add(weights.sum(3, keepdim=True), alpha=self.gain * self.offset)
            yield from self._turn(
                self._turn(biases.expand(-1, -1, -1, count)).clone(
                    memory_format=torch.contiguous_format
                )
            )

    def _turn(self, signal: Tensor) -> Tensor:
        """To or from the signal's order in memory, which has the normalised axis last."""
        return signal.mT if self.architecture.normalisation == "layer" else signal

    def _stack(self, signals: Sequence[Tensor]) -> Tensor:
        if len(signals) == 1:
            return signals[0][None]
        return self._turn(torch.stack([self._turn(signal) for signal in signals]))

    def _normalise(self, z: Tensor) -> tuple[Tensor, Backward]:
        """Batchnorm is layer norm along the other axis, so one library kernel does either."""
        if self.architecture.normalisation == "none":
            return z, _unchanged
        rows, turn = self._turn(z), self._turn
        size = rows.shape[2:]
        n, mean, inverse_sigma = torch.native_layer_norm(rows, size, None, None, self.epsilon)

        def backward(g: Tensor) -> Tensor:
            saved, only_input = (rows, size, mean, inverse_sigma, None, None), [True, False, False]
            gradients = torch.ops.aten.native_layer_norm_backward(
                turn(g).contiguous(), *saved, only_input
            )
            return turn(gradients[0])

        return turn(n), backward


def _unchanged(gradient: Tensor) -> Tensor:
    return gradient
