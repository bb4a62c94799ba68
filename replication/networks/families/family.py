"""A family as the studies hold it: checked, and with a name in keys for each of its networks."""

import copy
import json
import pickle
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from replication.errors import BadInput, require_one_of
from replication.networks.families.convnet import convnet
from replication.networks.families.transformer import transformer
from replication.networks.randomness import own_randomness
from replication.numerics import gaussian_like, generator
from replication.own_code import (
    files_read_afresh,
    import_callable,
    name_of_callable,
    pickled_by_value,
)
from replication.store.syntax import digest

Shape = tuple[int, ...]
Function = Callable[[np.random.Generator, Shape, int], nn.Module]

PAPER = "mlp"  # the name of the paper's sampler
# Each with the optimiser that such networks are usually trained with.
BUILT_IN: dict[str, tuple[Function, str]] = {
    "convnet": (convnet, "momentum"),
    "transformer": (transformer, "Adam"),
}
SCALES = (0.1, 1, 1, 3, 10, 100)  # of the inputs on which a network is tried


@dataclass(frozen=True)
class Member:
    """The network of a built-in `family` whose architecture is drawn with the seed `draw`."""

    family: str
    draw: int

    def build(self, seed: int, shape: Shape, classes: int) -> nn.Module:
        with own_randomness(seed):
            return BUILT_IN[self.family][0](np.random.default_rng(self.draw), shape, classes)


@dataclass(frozen=True)
class OwnMember:
    """A network that a reader's family has built. In keys it counts by `behaviour`."""

    behaviour: str
    pickled: bytes = field(compare=False, repr=False)
    fault: str = field(compare=False)  # what it raised when it was tried, if anything

    def build(self, seed: int, shape: Shape, classes: int) -> nn.Module:
        return pickle.loads(self.pickled)


@dataclass(frozen=True, eq=False)
class Family:
    """A function `(rng, input_shape, classes) -> nn.Module`, as it was when it was given."""

    name: str
    function: Function
    optimiser: str = "SGD"
    _tried: dict[tuple, OwnMember] = field(default_factory=dict, repr=False)

    @classmethod
    def of(cls, choice: Any) -> Self:
        """From a built-in family's name, from `module:function`, or from a function."""
        if isinstance(choice, cls):
            return choice
        if isinstance(choice, str) and ":" in choice:
            with files_read_afresh():
                return cls.of(import_callable(choice))
        for name, (function, optimiser) in BUILT_IN.items():
            if choice is function or choice == name:
                return cls(name, function, optimiser)
        if isinstance(choice, str):
            require_one_of("family", choice, [PAPER, *BUILT_IN, "module:function"])
        if not callable(choice) or isinstance(choice, nn.Module):
            raise BadInput(
                "family must be a function (rng, input_shape, classes) that returns a network, "
                f"not a {type(choice).__name__}"
            )
        name = name_of_callable(choice)
        return cls(name, pickle.loads(_pickled(choice, f"the family {name}")))

    @property
    def is_built_in(self) -> bool:
        return any(self.function is function for function, _ in BUILT_IN.values())

    def tried(self, draw: int, seed: int, shape: Shape, classes: int) -> OwnMember:
        """The network of these seeds. One that no study could use raises `BadInput`."""
        case = (draw, seed, shape, classes)
        if case not in self._tried:
            member = self._try(*case)
            if not self._tried and member != self._try(*case):
                raise BadInput(
                    f"the family {self.name} builds two networks from one seed; "
                    "draw from its `rng` and from PyTorch's generator only"
                )
            self._tried[case] = member
        return self._tried[case]

    def _try(self, draw: int, seed: int, shape: Shape, classes: int) -> OwnMember:
        with own_randomness(seed), torch.inference_mode(False), torch.enable_grad():
            try:
                network = self.function(np.random.default_rng(draw), shape, classes)
            except Exception as error:  # it is the reader's code, and may raise anything
                raise BadInput(
                    f"the family {self.name} fails for inputs {shape}: {cause(error)}"
                ) from error
            if not isinstance(network, nn.Module):
                kind = type(network).__name__
                raise BadInput(f"the family {self.name} returned a {kind}, not a torch.nn.Module")
            subject, fault = f"a network of the family {self.name}", ""
            network = network.to("cpu", torch.float32).train()
            inputs = gaussian_like(torch.empty(len(SCALES), *shape), generator("trial"))
            inputs *= torch.tensor(SCALES).view(-1, *[1] * len(shape))
            try:
                if any(map(nn.parameter.is_lazy, network.parameters())):
                    with torch.no_grad():
                        network.eval()(inputs.clone())
                signs = _responses(copy.deepcopy(network.train()), inputs, classes, subject)
            except BadInput:
                raise
            except Exception as error:  # noqa: BLE001 - it is the outcome of this network
                signs, fault = [], cause(error)
        tensors = [*network.parameters(), *network.buffers()]
        values = [_bytes(each) for each in tensors + signs if not nn.parameter.is_lazy(each)]
        described = traits_of(network), [each.requires_grad for each in tensors], fault
        behaviour = digest(b"".join([repr(described).encode(), *values]))
        return OwnMember(behaviour, _pickled(network, subject), fault)


def traits_of(network: nn.Module) -> dict[str, Any]:
    """The network's own `traits`. Unless they give its `depth`, that counts its weight matrices."""
    layers = sum(each.ndim > 1 for each in network.parameters())
    try:
        traits = {"depth": layers} | getattr(network, "traits", {})
        return json.loads(json.dumps(traits, default=lambda value: value.item()))
    except (TypeError, AttributeError, RuntimeError, ValueError) as error:
        raise BadInput("a network's `traits` must be a dict of numbers and strings") from error


def cause(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}".splitlines()[0]


def _responses(network: nn.Module, inputs: Tensor, classes: int, subject: str) -> list[Tensor]:
    """Outputs in both modes, and gradients. The weights are disturbed first, since one that starts
    at 0 would hide all that lies before it."""
    if not (weights := [each for each in network.parameters() if each.requires_grad]):
        raise BadInput(f"{subject} has no parameters to train")
    for each in weights:
        each.detach().add_(0.01 * gaussian_like(each, generator("disturbance")))
    outputs, wanted = network(inputs.clone()), (len(inputs), classes)
    found = tuple(outputs.shape) if isinstance(outputs, Tensor) else f"a {type(outputs).__name__}"
    if found != wanted:
        raise BadInput(
            f"{subject} must map inputs {tuple(inputs.shape)} to a tensor {wanted}, not to {found}"
        )
    if not outputs.requires_grad:
        raise BadInput(f"{subject} has an output without a gradient")
    probe = gaussian_like(outputs, generator("probe"))
    gradients = torch.autograd.grad(outputs, weights, probe, materialize_grads=True)
    return [outputs, *gradients, network.eval()(inputs.clone()), *network.buffers()]


def _bytes(tensor: Tensor) -> bytes:
    return tensor.detach().to_dense().numpy().tobytes()


def _pickled(value: object, subject: str) -> bytes:
    try:
        return pickled_by_value(value)
    except (pickle.PickleError, TypeError, RuntimeError) as error:
        raise BadInput(f"{subject} cannot be sent to a worker ({error})") from error
