"""The sample of architectures that the studies share, and their networks."""

from typing import Any

import torch

from replication.datasets.dataset import Dataset
from replication.metrics.nlc import Nonlinearity
from replication.networks.architecture import Architecture
from replication.networks.mlp import MLP
from replication.networks.sampler import sample_architecture
from replication.numerics import derive_seed, float64_device, generator
from replication.studies.run import Run

SETTINGS = ("datasets", "architectures", "parameter_count", "max_depth", "activations")


def draw(run: Run, dataset: str, number: int) -> tuple[Architecture, int]:
    """A data set's `number`-th architecture and the seed of its weights, under every profile."""
    rng = generator(run.seed, "architecture", dataset, number)
    architecture = sample_architecture(rng, run.profile.max_depth, run.profile.activations)
    return architecture, derive_seed(run.seed, "weights", dataset, number)


def build(
    architecture: Architecture, parameters: int, seed: int, data: Dataset, device: torch.device
) -> MLP:
    """The float64 network for `data`, on the device where it can be measured."""
    widths = architecture.widths_for_budget(data.features, data.classes, parameters)
    return MLP(architecture, widths, generator(seed)).to(float64_device(device))


def traits(architecture: Architecture) -> dict[str, Any]:
    """The columns that describe an architecture in a table."""
    return {
        "depth": architecture.depth,
        "activation": architecture.activation.name,
        "dilution": architecture.activation.dilution,
        "normalisation": architecture.normalisation,
        "skip_strength": architecture.skip_strength,
    }


def coefficients(result: Nonlinearity) -> dict[str, Any]:
    """The part of a measurement that studies store."""
    return {"nlc": result.nlc, "gsc": result.gsc, "dbc": result.dbc, "resolved": result.resolved}
