"""The Triton kernel and its server. Without a GPU, Triton's interpreter runs them on the CPU."""

import copy
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from unittest.mock import patch

import pytest
import torch
from torch.nn.utils import parameters_to_vector

from replication.datasets.classification import Subset
from replication.execution.pools import Processes
from replication.networks.activations import Activation
from replication.networks.architecture import Architecture
from replication.networks.mlp import MLP
from replication.numerics import generator
from replication.store.code import Code
from replication.studies.nlc.searching import train_architecture, trained_again
from replication.training import shared_card
from replication.training.choice import checked
from replication.training.problem import make_problem, predict
from replication.training.schedule import Schedule
from replication.training.search import StoppingRule, first_step_size
from tests.pretend_cuda import REAL_GPU
from tests.problems import SAMPLED, WAVES, WIRINGS, wired

pytest.importorskip("triton")
from replication.training.resident import epoch, layers
from replication.training.resident.engine import ResidentEngine

pytestmark = [pytest.mark.filterwarnings("error:the resident engine")]
DEVICE, CPU = "cuda" if REAL_GPU else "cpu", torch.device("cpu")
SHALLOW = Architecture(2, Activation("tanh"))
ONE_EPOCH = Schedule(most_epochs=1)


@pytest.fixture(scope="module", autouse=True)
def _unpatched():
    """The interpreter adds its own names to a kernel's module, which would count as a patch."""
    with patch.dict(vars(epoch)), patch.dict(vars(layers)):
        yield
    assert not Code().unseen()


def distance(found, expected):
    return float((found.cpu() - expected).norm() / expected.norm())


@pytest.mark.parametrize(
    ("name", "wiring", "width"), list(zip(SAMPLED, WIRINGS, [9, 70, 32, 40] * 2, strict=True))
)
def test_an_epoch_matches_autograd_in_float64(name, wiring, width):
    design, data = wired(name, wiring), Subset("waveform", 401, 70, 0).stand_in()
    network = MLP(design, design.widths(40, width, 3), generator("test"))
    exact = make_problem(network, data.train, data.validation, ONE_EPOCH, dtype=torch.float64)
    task = make_problem(network, data.train, data.validation, ONE_EPOCH, device=DEVICE)
    # On a card, enough runs to fill it, since races show only then.
    step, runs = 3 * first_step_size(exact), 300 if REAL_GPU else 1
    engine = ResidentEngine.start(task, runs)
    engine.train_epoch(0, [step] * runs)

    before, network = parameters_to_vector(network.parameters()).detach(), copy.deepcopy(network)
    optimiser = torch.optim.SGD(network.parameters(), step)
    for rows in exact.epoch_batches(0):
        optimiser.zero_grad()
        exact.loss(network(exact.train.inputs[rows]), exact.train.labels[rows]).backward()
        optimiser.step()
    change = parameters_to_vector(network.parameters()).detach() - before
    assert distance(engine.unpack(engine.state, runs - 1) - before, change) < 1e-3
    outputs = engine.validation_outputs()
    assert distance(outputs[-1].T, predict(network, exact.validation.inputs, 250)) < 1e-4
    assert (outputs == outputs[0]).all()


def test_the_check_notices_a_kernel_that_computes_another_network():
    class Mistaken(ResidentEngine):
        def train_epoch(self, number, step_sizes):
            super().train_epoch(number, [1.01 * each for each in step_sizes])

    network = MLP(SHALLOW, [40, 9, 3], generator("test"))
    task = make_problem(network, WAVES.train, WAVES.validation, ONE_EPOCH, device=DEVICE)
    assert checked(ResidentEngine, task) is ResidentEngine
    with pytest.warns(UserWarning, match="resident engine does not have"):
        assert checked(Mistaken, task).name == "autograd"


@pytest.fixture(scope="module")
def address():
    return shared_card.serve(DEVICE)


@pytest.fixture
def _served(address, monkeypatch):
    monkeypatch.setenv(shared_card.ADDRESS, address)


def search(optimiser="SGD", data=WAVES):
    rule = StoppingRule(1, fewest_runs=2)
    return train_architecture(SHALLOW, 400, ONE_EPOCH, rule, optimiser, "float32", 0, data, CPU)


def test_a_search_on_the_server_finds_what_the_cpu_finds(request):
    expected = search()
    request.getfixturevalue("_served")
    found = search()
    assert (expected["engine"], found["engine"]) == ("compiled", "resident")
    for name in ("run_errors", "step_size", "test_error", "nlc_after"):
        assert found[name] == pytest.approx(expected[name], rel=1e-4)
    assert search("Adam")["engine"] == "compiled"
    assert shared_card.__name__ not in Code().patched


def test_the_server_tells_data_sets_of_one_shape_apart(request):
    def weights(data):
        network = MLP(SHALLOW, [40, 9, 3], generator("test"))
        trained = trained_again(network, ONE_EPOCH, "SGD", 0.5, 0, data, CPU)
        return parameters_to_vector(trained.parameters()).detach()

    both = [WAVES, replace(WAVES.mapped(torch.neg), fingerprint=WAVES.fingerprint)]
    expected = [weights(each) for each in both]
    request.getfixturevalue("_served")
    with ThreadPoolExecutor(4 if REAL_GPU else 1) as threads:  # the interpreter serves one
        for found, each in zip(threads.map(weights, both * 2), expected * 2, strict=True):
            assert distance(found, each) < 1e-5
    assert distance(*expected) > 1e-3


def test_workers_that_share_a_card_reach_its_server(monkeypatch):
    monkeypatch.setattr(shared_card, "serve", partial(shared_card.serve, DEVICE))
    pool = Processes(("0", "0"))
    try:
        assert pool.submit(search, {}).result()["engine"] == "resident"
    finally:
        pool.close()
