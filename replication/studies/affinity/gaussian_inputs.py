"""The slides' two checks of their estimator, on standard normal inputs: pooling and shrinkage."""

import warnings
from collections.abc import Iterable
from typing import Any

import pandas as pd
import torch

from replication.config.settings import Size
from replication.execution.tasks import Result, Task
from replication.metrics.affinity import measure_affinity
from replication.networks.activations import COMMON_ACTIVATIONS, Tau, function_of, name_of
from replication.numerics import float64_device, generator
from replication.studies.activations import ACTIVATIONS
from replication.studies.affinity import activation_maps
from replication.studies.run import Run

SAMPLES = Size(1000, quick=200, smoke=20, setting=activation_maps.HOW_MANY_SAMPLES)

VERSION = 1
TENSOR = (16, 8, 8)  # channels, height and width
DIMENSIONS_PER_SAMPLE = (0.5, 1.5, 2.5, 3.5, 4.5)


def score_poolings(
    count: int,
    seed: int,
    device: torch.device,
    activations: Iterable[Tau] = COMMON_ACTIVATIONS,
) -> Result:
    noise = generator(seed, "pooling").standard_normal((count, *TENSOR))
    x = torch.from_numpy(noise).to(float64_device(device))
    reductions = {
        "averaged": lambda tensor: tensor.mean((2, 3)),
        "summed": lambda tensor: tensor.sum((2, 3)),
        "flattened": lambda tensor: tensor.flatten(1),
    }
    rows = [
        {
            "activation": name_of(tau),
            "order": order,
            "reduction": kind,
            "affinity": measure_affinity(r(x), y),
        }
        for tau in activations
        for function in [function_of(tau)]
        for kind, r in reductions.items()
        for order, y in (("activate first", r(function(x))), ("pool first", function(r(x))))
    ]
    return {"rows": rows}


def score_dimensions(activation: Tau, count: int, seed: int, device: torch.device) -> Result:
    rows = []
    for dimension in (round(ratio * count) for ratio in DIMENSIONS_PER_SAMPLE):
        noise = generator(seed, "shrinkage", dimension).standard_normal((count, dimension))
        x = torch.from_numpy(noise).to(float64_device(device))
        for shrinkage in (True, False):
            with warnings.catch_warnings():  # singular covariances are what is being shown
                warnings.filterwarnings("ignore", "a covariance is singular")
                score = measure_affinity(x, function_of(activation)(x), shrinkage)
            rows.append({"dimension": dimension, "shrinkage": shrinkage, "affinity": score})
    return {"rows": rows}


def _pooling_task(run: Run) -> Task:
    count = SAMPLES(run)
    settings: dict[str, Any] = {"count": count, "seed": run.seed}
    if ACTIVATIONS(run):
        settings["activations"] = ACTIVATIONS(run)
    return Task(
        "pooling", VERSION, score_poolings, settings, {}, {"samples": count}, 600 * count**3
    )


def _shrinkage_tasks(run: Run) -> list[Task]:
    count = SAMPLES(run)
    return [
        Task(
            "shrinkage",
            VERSION,
            score_dimensions,
            {"activation": tau, "count": count, "seed": run.seed},
            labels={"activation": name_of(tau), "samples": count},
            flops=1500 * count**3,
            efficiency=0.3,
        )
        for tau in activation_maps.chosen(run)
    ]


def tasks(run: Run) -> list[Task]:
    return [_pooling_task(run), *_shrinkage_tasks(run)]


def pooling(run: Run) -> pd.DataFrame:
    """A row for each activation, order and reduction, with its affinity and samples."""
    return run.compute([_pooling_task(run)], __name__)


def shrinkage(run: Run) -> pd.DataFrame:
    """A row for each activation and dimension, with and without shrinkage, with its affinity."""
    return run.compute(_shrinkage_tasks(run), __name__)
