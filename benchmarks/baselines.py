"""The code a careful user would write. Tests hold the fast paths to it, and benchmarks time it."""

import copy
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.covariance import ledoit_wolf

from replication.networks.mlp import MLP
from replication.training.optimisers import torch_optimiser
from replication.training.problem import Problem, predict
from replication.training.search import StoppingRule, first_step_size


def dense_affinity(x: np.ndarray, y: np.ndarray, shrinkage: bool = True) -> float:
    """The affinity score from dense square roots, scikit-learn's Ledoit-Wolf and POT's solver."""
    import ot  # here, so that the training baselines need no POT

    def covariance(samples: np.ndarray) -> np.ndarray:
        return ledoit_wolf(samples)[0] if shrinkage else np.atleast_2d(np.cov(samples.T, bias=True))

    source, target = covariance(x), covariance(y)
    matrix, shift = ot.gaussian.bures_wasserstein_mapping(x.mean(0), y.mean(0), source, target)
    squared_distance = ot.emd2([], [], ot.dist(x @ matrix + shift, y), numItermax=10**8)
    return 1 - math.sqrt(squared_distance / (2 * np.trace(target)))


@dataclass
class PlainRun:
    step_size: float
    network: MLP
    error: float
    epochs: int = 0
    diverged: bool = False


def plain_run(problem: Problem, step_size: float) -> PlainRun:
    """Appendix C.3's training run, with `torch.nn` and `torch.optim`."""
    schedule, network = problem.schedule, copy.deepcopy(problem.network)
    optimiser = torch_optimiser(problem.optimiser, network, step_size)

    def validation_error() -> float:
        outputs = predict(network.eval(), problem.validation.inputs, schedule.batch_size)
        mistakes = int((outputs.argmax(1) != problem.validation.labels).sum())
        return mistakes / len(outputs) if outputs.isfinite().all() else math.nan

    run = PlainRun(step_size, network, min(1.0, validation_error()))
    best = copy.deepcopy((network.state_dict(), optimiser.state_dict()))
    patiences = [schedule.first_patience] + [schedule.later_patience] * schedule.divisions
    for divisions, patience in enumerate(patiences):
        optimiser.param_groups[0]["lr"] = step_size / 3**divisions
        waited = 0
        while waited < patience and run.epochs != schedule.most_epochs and not run.diverged:
            for rows in problem.epoch_batches(run.epochs):
                optimiser.zero_grad()
                outputs = network.train()(problem.train.inputs[rows])
                problem.loss(outputs, problem.train.labels[rows]).backward()
                optimiser.step()
            error = validation_error()
            run.epochs, run.diverged, waited = run.epochs + 1, math.isnan(error), waited + 1
            if error < run.error:
                run.error, waited = error, 0
                best = copy.deepcopy((network.state_dict(), optimiser.state_dict()))
        network.load_state_dict(best[0])
        optimiser.load_state_dict(copy.deepcopy(best[1]))
    return run


def plain_search(problem: Problem, rule: StoppingRule) -> Sequence[PlainRun]:
    """One run at a time, tripling the step size until the paper's rule says stop.

    Like the library, it starts again three steps lower if the smallest step size wins.
    """
    first_step, done = first_step_size(problem), {}
    for start in range(0, -13, -3):
        runs: list[PlainRun] = []
        since_best = 0
        while len(runs) < rule.fewest_runs or since_best < rule.patience:
            rung = start + len(runs)
            if rung not in done:
                done[rung] = plain_run(problem, first_step * 3**rung)
            improved = all(done[rung].error < run.error for run in runs)
            since_best = 0 if improved else since_best + 1
            runs.append(done[rung])
        if any(run.error <= runs[0].error for run in runs[1:]):
            break
    return runs
