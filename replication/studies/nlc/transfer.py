"""Section 7's remark that an architecture's NLC hardly depends on the data set."""

import pandas as pd
import torch

from replication.datasets.dataset import Dataset
from replication.execution.tasks import Result, Task
from replication.networks.architecture import Architecture
from replication.probing.nlc import measure_nonlinearity
from replication.studies.nlc import sample
from replication.studies.nlc.sample import build, coefficients, draw, traits
from replication.studies.run import Run

VERSION = 1
SETTINGS = (*sample.SETTINGS, "training_examples")
EXAMPLES = 1000


def measure_untrained(
    architecture: Architecture, parameters: int, seed: int, data: Dataset, device: torch.device
) -> Result:
    network = build(architecture, parameters, seed, data, device)
    inputs, labels = data.train.inputs[:EXAMPLES], data.train.labels[:EXAMPLES]
    return coefficients(measure_nonlinearity(network, inputs, labels))


def tasks(run: Run) -> list[Task]:
    parameters = run.profile.region_parameters
    drawn = [draw(run, "cifar10", n) for n in range(run.profile.transfer_architectures)]
    return [
        Task(
            "transfer",
            VERSION,
            measure_untrained,
            {"architecture": architecture, "parameters": parameters, "seed": seed},
            sources={"data": run.subset(dataset)},
            labels={"dataset": dataset, "number": number, **traits(architecture)},
            flops=6 * parameters * EXAMPLES,
        )
        for dataset in run.profile.datasets
        for number, (architecture, seed) in enumerate(drawn)
    ]


def results(run: Run) -> pd.DataFrame:
    """A row for each architecture on each data set.

    dataset, number, depth, activation, normalisation, skip_strength, nlc, gsc, dbc, resolved
    """
    return run.compute(tasks(run), __name__)
