"""Every engine against `torch.nn` and `torch.optim`, one model at a time."""

import copy
from dataclasses import replace

import pytest
import torch

from benchmarks.baselines import plain_run
from replication.datasets.dataset import Split
from replication.errors import BadInput
from replication.networks.activations import Activation
from replication.networks.architecture import Architecture
from replication.networks.mlp import MLP
from replication.numerics import generator
from replication.training.autograd import AutogradEngine
from replication.training.batched.engine import BatchedEngine
from replication.training.compiled.engine import CompiledEngine
from replication.training.compiled.hybrid import HybridEngine
from replication.training.problem import classification_error, make_problem
from replication.training.schedule import Action, Progress, Schedule
from replication.training.search import first_step_size
from replication.training.trainer import train
from tests.problems import (
    RESIDUAL,
    SAMPLED,
    SHORT,
    WAVES,
    WIRINGS,
    StackedEngine,
    assert_same_epoch,
    assert_same_run,
    assert_same_weights,
    problem,
    wired,
)

FAST = [CompiledEngine, BatchedEngine, StackedEngine]
FAST_ENGINES = pytest.mark.parametrize("engine", FAST)
# Each dtype of the hybrid engine is more to compile, and its kernels are the compiled engine's.
FLOAT64_ENGINES = pytest.mark.parametrize("engine", [*FAST, HybridEngine, AutogradEngine])
OPTIMISERS = pytest.mark.parametrize("optimiser", ["SGD", "Adam"])


@FAST_ENGINES
@OPTIMISERS
@pytest.mark.parametrize("wiring", WIRINGS, ids=str)
@pytest.mark.parametrize("name", SAMPLED)
def test_an_epoch_of_every_variant_matches_the_plain_loop(name, wiring, optimiser, engine):
    assert_same_epoch(problem(wired(name, wiring), optimiser), engine)


@pytest.mark.parametrize(("name", "wiring"), list(zip(SAMPLED, WIRINGS, strict=True)))
def test_so_does_the_hybrid_engine(name, wiring):
    assert_same_epoch(problem(wired(name, wiring)), HybridEngine)


@FAST_ENGINES
@OPTIMISERS
@pytest.mark.parametrize(("name", "wiring"), list(zip(SAMPLED, WIRINGS, strict=True)))
def test_float32_matches_it_to_rounding(name, wiring, optimiser, engine):
    assert_same_epoch(problem(wired(name, wiring), optimiser, dtype=torch.float32), engine, 2e-5)


@FLOAT64_ENGINES
@pytest.mark.parametrize(
    ("widths", "wiring"),
    [
        ([40, 2, 2, 3], WIRINGS[0]),
        ([40, 50, 7, 7, 7, 12], WIRINGS[2]),
        ([40, 5, 30, 5, 5, 3], WIRINGS[3]),
        ([40, 77, 77, 77, 77, 10], WIRINGS[7]),
        ([40, 101, 90, 101, 101, 3], WIRINGS[4]),  # wide enough for BLAS
        ([40, 260, 271, 260, 260, 3], WIRINGS[4]),  # and for BLAS in the transposed product
    ],
)
def test_widths_may_be_unequal_and_wider_than_the_batch(widths, wiring, engine):
    architecture = replace(wired("tanh", wiring), depth=len(widths) - 1)
    network = MLP(architecture, widths, generator("widths"))
    task = make_problem(network, WAVES.train, WAVES.validation, SHORT, dtype=torch.float64)
    assert_same_epoch(task, engine)


@FLOAT64_ENGINES
@OPTIMISERS
@pytest.mark.parametrize(
    "architecture",
    [
        RESIDUAL,
        RESIDUAL.diluted(),
        Architecture(2, Activation("ReLU")),
        Architecture(3, Activation("Gaussian"), "batch", skip_strength=1.0).diluted(),
    ],
)
def test_whole_schedule_with_rewinds_matches_the_plain_loop(architecture, optimiser, engine):
    task = problem(architecture, optimiser, replace(SHORT, most_epochs=None))
    steps = [first_step_size(task) * factor for factor in (1, 4)]
    runs = train(task, steps, engine)
    for run, step in zip(runs, steps, strict=True):
        assert_same_run(run, plain_run(task, step), task.network)
    assert all(run.progress.divisions > SHORT.divisions for run in runs)
    assert any(run.progress.best_epoch > 0 for run in runs)


