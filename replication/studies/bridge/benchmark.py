"""The recorded searches as a benchmark: score any predictor of test error, and train nothing."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import torch

from replication.datasets.dataset import Dataset
from replication.errors import BadInput, require_one_of
from replication.execution.tasks import Task
from replication.networks.architecture import Architecture
from replication.networks.mlp import MLP
from replication.studies.nlc import held_out, scale, training
from replication.studies.nlc.sample import (
    ALL_DATASETS,
    build,
    subset,
)
from replication.studies.run import Run

SAMPLES: dict[str, Callable[[Run], list[Task]]] = {
    "first": partial(training.tasks, variant="sampled"),
    "new": held_out.tasks,
    "full size": scale.full_size_tasks,
}


@dataclass(frozen=True)
class TrainedNetwork:
    """A finished step-size search. `nlc`, `gsc` and `dbc` are from before training, and are noise
    unless `resolved`. The errors are those of the state with the lowest validation error."""

    number: int
    architecture: Architecture
    nlc: float
    gsc: float
    dbc: float
    resolved: bool
    train_error: float
    test_error: float
    data: Dataset = field(repr=False, compare=False)
    budget: int = field(repr=False)
    seed: int = field(repr=False)

    def network(self) -> MLP:
        """The untrained float64 network that the search started from, rebuilt exactly."""
        return build(self.architecture, self.budget, self.seed, self.data, torch.device("cpu"))


def trained_networks(
    dataset: str = "waveform", data: str | Path | None = None, *, sample: str = "first"
) -> list[TrainedNetwork]:
    """The networks that the recorded study trained on `dataset`, each with its test error.

    Args:
        dataset: "waveform", "mnist" or "cifar10".
        data: A folder that holds the data set. Without one it is downloaded.
        sample: "first" for the small study's networks, "new" for others from the same sampler, or
            "full size" for the 250 of waveform-noise at a million parameters, whose first 100
            architectures are those of "first". Tune a predictor on one, and judge it on another.

    Returns:
        For each network: `network()`, which rebuilds it untrained; its `data`, whose `train`,
        `validation` and `test` splits have `inputs` (n, d) and `labels` (n,); and its `nlc`,
        `gsc`, `dbc`, `train_error` and `test_error`.
    """
    require_one_of("data set", dataset, ALL_DATASETS)
    require_one_of("sample", sample, SAMPLES)
    run = Run("standard", data=data, device="cpu", jobs=1)
    if changes := run.changes_to(training.__name__):
        raise BadInput(f"the recorded networks do not apply to {changes}")
    searches = [each for each in SAMPLES[sample](run) if each.labels["dataset"] == dataset]
    if not searches:
        raise BadInput(f"the {sample} sample has no networks on {dataset}")
    loaded = run.sources.load(subset(run, dataset))
    finished = run.finished(searches)
    if len(finished) < len(searches):
        raise BadInput(
            f"the {sample} sample has no records for this copy of {loaded.label}; "
            "data/README.md says which files the study used"
        )
    measures = ("nlc", "gsc", "dbc", "resolved", "train_error", "test_error")
    return [
        TrainedNetwork(
            number=search.labels["number"],
            architecture=search.settings["architecture"],
            **{name: result[name] for name in measures},
            data=loaded,
            budget=search.settings["parameters"],
            seed=search.settings["seed"],
        )
        for search, result in finished
    ]
