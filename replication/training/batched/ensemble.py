"""Many copies of one MLP as a single batched model, with a hand-written backward pass.

Signals are (runs, width, batch), so every operation serves all runs at once, and no run's numbers
ever reach another's. Work that need not wait for the layer before is done a *block* of layers at a
time: adding the biases, differentiating the activation, and forming the weights' gradients. On a
GPU the cost is the number of operations, so a block is a whole stack of equal layers. On a CPU the
cost is memory traffic, so a block is one layer.
"""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

import torch
from torch import Tensor

from replication.networks import mlp
from replication.training.batched.normalisation import Backward, in_one_kernel, in_passes
from replication.training.derivatives import value_and_derivative, value_and_pullback


def stack_parameters(network: mlp.MLP) -> list[Tensor]:
    """For each stack of equal layers, weights (layers, 1, out, in) and biases (layers, 1, out, 1).

    The first layer is a stack of its own, since no activation feeds it.
    """
    first, *others = network.linears
    groups = [[first], *(list(group) for _, group in groupby(others, lambda x: x.weight.shape))]
    stacks = []
    for group in groups:
        weights, biases = zip(*(linear.parameters() for linear in group), strict=True)
        stacks += [torch.stack(weights)[:, None], torch.stack(biases)[:, None, :, None]]
    return stacks


class BlockGradient(NamedTuple):
    """The weights' gradient is `gain` · `deltas` `inputs`ᵀ, and the biases' is `deltas` summed."""

    block: int
    deltas: Tensor  # (layers · runs, out, batch)
    inputs: Tensor  # (layers · runs, in, batch)
    gain: float


class _Saved(NamedTuple):
    """What the backward pass needs of a layer. The activation made its input `x` of `s`."""

    s: Tensor
    x: Tensor
    activation_backward: Backward
    normalisation_backward: Backward


