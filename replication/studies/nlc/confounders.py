"""Section 6: changes that move the NLC's rivals but not the NLC, and one that does the reverse.

The input of a depth-10 batchnorm ReLU network is scaled, biased or widened. Then a plain ReLU
network, whose activation is scaled as in He's initialisation, is deepened.
"""

import pandas as pd
import torch

from replication.datasets.classification import Subset
from replication.datasets.dataset import Dataset
from replication.execution.tasks import Result, Task
from replication.metrics.layerwise import layerwise_metrics
from replication.networks.activations import Activation
from replication.networks.architecture import Architecture
from replication.networks.mlp import MLP
from replication.numerics import float64_device, generator, quadratic_mean, random_orthogonal
from replication.studies.nlc.fixed_width import INITIALISATIONS, PAPER_WIDTH, SWEEP_INPUTS
from replication.studies.run import Run

VERSION = 1
SWEEPS: dict[str, list[float]] = {
    "input scale": [0.001, 0.01, 0.1, 1, 10, 100, 1000],
    "input bias": [0.01, 0.1, 0.3, 1, 3, 10, 100],
    "input width": [100, 200, 400, 800, 1600, 3200],
    "depth": [2, 5, 10, 20, 50],
}


def measure_setting(
    sweep: str, value: float, initialisations: int, seed: int, data: Dataset, device: torch.device
) -> Result:
    inputs = data.train.inputs.double()
    architecture = Architecture(10, Activation("ReLU"), "batch")
    if sweep == "input scale":
        inputs = value * inputs
    elif sweep == "input bias":
        inputs = value + inputs
    elif sweep == "input width":
        inputs = inputs @ random_orthogonal(data.features, int(value), generator(seed, sweep))
        inputs = inputs / quadratic_mean(inputs)
    else:
        architecture = Architecture(int(value), Activation("ReLU"))

    inputs, rows = inputs.to(float64_device(device)), []
    widths = architecture.widths(inputs.shape[1], PAPER_WIDTH, data.classes)
    for number in range(initialisations):
        network = MLP(architecture, widths, generator(seed, "confounders", number))
        network = network.to(inputs.device).requires_grad_(False)
        metrics = layerwise_metrics(network, inputs, data.train.labels)
        first, last = metrics.iloc[0], metrics.iloc[-1]
        rows.append(
            {
                "initialisation": number,
                "nlc": float(first.nlc),
                "gvcs": float(first.gvcs),
                "dbc": float((1 - last.correlation) ** -0.5),
                "input_correlation": float(first.correlation),
                "output_correlation": float(last.correlation),
            }
        )
    return {"rows": rows, "inputs": len(inputs)}


def tasks(run: Run) -> list[Task]:
    inputs, initialisations = SWEEP_INPUTS(run), INITIALISATIONS(run)
    settings = {"initialisations": initialisations, "seed": run.seed}
    return [
        Task(
            "confounders",
            VERSION,
            measure_setting,
            settings | {"sweep": sweep, "value": value},
            sources={"data": Subset("cifar10", inputs, seed=run.seed)},
            labels={"sweep": sweep, "value": value},
            flops=4 * (810 + 9 * PAPER_WIDTH) * PAPER_WIDTH * inputs * initialisations,
        )
        for sweep, values in SWEEPS.items()
        for value in values
    ]


def results(run: Run) -> pd.DataFrame:
    """A row for each sweep, value and initialisation.

    nlc, gvcs, dbc, input_correlation, output_correlation, inputs
    """
    return run.compute(tasks(run), __name__)