@FAST_ENGINES
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("name", ["ReLU", "SELU", "square", "odd square"])
def test_runs_diverge_when_the_plain_loop_does(name, dtype, engine):
    task = problem(Architecture(3, Activation(name)), dtype=dtype)
    steps = [first_step_size(task), torch.finfo(dtype).max ** 0.5]
    found = [(run.progress.diverged, run.progress.epochs) for run in train(task, steps, engine)]
    assert found == [(run.diverged, run.epochs) for run in (plain_run(task, s) for s in steps)]
    assert [diverged for diverged, _ in found] == [False, True]


@FAST_ENGINES
@pytest.mark.parametrize(("name", "wiring"), list(zip(SAMPLED, WIRINGS, strict=True)))
def test_no_activation_or_normalisation_hides_a_nan(name, wiring, engine):
    task = problem(wired(name, wiring), dtype=torch.float32)
    task.network.linears[0].weight.data[0, 0] = torch.nan
    (run,) = train(task, [0.1], engine)
    assert (run.progress.diverged, run.progress.epochs, run.progress.error) == (True, 1, 1.0)


@FAST_ENGINES
def test_a_diverged_run_stops_early_and_leaves_the_others_alone(engine):
    task = problem(Architecture(5, Activation("ReLU")), dtype=torch.float32)
    first, exploded, last = train(task, [0.05, 1e12, 0.2], engine)
    assert (exploded.progress.diverged, exploded.progress.epochs) == (True, 1)
    assert exploded.best_weights.isfinite().all()
    assert not exploded.unrewound_weights.isfinite().all()
    for together, alone in zip((first, last), train(task, [0.05, 0.2], engine), strict=True):
        assert together.progress == alone.progress
        torch.testing.assert_close(together.best_weights, alone.best_weights)


def test_the_returned_weights_have_the_reported_error():
    task = problem()
    (run,) = train(task, [0.1])
    error = classification_error(run.network(task.network), task.validation, SHORT.batch_size)
    assert error == run.progress.error < 0.45


def descend(task, network, epochs, step_size):
    network = copy.deepcopy(network)
    optimiser = torch.optim.SGD(network.parameters(), step_size)
    for rows in (rows for epoch in epochs for rows in task.epoch_batches(epoch)):
        optimiser.zero_grad()
        task.loss(network(task.train.inputs[rows]), task.train.labels[rows]).backward()
        optimiser.step()
    return network


@FLOAT64_ENGINES
def test_a_run_keeps_its_state_before_its_first_rewind(engine):
    task = problem(schedule=replace(SHORT, most_epochs=None))
    (run,) = train(task, [0.1], engine)
    first_stage = plain_run(replace(task, schedule=replace(task.schedule, divisions=0)), 0.1)
    unrewound = descend(task, task.network, range(first_stage.epochs), 0.1)
    assert_same_weights(run.unrewound_network(task.network), unrewound, 1e-9)


def test_the_papers_schedule_waits_ten_epochs_and_then_five_ten_times():
    run, actions = Progress(Schedule(), step_size=1.0, error=0.5), []
    while not run.finished:
        last_step = run.current_step_size
        actions.append(run.advance(0.5))
    rewinds = [epoch for epoch, action in enumerate(actions, 1) if action is Action.REWIND]
    assert rewinds == list(range(10, 61, 5))
    assert last_step == pytest.approx(3**-10)


def keeps_denormals():
    return bool(torch.tensor(torch.finfo(torch.float32).tiny) / 2 > 0)


@FAST_ENGINES
@pytest.mark.parametrize("flushed", [False, True])
def test_training_flushes_denormals_and_leaves_them_as_it_found_them(flushed, engine, request):
    request.addfinalizer(lambda: torch.set_flush_denormal(False))
    if not torch.set_flush_denormal(flushed):
        pytest.skip("this processor cannot flush denormals")
    during = []

    class Watched(engine):
        def train_epoch(self, number, step_sizes):
            during.append(keeps_denormals())
            super().train_epoch(number, step_sizes)

    train(problem(), [0.1], Watched)
    assert set(during) == {False}
    assert keeps_denormals() != flushed


@pytest.mark.parametrize(
    ("split", "message"),
    [
        (Split(WAVES.train.inputs[:, :39], WAVES.train.labels), r"inputs \(n, 40\)"),
        (Split(WAVES.train.inputs, WAVES.train.labels + 1), "labels must be 0 to 2"),
        (Split(WAVES.train.inputs, WAVES.train.labels - 1), "labels must be 0 to 2"),
        (WAVES.train.take([]), "n ≥ 1"),
    ],
)
def test_examples_that_do_not_fit_the_network_are_refused(split, message):
    with pytest.raises(BadInput, match=message):
        make_problem(problem().network, split, WAVES.validation, SHORT)