class Ensemble:
    """The function of `network`, for each run's parameters in `stacks`.

    The activation c·τ(d·s + t) + b + m·s is computed as gain · (x + offset), where
    x = τ(d·s + t) + slope·s. The next product applies the gain for free, and its biases take in
    the offset. τ is the network's own, and its derivative is autograd's.
    """

    def __init__(self, network: mlp.MLP, stacks: list[Tensor], whole_stacks: bool):
        self.architecture = architecture = network.architecture
        self.stacks, self.whole_stacks, self.runs = stacks, whole_stacks, stacks[0].shape[1]
        self.blocks = self.as_blocks(stacks)
        self.matrices = [matrix for stack in stacks[::2] for matrix in stack]
        self.projection = network.projection.expand(self.runs, -1, -1)
        self.skips_normalisation = architecture.skip_start == "linear"
        # The library's kernel wants the normalised axis last in memory.
        self.turned = whole_stacks and architecture.normalisation == "layer"

        scale, offset, slope = architecture.activation.coefficients
        self.gain = scale or 1.0  # a dilution of 1 leaves nothing of τ
        self.curve, self.offset, self.slope = (each / self.gain for each in (scale, offset, slope))
        self.tape: list[_Saved] = []

    def as_blocks(self, stacks: list[Tensor]) -> list[tuple[Tensor, Tensor]]:
        """Views of each block's weights (layers · runs, out, in) and biases."""
        return [
            block
            for weights, biases in zip(stacks[::2], stacks[1::2], strict=True)
            for block in zip(self._split(weights), self._split(biases), strict=True)
        ]

    def forward(self, batch: Tensor, training: bool = True) -> Tensor:
        """Outputs (runs, classes, n) for one `batch` (n, features) that all runs share."""
        strength, last = self.architecture.skip_strength, len(self.matrices) - 1
        s = x = skip = batch.T.expand(self.runs, -1, -1)
        self.tape = []
        for layer, z in enumerate(self._filled_with_biases(len(batch))):
            pullback: Backward = _unchanged
            if layer and training and not self.whole_stacks:
                x, pullback = value_and_pullback(self._activate, s)
            elif layer:
                x = self._activate(s)
            z.baddbmm_(self.matrices[layer], x, alpha=self.gain if layer else 1)
            if self._is_junction(layer) and layer == last:
                z.baddbmm_(self.projection, skip, alpha=strength)
            elif self._is_junction(layer) and layer > 0:
                z.add_(skip, alpha=strength)
            n, backward = self._normalise(z)
            if self._is_junction(layer):
                skip = z if self.skips_normalisation else n
            if training:
                self.tape.append(_Saved(s, x, pullback, backward))
            s = n
        return s

    def backward(self, g: Tensor) -> Iterator[BlockGradient]:
        """Each block's gradient, from the last, given that of the latest `forward`'s outputs.

        A block's weights are no longer needed when it is yielded, so they may be updated in place.
        """
        strength, last = self.architecture.skip_strength, len(self.matrices) - 1
        skip = g
        for block in reversed(range(len(self.blocks))):
            first = len(self.tape) - len(self.blocks[block][0]) // self.runs
            inputs, pullbacks = self._inputs_and_pullbacks(self.tape[first:])
            deltas: list[Tensor] = []
            for layer in reversed(range(first, len(self.tape))):
                saved = self.tape.pop()  # freed as we go, while its memory is still in the cache
                arrives = self._is_junction(layer) and layer < last
                if arrives and not self.skips_normalisation:
                    g.add_(skip, alpha=strength)
                delta = saved.normalisation_backward(g)
                if arrives and self.skips_normalisation:
                    delta.add_(skip, alpha=strength)
                if self._is_junction(layer):
                    skip = self.projection.mT @ delta if layer == last else delta
                if layer:
                    g = torch.empty_like(saved.s)
                    g.baddbmm_(self.matrices[layer].mT, delta, beta=0, alpha=self.gain)
                    g = pullbacks.pop()(g)
                deltas.insert(0, delta)
            if block and self.offset:
                inputs = inputs + self.offset
            yield BlockGradient(block, self._join(deltas), inputs, self.gain if block else 1.0)

    def _inputs_and_pullbacks(self, block: list[_Saved]) -> tuple[Tensor, list[Backward]]:
        """A block's inputs, and for each layer the map from ∂loss/∂x to ∂loss/∂s."""
        if not self.whole_stacks or block[0] is self.tape[0]:
            return block[0].x, [block[0].activation_backward]
        x, derivatives = value_and_derivative(self._activate, self._join([it.s for it in block]))
        return x, [each.mul for each in derivatives.split(self.runs)]

    def _is_junction(self, layer: int) -> bool:
        return self.architecture.skip_strength > 0 and layer % 2 == 0

    def _activate(self, s: Tensor) -> Tensor:
        x = self.architecture.activation.unscaled(s) if self.curve else torch.zeros_like(s)
        return x.add(s, alpha=self.slope) if self.slope else x

    def _normalise(self, z: Tensor) -> tuple[Tensor, Backward]:
        if self.architecture.normalisation == "batch":
            return in_one_kernel(z, 2, mlp.EPSILON)
        if self.architecture.normalisation == "layer":
            return (in_one_kernel if self.turned else in_passes)(z, 1, mlp.EPSILON)
        return z, _unchanged

    def _filled_with_biases(self, count: int) -> Iterator[Tensor]:
        """A signal for each layer, for its product to be added to."""
        for weights, biases in zip(self.stacks[::2], self.stacks[1::2], strict=True):
            if self.offset and weights is not self.stacks[0]:
                biases = biases.add(weights.sum(3, keepdim=True), alpha=self.gain * self.offset)
            for block in self._split(biases.expand(-1, -1, -1, count)):
                filled = self._turn(block).clone(memory_format=torch.contiguous_format)
                yield from self._turn(filled).split(self.runs)

    def _split(self, stack: Tensor) -> Sequence[Tensor]:
        return [stack.flatten(0, 1)] if self.whole_stacks else stack.unbind()

    def _join(self, signals: list[Tensor]) -> Tensor:
        if len(signals) == 1:
            return signals[0]
        return self._turn(torch.cat([self._turn(signal) for signal in signals]))

    def _turn(self, signal: Tensor) -> Tensor:
        """To or from the signal's order in memory."""
        return signal.mT if self.turned else signal


def _unchanged(gradient: Tensor) -> Tensor:
    return gradient
