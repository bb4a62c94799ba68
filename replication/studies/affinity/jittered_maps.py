"""The activation maps as the authors' code scores them: with 10⁻⁶ added to every variance."""

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from replication.config.settings import Size
from replication.execution.tasks import Result, Task
from replication.metrics.affinity import affinity_flops
from replication.metrics.transport import covariance, gaussian_transport, wasserstein
from replication.networks.activations import Tau, function_of, name_of
from replication.numerics import centre, generator
from replication.studies.affinity import activation_maps
from replication.studies.run import Run

WANTED = Size(True, quick=False, smoke=True)

VERSION = 1
JITTER = 1e-6
MEANS = 20  # the slides'


def jittered_score(x: Tensor, y: Tensor) -> float:
    """1 − W₂(T X, Y) / √(2 tr Σ(Y)) for samples (n, d), with `JITTER` · I added to each shrunk Σ.

    T sends all of X to the mean of Y if Y's mean variance is below the jitter. The bound still
    holds the jitter, so the score tends to 1 as Y shrinks, whatever the shape of the function.
    """
    x, y, (count, dimension) = centre(x), centre(y), x.shape
    jitter = JITTER * torch.eye(dimension, dtype=x.dtype)
    source, target = (covariance(each, dimension, shrinkage=True) + jitter for each in (x, y))
    if target.trace() > 2 * jitter.trace():
        distance = wasserstein(gaussian_transport(x, source, target), y)
    else:
        distance = y.norm() / count**0.5
    return float(1 - distance / (2 * target.trace()).sqrt())


def score_grid(
    activation: Tau,
    sigmas: tuple[float, ...],
    shape: tuple[int, int],
    seed: int,
    device: torch.device,
) -> Result:
    """On the CPU, with the inputs of `activation_maps`."""
    function, reach = function_of(activation), activation_maps.REACH
    noise = torch.from_numpy(generator(seed, "activation maps").standard_normal(shape))
    rows = [
        {"mean": mean, "sigma": sigma, "affinity": jittered_score(x, function(x))}
        for mean in np.linspace(-reach, reach, MEANS).tolist()
        for sigma in sigmas
        for x in [mean + sigma * noise]
    ]
    return {"rows": rows}


def tasks(run: Run) -> list[Task]:
    shape, sigmas = activation_maps.input_shape(run), activation_maps.SIGMAS(run)
    return [
        Task(
            "jittered_maps",
            VERSION,
            score_grid,
            {"activation": tau, "sigmas": sigmas, "shape": shape, "seed": run.seed},
            labels={"activation": name_of(tau), "grid": "jittered"},
            flops=MEANS * len(sigmas) * affinity_flops(*shape),
        )
        for tau in activation_maps.chosen(run)
        if WANTED(run)
    ]


def results(run: Run) -> pd.DataFrame:
    """Rows like those of `activation_maps`, whose `grid` is "jittered". `quick` has none."""
    return run.compute(tasks(run), __name__)
