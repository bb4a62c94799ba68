"""Figure 1: the NLC against the size of the region in which the gradient is informative."""

import numpy as np
import pandas as pd
import torch

from replication.datasets.dataset import Dataset
from replication.execution.tasks import Result, Task
from replication.metrics.informative_region import informative_region
from replication.networks.architecture import Architecture
from replication.numerics import batches, generator
from replication.probing.nlc import measure_nonlinearity
from replication.studies.nlc import sample
from replication.studies.nlc.sample import build, coefficients, draw, traits
from replication.studies.run import Run

VERSION = 1
SETTINGS = (*sample.SETTINGS, "training_examples")
BATCH_SIZE = 250
FORWARD_PASSES = 17  # about: for the NLC, the directional derivative and the bisection


def measure_region(
    architecture: Architecture,
    parameters: int,
    examples: int,
    seed: int,
    data: Dataset,
    device: torch.device,
) -> Result:
    """The NLC on the first `examples`, and the median of the region over their batches."""
    network = build(architecture, parameters, seed, data, device).requires_grad_(False)
    inputs = data.train.inputs[:examples].to(network.projection)
    nonlinearity = measure_nonlinearity(network, inputs, data.train.labels[:examples], BATCH_SIZE)

    # The search starts from the last batch's answer, and never from the NLC that it is to test.
    sizes, guess = [], 1e-3
    for number, batch in enumerate(batches(inputs, BATCH_SIZE)):
        guess = informative_region(network, batch, generator(seed, "directions", number), guess)
        sizes.append(guess)
    return {
        "width": network.widths[1],
        **coefficients(nonlinearity),
        "region": float(np.median(sizes)),
    }


def tasks(run: Run) -> list[Task]:
    profile = run.profile

    def task(dataset: str, number: int) -> Task:
        architecture, seed = draw(run, dataset, number)
        examples = profile.sizes[dataset].train
        if profile.region_batches:
            examples = min(examples, BATCH_SIZE * profile.region_batches)
        settings = {"architecture": architecture, "parameters": profile.region_parameters}
        return Task(
            "informative_region",
            VERSION,
            measure_region,
            settings | {"examples": examples, "seed": seed},
            sources={"data": run.subset(dataset)},
            labels={"dataset": dataset, "number": number, **traits(architecture)},
            flops=2 * FORWARD_PASSES * profile.region_parameters * examples,
        )

    return [task(name, n) for name in profile.datasets for n in range(profile.region_architectures)]


def results(run: Run) -> pd.DataFrame:
    """A row for each network.

    dataset, number, depth, activation, normalisation, skip_strength, width, nlc, gsc, dbc, resolved
    region   0 below float64's reach, and infinite if it is unbounded
    budget   of parameters
    """
    return run.compute(tasks(run), __name__).assign(budget=run.profile.region_parameters)
