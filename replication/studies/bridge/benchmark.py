"""The recorded searches as a benchmark: score any predictor of test error, and train nothing."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import torch
from torch import nn

from replication.datasets.dataset import Dataset
from replication.errors import BadInput, require_one_of
from replication.execution.devices import one_thread
from replication.execution.tasks import Task
from replication.networks.architecture import Architecture
from replication.networks.families.family import BUILT_IN, BuiltInNetwork
from replication.studies.bridge import rivals
from replication.studies.nlc import other_families, searching, trained, training
from replication.studies.nlc.sample import ALL_DATASETS
from replication.studies.run import Run

SAMPLES: dict[str, Callable[[Run], list[Task]]] = {
    **{name: sample.searches for name, sample in trained.SAMPLES.items()},
    **{name: partial(other_families.recorded_sample, name=name) for name in BUILT_IN},
}


def tasks(run: Run) -> list[Task]:
    """The NLC's rivals on the whole data sets, which only the profile `paper` starts."""
    wanted = [task for each in trained.WHOLE_DATA.tasks(run) for task in rivals.tasks_for(each)]
    return wanted if run.profile.name == "paper" else [task for task, _ in run.finished(wanted)]


@dataclass(frozen=True)
class TrainedNetwork:
    """A finished step-size search. `nlc`, `gsc` and `dbc` are from before training, and are noise
    unless `resolved`. The errors are those of the state with the lowest validation error."""

    number: int
    architecture: Architecture | BuiltInNetwork
    nlc: float
    gsc: float
    dbc: float
    resolved: bool
    train_error: float
    test_error: float
    step_size: float
    data: Dataset = field(repr=False, compare=False)
    search: Task = field(repr=False, compare=False)

    def network(self) -> nn.Module:
        """The untrained float64 network that the search started from, rebuilt exactly."""
        return searching.network_of(self.search, self.data, torch.device("cpu"))

    def trained(self) -> nn.Module:
        """The float64 network after its best run, which is trained again from `step_size`.

        Float32 training amplifies rounding. So on another machine than the recording one, the
        errors are near the recorded ones, and not equal to them.
        """
        same = {name: self.search.settings[name] for name in ("schedule", "optimiser", "seed")}
        with one_thread():
            return searching.trained_again(
                self.network(),
                step_size=self.step_size,
                data=self.data,
                device=torch.device("cpu"),
                **same,
            )


def trained_networks(
    dataset: str = "waveform", data: str | Path | None = None, *, sample: str = "first"
) -> list[TrainedNetwork]:
    """The networks that the recorded study trained on `dataset`, each with its test error.

    Parameters
    ----------
    dataset : {"waveform", "mnist", "cifar10"}
    data : path, optional
        A folder that holds the data set. Without one it is downloaded.
    sample : str
        "first" is the small study's networks, and "new" has others from the same sampler. Tune a
        predictor on one, and judge it on the other. Two more begin with the architectures of
        "first": "full size" on waveform-noise, at a million parameters, and "whole data" on all of
        MNIST or CIFAR-10. CIFAR-10 also has the families "convnet" and "transformer".

    Returns
    -------
    list of TrainedNetwork
        Each has `network()`, which rebuilds it untrained; `trained()`, which trains it again; its
        `data`, whose `train`, `validation` and `test` splits have `inputs` (n, ...) and `labels`
        (n,); and its `nlc`, `gsc`, `dbc`, `train_error`, `test_error` and `step_size`.
    """
    require_one_of("data set", dataset, ALL_DATASETS)
    require_one_of("sample", sample, SAMPLES)
    run = Run("standard", data=data, device="cpu", jobs=1)
    if changes := run.changes_to(training.__name__):
        raise BadInput(f"the recorded networks do not apply to {changes}")
    searches = [each for each in SAMPLES[sample](run) if each.labels["dataset"] == dataset]
    if not searches:
        raise BadInput(f"the {sample} sample has no networks on {dataset}")
    loaded = run.sources.load(searches[0].sources["data"])
    finished = run.finished(searches)
    if len(finished) < len(searches):
        raise BadInput(
            f"the {sample} sample has no records for this copy of {loaded.label}; "
            "data/README.md says which files the study used"
        )
    measures = ("nlc", "gsc", "dbc", "resolved", "train_error", "test_error", "step_size")
    return [
        TrainedNetwork(
            number=search.labels["number"],
            architecture=search.settings.get("member") or search.settings["architecture"],
            **{name: result[name] for name in measures},
            data=loaded,
            search=search,
        )
        for search, result in finished
    ]
