"""A reader's own measure of an untrained network, beside that network's test error."""

from collections.abc import Callable

import pandas as pd
import torch

from replication.errors import BadInput
from replication.execution.devices import resolve_device
from replication.execution.tasks import Task
from replication.networks.randomness import own_randomness
from replication.own_code import name_of_callable
from replication.studies.nlc import searching, training
from replication.studies.run import Run

BATCH_SIZE = 250

Metric = Callable[[torch.nn.Module, torch.Tensor, torch.Tensor], float | torch.Tensor]


def results(run: Run, metric: Metric) -> pd.DataFrame:
    """`training.results`, with a column that is named after `metric`.

    `metric(network, inputs, labels)` gets the float64 network that each search started from, and
    a batch of training examples. PyTorch's random numbers are seeded. Its values are never stored,
    so they are always those of the function as it is now.
    """
    name, networks = name_of_callable(metric), training.results(run)
    if name in networks:
        raise BadInput(f"the table already has a column {name}; rename the function")
    values = [apply(metric, search, run) for search in training.tasks(run, "sampled")]
    return networks.assign(**{name: values})


def apply(metric: Metric, search: Task, run: Run) -> float:
    """The metric of the network that `search` starts from."""
    data, seed = run.sources.load(search.sources["data"]), search.settings["seed"]
    device = resolve_device("cpu" if run.scheduler else run.device)
    network = searching.network_of(search, data, device)
    batch = data.train.take(range(min(BATCH_SIZE, len(data.train))))
    batch = batch.to(device := next(network.parameters()).device, torch.float64)
    with own_randomness(seed, device):
        value = metric(network, batch.inputs, batch.labels)
    return float(value.detach() if isinstance(value, torch.Tensor) else value)
