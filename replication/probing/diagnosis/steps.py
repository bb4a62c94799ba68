"""A forward pass as a graph of steps, each with its NLC and its DBC."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import torch
from torch import Tensor

from replication.numerics import Elementwise

GRID = 33  # points between the least and the greatest input of a unit
FAINT_RESPONSE = 0.005  # of an activation, to a change of 1 in its input


@dataclass
class Units:
    """An activation `function`, and the range of the `count` inputs that each unit was given."""

    function: Elementwise
    low: Tensor
    high: Tensor
    count: int

    @property
    def dead_share(self) -> float:
        """The share of the units whose output hardly moves over the whole range of their input."""
        span = self.high - self.low
        outputs = self.function(self.low + span * torch.linspace(0, 1, GRID).to(span)[:, None])
        response = outputs.amax(0) - outputs.amin(0)
        return float((response <= FAINT_RESPONSE * span.clamp(max=1)).float().mean())


@dataclass(eq=False)
class Step:
    """The output f of one of PyTorch's kernels, which `module` called.

    The kernel took the parameters `weights` and the outputs of `parents`. The model's input is the
    one step without parents.
    """

    module: str
    kernel: str
    parents: list["Step"]
    weights: dict[str, Tensor]
    shape: torch.Size
    channel_axis: tuple[int, int] | None = None  # with its length
    units: Units | None = None
    # Over the entries, the sums of 1, f², (f(other sample) − f)² and (J·u)².
    sums: Tensor = field(default_factory=lambda: torch.zeros(4, dtype=torch.float64))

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
        """Q J·u, for directions u that have the covariance of the model's inputs."""
        return math.sqrt(self.sums[3] / self.sums[0] / 2)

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

    def path(self, choose: Callable[["Step"], "Step"]) -> list["Step"]:
        """From the input to this step, where `choose` picks one parent of each step."""
        steps = [self]
        while steps[-1].parents:
            steps.append(choose(steps[-1]))
        return steps[::-1]

    def upstream(self, stop: Callable[["Step"], bool] = lambda _: False) -> Iterator["Step"]:
        """This step and those that lead to it, but not past a step that makes `stop` true."""
        waiting, seen = [self], {self}
        for step in waiting:
            yield step
            new = [] if stop(step) else [p for p in dict.fromkeys(step.parents) if p not in seen]
            seen.update(new)
            waiting += new
