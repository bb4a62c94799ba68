"""Whatever a reader edits, training follows the network as it then is."""

import itertools

import pytest
import torch
from torch.nn import functional as F

from replication.networks import activations, mlp
from replication.networks.activations import Activation
from replication.networks.architecture import Architecture
from replication.networks.sampler import sample_architecture
from replication.numerics import generator
from replication.training.choice import choose_engine
from replication.training.compiled.engine import find_formula
from replication.training.problem import Problem
from tests.problems import SAMPLED, StackedEngine, assert_same_epoch, problem, wired

pytestmark = pytest.mark.filterwarnings("error:the .* engine does not have")
DILATIONS = (1 + number / 1000 for number in itertools.count(1))


def assert_trains_on(name, task, batched=False):
    engine = choose_engine(task, batched)
    assert engine.name == name
    assert_same_epoch(task, engine)


def with_relu_edited_to(function, monkeypatch):
    monkeypatch.setattr(activations, "ACTIVATIONS", {**activations.ACTIVATIONS, "ReLU": function})
    activation = Activation("ReLU", next(DILATIONS), debiased=True)  # with no cached coefficients
    return problem(Architecture(5, activation, "layer", skip_strength=0.5))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_every_sampled_activation_finds_its_formula(dtype):
    for dilation, shift in itertools.product((0.8, 1.0, 1.2), (-0.2, 0.0, 0.2)):
        found = [find_formula(Activation(name, dilation, shift), dtype) for name in SAMPLED]
        assert found == list(range(8))


def test_the_checks_pass_sampled_networks_however_chaotic():
    for number in range(40):
        task = problem(sample_architecture(generator("choice", number)), dtype=torch.float32)
        assert choose_engine(task).name == "compiled"
        assert choose_engine(task, batched=True).name == "batched"


@pytest.mark.parametrize(
    ("function", "engine"),
    [
        (torch.tanh, "compiled"),
        (lambda s: torch.where(s > 0, s, 0), "compiled"),
        (F.gelu, "hybrid"),
        (F.relu6, "hybrid"),
        (lambda s: s.clamp(0, 1000), "hybrid"),
        (lambda s: F.leaky_relu(s, 1e-6), "hybrid"),
        (lambda s: s + (s.relu() - s).detach(), "hybrid"),  # ReLU's values, with a slope of 1
        (lambda s: (s > 0).to(s.dtype), "hybrid"),
    ],
)
def test_the_formula_decides_and_not_the_name(function, engine, monkeypatch):
    task = with_relu_edited_to(function, monkeypatch)
    assert_trains_on(engine, task)
    assert_trains_on("batched", task, batched=True)
    assert_same_epoch(task, StackedEngine)


def test_an_activation_that_mixes_neurons_goes_to_autograd(monkeypatch):
    task = with_relu_edited_to(
        lambda s: s.relu() - (s.mean(-1, True) if s.ndim else 0) / 2, monkeypatch
    )
    with pytest.warns(UserWarning, match="forward pass"):
        assert_trains_on("autograd", task)


@pytest.mark.parametrize("batched", [False, True])
@pytest.mark.parametrize("normalisation", ["batch", "layer"])
def test_an_edited_epsilon_reaches_the_fast_engines(normalisation, batched, monkeypatch):
    monkeypatch.setattr(mlp, "EPSILON", 0.3)
    task = problem(wired("tanh", (normalisation, 0.0, "linear")))
    assert_same_epoch(task, choose_engine(task, batched))


def test_an_edited_forward_pass_goes_to_autograd(monkeypatch):
    monkeypatch.setattr(mlp, "_normalise", lambda x, kind: F.rms_norm(x, x.shape[1:]))
    with pytest.warns(UserWarning, match="forward pass"):
        assert_trains_on("autograd", problem())


def test_so_does_an_edited_loss(monkeypatch):
    def smoothed(self, outputs, labels):
        return F.cross_entropy(outputs / self.output_scale, labels, label_smoothing=0.1)

    monkeypatch.setattr(Problem, "loss", smoothed)
    with pytest.warns(UserWarning, match="problem was edited"):
        assert_trains_on("autograd", problem())


def test_so_does_a_frozen_layer():
    task = problem()
    task.network.linears[1].requires_grad_(False)
    with pytest.warns(UserWarning, match="parameters"):
        assert_trains_on("autograd", task)
