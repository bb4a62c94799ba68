"""A forward pass as a graph of steps, each with its NLC and its DBC."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from statistics import NormalDist

import numpy as np
import torch
from torch import Tensor

from replication.numerics import Elementwise
from replication.probing import operations as kinds

SUMS = frozenset({"add", "sub"})
MATRIX_PRODUCTS = kinds.CONVOLUTIONS | kinds.LINEAR_MAPS | kinds.PRODUCTS
FAINT_RESPONSE = 0.005  # of an activation, to a change of 1 in its input
REACH = 3  # standard deviations of a unit's input, within which it must respond
HUGE = 1e300  # in place of infinity, which cannot be divided by itself
MILD_NLC = 1.1  # tanh has about this on standard normal input


@dataclass
class Units:
    """An activation `function`, and the range of the `count` inputs that each unit was given."""

    function: Elementwise
    low: Tensor
    high: Tensor
    count: int

    @property
    def dead_share(self) -> float:
        """The share of the units whose output hardly moves over the range of their input.

        The range of a few inputs is widened to what many would reach.
        """
        reached = NormalDist().inv_cdf(1 - 1 / (self.count + 2))
        span = (self.high - self.low) * max(1, REACH / reached)
        grid = torch.linspace(-0.5, 0.5, 33).to(span)[:, None]
        outputs = self.function((self.low + self.high) / 2 + span * grid)
        response = outputs.amax(0) - outputs.amin(0)
        return float((response <= FAINT_RESPONSE * span.clamp(max=1)).float().mean())

    def mild_scale(self, spread: float) -> float:
        """What to multiply an input of this `spread` by, for the function to be nearly linear.

        The answer is 1 for a function such as ReLU, which bends alike at every scale.
        """
        scales = 2 ** -torch.arange(0, 80, 0.25).to(self.low)
        normal = torch.special.ndtri(torch.linspace(0.001, 0.999, 500).to(self.low))
        inputs = spread * scales[:, None] * normal
        outputs = self.function(inputs)
        slopes = outputs.diff() / inputs.diff()
        mild = slopes.square().mean(1) * inputs.var(1) < MILD_NLC**2 * outputs.var(1)
        return float(scales[mild.int().argmax()])


@dataclass(eq=False)
class Step:
    """The output f of one of PyTorch's kernels, which `module` called.

    The kernel took the outputs of `parents`, multiplied by the parameters `weights`, and added the
    parameters `biases`. The model's input is the one step without parents.
    """

    module: str
    kernel: str
    parents: list["Step"]
    weights: dict[str, Tensor]
    biases: dict[str, Tensor]
    channel_axis: tuple[int, int] | None = None  # with its length
    units: Units | None = None
    entries: int = 0
    has_nan: bool = False
    # Over the entries, sums of 1, f², (f(other) − f)², and (J·u)² from a tiny and a large shift.
    sums: Tensor = field(default_factory=lambda: torch.zeros(5, dtype=torch.float64))

    @property
    def is_layer(self) -> bool:
        """Whether it has weights. They need not be parameters, as in weight normalisation."""
        return bool(self.weights) or (self.kernel in MATRIX_PRODUCTS and len(self.parents) == 1)

    @property
    def size(self) -> float:
        """Q f."""
        return math.sqrt(self.sums[1] / self.sums[0])

    @property
    def spread(self) -> float:
        """Q S f. Two samples differ by √2 times as much."""
        return math.sqrt(self.sums[2] / self.sums[0] / 2)

    @property
    def slope(self) -> float:
        """Q J·u, for directions u that have the covariance of the model's inputs.

        Both shifts can only miss slope. The large one smooths over many bends, and the tiny one
        seldom meets a cliff. So the greater result is the better.
        """
        return math.sqrt(self.sums[3:].max() / self.sums[0] / 2)

    @property
    def is_staircase(self) -> bool:
        """Whether f differs between inputs, and yet is flat at each of them."""
        return bool(self.spread and not self.sums[3])

    @property
    def dbc(self) -> float:
        return self.size / self.spread if self.spread else math.inf

    @property
    def nlc(self) -> float:
        """The covariance-weighted NLC from the model's input to here; 0 if f is constant."""
        return self.slope / self.spread if self.spread else 0.0

    @property
    def factor(self) -> float:
        """How many times this step raises the NLC."""
        before = max((each.nlc for each in self.parents), default=0)
        return self.nlc / before if before else 1.0

    def path(self, merit: Callable[["Step", "Step"], float]) -> list["Step"]:
        """From the input to this step, through the parents of the greatest merit(step, parent)."""
        steps = [self]
        for step in steps:
            if step.parents:
                steps.append(max(step.parents, key=lambda each: merit(step, each)))
        return steps[::-1]

    def upstream(self, stop: Callable[["Step"], object] = lambda _: False) -> Iterator["Step"]:
        """This step and those that lead to it, but not past a step that makes `stop` true."""
        waiting, seen = [self], {self}
        for step in waiting:
            yield step
            new = [] if stop(step) else [p for p in dict.fromkeys(step.parents) if p not in seen]
            seen.update(new)
            waiting += new


def lasting_rises(values: Sequence[float]) -> list[float]:
    """How many times each value exceeds the one before, as far as later values do not undo that.

    A skip connection undoes part of what happens in its branch. Values below 1 count as 1.

    >>> lasting_rises([1, 8, 2, 6])
    [1.0, 2.0, 1.0, 3.0]
    """
    floor = np.minimum.accumulate(np.clip(values, 1, HUGE)[::-1])[::-1]
    return (floor / np.append(1, floor[:-1])).tolist()
