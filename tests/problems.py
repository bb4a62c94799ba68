"""Small training problems that several test files share."""

import copy
import json
from dataclasses import replace
from unittest.mock import patch

import torch

from replication import trained_networks
from replication.config import paths
from replication.datasets.classification import Subset
from replication.execution.sources import Sources
from replication.networks.activations import Activation
from replication.networks.architecture import Architecture
from replication.networks.mlp import MLP
from replication.numerics import generator
from replication.training.batched.engine import BatchedEngine
from replication.training.problem import classification_error, make_problem, with_weights
from replication.training.replay import own_stream
from replication.training.schedule import Schedule
from replication.training.search import first_step_size

WAVES = Subset("waveform", 130, 70, 50).stand_in()  # sizes that leave batches unequal
SHORT = Schedule(first_patience=2, later_patience=1, divisions=2, most_epochs=12, batch_size=50)
RESIDUAL = Architecture(5, Activation("SELU", 1.2, 0.2, True), "layer", 0.9, 0.05, 0.7)

SAMPLED = ["ReLU", "SELU", "tanh", "sigmoid", "even tanh", "Gaussian", "square", "odd square"]

# (normalisation, skip strength, skip start)
WIRINGS = [
    ("none", 0.0, "linear"),
    ("none", 0.6, "linear"),
    *[
        (normalisation, strength, start)
        for normalisation in ("batch", "layer")
        for strength, start in ((0.0, "linear"), (1.0, "linear"), (0.6, "normalisation"))
    ],
]


class StackedEngine(BatchedEngine):
    """The batched engine as a GPU runs it."""

    def takes_whole_stacks(self):
        return True


def problem(
    architecture=RESIDUAL, optimiser="SGD", schedule=SHORT, dtype=torch.float64, device="cpu"
):
    network = MLP(architecture, architecture.widths(40, 9, 3), generator("test"))
    return make_problem(network, WAVES.train, WAVES.validation, schedule, optimiser, dtype, device)


def wired(name, wiring):
    normalisation, strength, start = wiring
    activation = Activation(name, dilation=0.8, shift=0.2, debiased=True)
    depth = 3 if normalisation == "none" and "square" in name else 5  # or it overflows
    return Architecture(depth, activation, normalisation, 0.9, 0.05, strength, start)


def assert_same_run(run, plain, untrained, tolerance=1e-7):
    assert (run.progress.epochs, run.progress.error) == (plain.epochs, plain.error)
    assert run.progress.diverged == plain.diverged
    assert_same_weights(run.network(untrained), plain.network, tolerance)


def assert_same_weights(found, expected, tolerance):
    for ours, theirs in zip(found.linears, expected.linears, strict=True):
        torch.testing.assert_close(ours.weight, theirs.weight, rtol=tolerance, atol=tolerance)
        if expected.architecture.normalisation != "batch":  # there, Adam amplifies pure rounding
            torch.testing.assert_close(ours.bias, theirs.bias, rtol=tolerance, atol=tolerance)


def assert_same_epoch(task, engine, tolerance=1e-9):
    """A run that never improves is rewound, which would hide a wrong step. This compares steps."""
    network, step = copy.deepcopy(task.network), first_step_size(task)
    with own_stream(task.train.inputs.device):
        trainer = engine.start(task, runs=2)
        trainer.train_epoch(0, [step / 2, step])
        error = trainer.validation_errors()[1]

    reference = getattr(torch.optim, task.optimiser)(network.parameters(), lr=step)
    for rows in task.epoch_batches(0):
        reference.zero_grad()
        task.loss(network(task.train.inputs[rows]), task.train.labels[rows]).backward()
        reference.step()
    trained = with_weights(network, trainer.unpack(trainer.state, 1))
    assert_same_weights(trained, network, tolerance)
    assert error == classification_error(network, task.validation, task.schedule.batch_size)


def recorded_on_waves(*arguments, **options):
    """`trained_networks` on generated waves, under the fingerprint of the real ones."""
    manifest = json.loads((paths.RECORDED / "manifest.json").read_bytes())
    (real,) = {each["fingerprint"] for each in manifest.values() if "waveform" in each["label"]}

    def load(_, source):
        return replace(source.stand_in(), fingerprint=real), False

    with patch.object(Sources, "_real_or_stand_in", load):
        return trained_networks(*arguments, **options)
