from dataclasses import replace

import pytest
import torch

from benchmarks.baselines import plain_run
from replication.networks.activations import NONLINEARITIES, Activation
from replication.networks.architecture import Architecture
from replication.training import kernels
from replication.training.cpu import flushed_denormals
from replication.training.problem import classification_error
from replication.training.schedule import Action, Progress, Schedule
from replication.training.search import first_step_size
from replication.training.trainer import Cohort, train
from tests.problems import (
    RESIDUAL,
    SHORT,
    WIRINGS,
    assert_same_epoch,
    assert_same_run,
    problem,
    wired,
)


def check_against_plain_loop(task):
    steps = [first_step_size(task) * factor for factor in (1, 4)]
    runs = train(task, steps)
    for run, step in zip(runs, steps, strict=True):
        assert_same_run(run, plain_run(task, step), task.network)
    return runs


@pytest.mark.parametrize("optimiser", ["SGD", "Adam"])
@pytest.mark.parametrize("wiring", WIRINGS, ids=str)
@pytest.mark.parametrize("name", NONLINEARITIES)
def test_every_variant_matches_torch_nn_and_torch_optim(name, wiring, optimiser):
    task = problem(wired(name, wiring), optimiser, replace(SHORT, most_epochs=3))
    check_against_plain_loop(task)

    assert_same_epoch(task)


@pytest.mark.parametrize("optimiser", ["SGD", "Adam"])
@pytest.mark.parametrize(
    "architecture",
    [
        RESIDUAL,
        RESIDUAL.diluted(),
        Architecture(2, Activation("ReLU")),
        Architecture(3, Activation("Gaussian"), "batch", skip_strength=1.0).diluted(),
    ],
)
def test_whole_schedule_with_rewinds_matches_plain_loop(architecture, optimiser):
    runs = check_against_plain_loop(
        problem(architecture, optimiser, replace(SHORT, most_epochs=None))
    )
    assert all(run.progress.divisions > SHORT.divisions for run in runs)
    assert any(run.progress.best_epoch > 0 for run in runs)


def test_a_diverged_run_stops_early_and_leaves_the_others_alone():
    task = problem(Architecture(5, Activation("ReLU")), dtype=torch.float32)
    first, exploded, last = train(task, [0.05, 1e12, 0.2])
    assert (exploded.progress.diverged, exploded.progress.epochs) == (True, 1)
    assert all(tensor.isfinite().all() for tensor in exploded.state)
    for together, alone in zip((first, last), train(task, [0.05, 0.2]), strict=True):
        assert together.progress == alone.progress
        torch.testing.assert_close(together.state, alone.state)


def test_the_returned_weights_have_the_reported_error():
    task = problem()
    (run,) = train(task, [0.1])
    error = classification_error(run.network(task.network), task.validation, SHORT.batch_size)
    assert error == run.progress.error < 0.45


def test_the_papers_schedule_waits_ten_epochs_and_then_five_ten_times():
    run, actions = Progress(Schedule(), step_size=1.0, error=0.5), []
    while not run.finished:
        last_step = run.current_step_size
        actions.append(run.advance(0.5))
    rewinds = [epoch for epoch, action in enumerate(actions, 1) if action is Action.REWIND]
    assert rewinds == list(range(10, 61, 5))
    assert last_step == pytest.approx(3**-10)


@pytest.mark.parametrize("axis", [1, 2])
def test_the_gpu_normalisation_equals_the_cpu_one(axis):
    z, gradient = torch.randn(2, 3, 5, 7, dtype=torch.float64)
    (n, backward), (m, fused) = kernels.normalise(z.clone(), axis), kernels.normalise_fused(z, axis)
    torch.testing.assert_close(n, m)
    torch.testing.assert_close(backward(gradient.clone()), fused(gradient.clone()))


@pytest.mark.parametrize("optimiser", ["SGD", "Adam"])
@pytest.mark.parametrize("wiring", WIRINGS, ids=str)
def test_an_epoch_stays_on_the_device_and_never_syncs(wiring, optimiser):
    """Meta tensors have no values: reading one, or mixing in a CPU tensor, raises."""
    task = problem(wired("even tanh", wiring), optimiser)
    task = replace(
        task,
        network=task.network.to("meta"),
        train=task.train.to("meta", torch.float64),
        validation=task.validation.to("meta", torch.float64),
    )
    cohort = Cohort.start(task, runs=2)
    cohort.engine.train_epoch(0)
    cohort.act([Action.SAVE, Action.REWIND])
    assert cohort.engine.count_mistakes().is_meta
    assert all(tensor.is_meta for tensor in cohort.state + cohort.best)


def test_training_leaves_denormals_as_it_found_them():
    with flushed_denormals():
        pass
    assert torch.tensor(torch.finfo(torch.float32).tiny) / 2 > 0
