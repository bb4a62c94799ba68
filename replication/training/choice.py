"""Choosing the fastest engine that computes what the network and its loss really do.

The fast engines have their own code for `MLP.operations` and `Problem.loss`, which readers edit.
"""

import math
import warnings
from dataclasses import replace

import torch
from torch import Tensor
from torch.nn.utils import parameters_to_vector

from replication.datasets.dataset import Split
from replication.errors import ReplicationError
from replication.networks.architecture import parameter_count
from replication.networks.mlp import MLP
from replication.numerics import gaussian_like, generator
from replication.store.code import Code
from replication.training.autograd import AutogradEngine
from replication.training.batched.engine import BatchedEngine
from replication.training.copies import copy_network, has_gradient_hooks
from replication.training.engine import Engine
from replication.training.problem import Problem, make_problem, with_weights
from replication.training.schedule import Schedule

EXAMPLES = 24  # in the batch of a check
# The fast engines have their own code for what these do, and no check of one step covers it all.
REWRITTEN = [f"replication.training.{name}" for name in ("autograd", "optimisers", "problem")]


def choose_engine(problem: Problem, batched: bool = False) -> type[Engine]:
    """On a CPU: compiled if it has the activation's formula, and otherwise hybrid. On any other
    device, or on demand: batched. For another family than the paper's: autograd.

    If that engine disagrees with the network, a warning says so, and autograd takes over.
    """
    if not isinstance(problem.network, MLP):
        return AutogradEngine
    if problem.optimiser == "momentum":
        return _fall_back("the fast engines have no momentum")
    inputs, code = problem.train.inputs, Code()
    if frozen := [
        name for name in code.patched if name.startswith("replication.training.compiled")
    ]:
        raise ReplicationError(
            f"{frozen[0]} was changed while Python ran, which its compiled code would ignore. "
            "Edit its file, and restart"
        )
    if edited := rewritten_edits(code):
        return _fall_back(f"{edited[0]} was edited")
    if not batched and inputs.is_cpu and inputs.dtype in (torch.float32, torch.float64):
        from replication.training.compiled.engine import CompiledEngine, find_formula
        from replication.training.compiled.hybrid import HybridEngine

        formula = find_formula(problem.network.architecture.activation, inputs.dtype)
        return checked(HybridEngine if formula is None else CompiledEngine, problem)
    return checked(BatchedEngine, problem)


def rewritten_edits(code: Code) -> list[str]:
    return [name for name in REWRITTEN if name in code.edited or name in code.patched]


def checked(engine: type[Engine], problem: Problem) -> type[Engine]:
    """`engine` if it computes this problem, and otherwise autograd's, with a warning."""
    network = problem.network
    trained = sum(each.numel() for each in network.parameters() if each.requires_grad)
    if type(network) is not MLP or trained != parameter_count(network.widths):
        difference = "class or parameters"
    elif has_gradient_hooks(network):
        difference = "gradient hooks"
    elif not _same_outputs(engine, problem):
        difference = "forward pass"
    elif not _same_step(engine, problem):
        difference = "forward pass, gradient or loss"
    else:
        return engine
    return _fall_back(f"the {engine.name} engine does not have this network's {difference}")


def _fall_back(reason: str) -> type[Engine]:
    warnings.warn(
        f"{reason}, so the {AutogradEngine.name} engine trains, which is up to ten times slower",
        stacklevel=3,
    )
    return AutogradEngine


@torch.no_grad()
def _same_outputs(engine: type[Engine], problem: Problem) -> bool:
    """On the network itself. A chaotic one amplifies rounding, so the engine may differ from it
    by a multiple of what it differs from itself when its weights' last bits change."""
    dtype, rng = problem.train.inputs.dtype, generator("check")
    batch = problem.train.take(range(min(EXAMPLES, len(problem.train)))).to("cpu", dtype)
    weights = parameters_to_vector(problem.network.parameters()).cpu()
    network = with_weights(problem.network, weights)
    small = replace(problem, network=network, train=batch, validation=batch, schedule=Schedule())
    trainer = _start(engine, replace(small, optimiser="SGD"), problem.train.inputs.device)
    found = trainer.validation_outputs()[0].T.cpu()
    expected, resolution = network(batch.inputs), torch.finfo(dtype).eps
    weights *= 1 + 4 * resolution * gaussian_like(weights, rng)
    noise = _distance(network(batch.inputs), expected)
    return not noise < 1e-3 or _distance(found, expected) <= 100 * (noise + resolution)


def _same_step(engine: type[Engine], problem: Problem) -> bool:
    """On a network of the same design that is too shallow to be chaotic."""
    architecture, rng = problem.network.architecture, generator("check")
    architecture = replace(architecture, depth=min(architecture.depth, 5))
    classes, dtype = problem.network.widths[-1], problem.train.inputs.dtype
    network = MLP(architecture, architecture.widths(8, 8, classes), rng)
    batch = Split.from_arrays(
        rng.uniform(-1, 1, (EXAMPLES, 8)), rng.integers(classes, size=EXAMPLES)
    )
    small = make_problem(network, batch, batch, Schedule(), dtype=dtype)
    small = replace(problem, **vars(small))  # which keeps a subclass's loss
    gradient = small.gradient(small.network, torch.arange(EXAMPLES))
    if not 0 < (size := float(gradient.double().norm())) < math.inf:
        return True
    trainer = _start(engine, small, problem.train.inputs.device)
    before = trainer.unpack(trainer.state, 0)
    trainer.train_epoch(0, [1 / size])
    return _distance(before - trainer.unpack(trainer.state, 0), gradient / size) <= 1e-3


def _start(engine: type[Engine], small: Problem, device: torch.device) -> Engine:
    """One run of a check's problem, which has one batch and lies on the CPU."""
    if engine.needs_card:
        batch = small.train.to(device, small.train.inputs.dtype)
        network = copy_network(small.network).to(device)
        small = replace(small, network=network, train=batch, validation=batch)
    return engine.start(small, 1)


def _distance(found: Tensor, expected: Tensor) -> float:
    return float((found - expected).double().norm() / expected.double().norm())
