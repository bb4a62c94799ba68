"""A reader's own measure of an untrained network, beside that network's test error."""

from collections.abc import Callable

import pandas as pd
import torch

from replication.datasets.dataset import Dataset
from replication.digests.objects import Snapshot
from replication.errors import BadInput
from replication.execution.tasks import Result, Task
from replication.networks.architecture import Architecture
from replication.networks.mlp import MLP
from replication.networks.randomness import own_randomness
from replication.studies.nlc import training
from replication.studies.nlc.sample import build
from replication.studies.run import Run

VERSION = 1
SETTINGS = training.SETTINGS
BATCH_SIZE = 250

Metric = Callable[[MLP, torch.Tensor, torch.Tensor], float | torch.Tensor]


def apply_metric(
    metric: Snapshot,
    architecture: Architecture,
    parameters: int,
    seed: int,
    data: Dataset,
    device: torch.device,
) -> Result:
    network = build(architecture, parameters, seed, data, device)
    batch = data.train.take(range(min(BATCH_SIZE, len(data.train))))
    batch = batch.to(device := network.projection.device, torch.float64)
    with own_randomness(seed, device):
        value = metric.load()(network, batch.inputs, batch.labels)
    return {"value": float(value.detach() if isinstance(value, torch.Tensor) else value)}


def results(run: Run, metric: Metric) -> pd.DataFrame:
    """`training.results`, with a column that is named after `metric`.

    `metric(network, inputs, labels)` gets the float64 network that each search started from, and
    a batch of training examples. PyTorch's random draws are seeded.
    """
    snapshot, networks = Snapshot.of(metric), training.results(run)
    if snapshot.name in networks:
        raise BadInput(f"the table already has a column {snapshot.name}; rename the function")
    same = ("architecture", "parameters", "seed")
    tasks = [
        Task(
            "own_metric",
            VERSION,
            apply_metric,
            {"metric": snapshot} | {name: search.settings[name] for name in same},
            search.sources,
            search.labels,
        )
        for search in training.tasks(run, "sampled")
    ]
    return networks.assign(**{snapshot.name: run.compute(tasks, __name__).value})
