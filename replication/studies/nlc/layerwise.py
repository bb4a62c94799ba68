"""Figure 4: three metrics after each operation of a network built to confuse them (C.5)."""

import pandas as pd
import torch

from replication.datasets.classification import Subset
from replication.datasets.dataset import Dataset
from replication.execution.tasks import Result, Task
from replication.metrics.layerwise import layerwise_metrics
from replication.networks.activations import Activation
from replication.networks.architecture import Architecture, parameter_count
from replication.networks.mlp import MLP
from replication.numerics import float64_device, generator
from replication.studies.nlc.fixed_width import INITIALISATIONS, SWEEP_INPUTS
from replication.studies.run import Run

VERSION = 1
ARCHITECTURE = Architecture(10, Activation("ReLU"), "batch", weight_scale=1e7, bias_variance=1e20)
HIDDEN_WIDTHS = [1000, 100, 1000, 100, 1000, 100, 1000, 100, 1000]


def measure_operations(
    architecture: Architecture,
    hidden_widths: list[int],
    initialisation: int,
    seed: int,
    data: Dataset,
    device: torch.device,
) -> Result:
    widths = [data.features, *hidden_widths, data.classes]
    network = MLP(architecture, widths, generator(seed, "layerwise", initialisation))
    network = network.to(float64_device(device)).requires_grad_(False)
    rows = layerwise_metrics(network, data.train.inputs.to(network.projection), data.train.labels)
    return {"rows": rows.to_dict("records"), "inputs": len(data.train)}


def tasks(run: Run) -> list[Task]:
    settings = {"architecture": ARCHITECTURE, "hidden_widths": HIDDEN_WIDTHS, "seed": run.seed}
    return [
        Task(
            "layerwise",
            VERSION,
            measure_operations,
            settings | {"initialisation": number},
            sources={"data": Subset("cifar10", SWEEP_INPUTS(run), seed=run.seed)},
            labels={"initialisation": number},
            flops=4 * parameter_count([810, *HIDDEN_WIDTHS, 10]) * SWEEP_INPUTS(run),
        )
        for number in range(INITIALISATIONS(run))
    ]


def results(run: Run) -> pd.DataFrame:
    """A row for each initialisation and operation, with nlc, gvcs, correlation and inputs."""
    return run.compute(tasks(run), __name__)
