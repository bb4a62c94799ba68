"""The affinity score of common activations on N(μ, σ²I), over a grid of μ and σ."""

import numpy as np
import pandas as pd
import torch

from replication.execution.tasks import Result, Task
from replication.metrics.affinity import affinity_flops, measure_affinity
from replication.networks.activations import COMMON_ACTIVATIONS, Tau, function_of, name_of
from replication.numerics import Elementwise, generator
from replication.studies.run import Run

VERSION = 1
SETTINGS = ("activations", "samples", "dimensions", "means", "sigmas")
SIGMAS = (2.0, 1.0, 0.5, 0.25, 0.1, 0.01)
REACH = 20  # the slides take 20 means in [−20, 20], and so step over every kink at 0
FINE_REACH = 8


def score_grid(
    activation: Tau,
    grid: str,
    means: int,
    shape: tuple[int, int],
    seed: int,
    device: torch.device,
    sigmas: tuple[float, ...] = SIGMAS,
) -> Result:
    """One draw of noise serves the whole grid, so that neighbouring cells differ by μ and σ alone.

    The work is mostly an assignment problem, which runs on the CPU whatever the `device`.
    """
    function, rng = function_of(activation), generator(seed, "activation maps")

    def score(x: torch.Tensor) -> float:
        return measure_affinity(x, function(x))

    reach = REACH if grid == "slides" else FINE_REACH
    noise = torch.from_numpy(rng.standard_normal(shape))
    rows = [
        {"mean": mean, "sigma": sigma, "affinity": score(mean + sigma * noise)}
        for mean in np.linspace(-reach, reach, means).tolist()
        for sigma in sigmas
    ]
    uniform = torch.from_numpy(rng.uniform(-REACH, REACH, shape))
    return {"rows": rows, "whole_interval": score(uniform)}


def chosen(run: Run) -> tuple[Tau, ...]:
    return run.profile.activations or tuple(COMMON_ACTIVATIONS)


def functions(run: Run) -> dict[str, Elementwise]:
    """The activations that are mapped, by name."""
    return {name_of(tau): function_of(tau) for tau in chosen(run)}


def tasks(run: Run) -> list[Task]:
    shape, sigmas = run.profile.map_shape, run.profile.map_sigmas
    return [
        Task(
            "activation_maps",
            VERSION,
            score_grid,
            {"activation": tau, "grid": grid, "means": means, "shape": shape, "seed": run.seed}
            | ({} if sigmas == SIGMAS else {"sigmas": sigmas}),
            labels={"activation": name_of(tau), "grid": grid},
            flops=means * len(sigmas) * affinity_flops(*shape),
        )
        for grid, means in (("slides", 20), ("fine", run.profile.map_means))
        for tau in chosen(run)
    ]


def results(run: Run) -> pd.DataFrame:
    """A row for each activation, grid, mean and sigma.

    affinity         NaN where the output is `constant`
    whole_interval   the activation's score on uniform inputs
    """
    frame = run.compute(tasks(run), __name__)
    return frame.assign(constant=frame.affinity.isna())
