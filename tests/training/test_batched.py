"""What the batched engine asks of a GPU, as far as a CPU can tell."""

from dataclasses import replace

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from replication.networks.activations import Activation
from replication.networks.architecture import Architecture
from replication.training.batched.engine import BatchedEngine
from tests.problems import WIRINGS, problem, wired


def on_meta(task):
    """Meta tensors have no values: reading one, or mixing in a CPU tensor, raises."""
    train, validation = (each.to("meta", torch.float64) for each in (task.train, task.validation))
    return replace(task, network=task.network.to("meta"), train=train, validation=validation)


@pytest.mark.parametrize("optimiser", ["SGD", "Adam"])
@pytest.mark.parametrize("wiring", WIRINGS[1::2], ids=str)
def test_an_epoch_stays_on_the_device_and_never_syncs(wiring, optimiser):
    engine = BatchedEngine.start(on_meta(problem(wired("even tanh", wiring), optimiser)), runs=2)
    engine.train_epoch(0, [0.1, 0.2])
    assert all(tensor.is_meta for tensor in [*engine.state, engine.validation_outputs()])


class Kernels(TorchDispatchMode):
    """Counts the operators that compute something: views and allocations launch no kernel."""

    count = 0

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        self.count += not (operator.is_view or "empty" in operator.name())
        return operator(*args, **(kwargs or {}))


@pytest.mark.parametrize("optimiser", ["SGD", "Adam"])
@pytest.mark.parametrize(
    ("normalisation", "skip_strength", "expected"),
    [("none", 0, 4), ("batch", 0, 6), ("layer", 0, 6), ("layer", 1, 7)],
)
def test_a_layer_adds_few_kernels_to_a_step(normalisation, skip_strength, expected, optimiser):
    def kernels(depth):
        activation = Activation("ReLU", debiased=True)
        architecture = Architecture(depth, activation, normalisation, skip_strength=skip_strength)
        engine = BatchedEngine.start(on_meta(problem(architecture, optimiser)), runs=3)
        with Kernels() as counter:
            engine.step(torch.arange(50, device="meta"))
        return counter.count

    assert kernels(7) - kernels(5) == 2 * expected
