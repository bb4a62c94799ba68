"""The non-linearity signatures of image models on photographs."""

import copy

import pandas as pd
import torch

from replication.datasets.photographs import Album, Photographs
from replication.metrics.signature import nonlinearity_signature
from replication.networks.zoo import ImageModel
from replication.runtime.run import Run
from replication.runtime.sources import Weights
from replication.runtime.tasks import Result, Task

VERSION = 1


def measure_signature(weights: ImageModel, data: Album, device: torch.device) -> Result:
    # Moving a module changes it in place, and tasks in threads share this one.
    module = weights.module if device.type == "cpu" else copy.deepcopy(weights.module).to(device)
    images = torch.stack([weights.preprocess(image) for image in data.images()])
    signature = nonlinearity_signature(module, images)
    return {"rows": signature.to_dict("records"), "pretrained": weights.pretrained}


def tasks(run: Run) -> list[Task]:
    profile = run.profile
    return [
        Task(
            "signatures",
            VERSION,
            measure_signature,
            {},
            sources={
                "weights": Weights(entry.name, entry.twin, profile.pretrained, run.seed),
                "data": Photographs(profile.photographs, batch),
            },
            labels={"model": entry.title, "family": entry.family, "batch": batch},
            flops=entry.flops_per_image * profile.photographs,
        )
        for entry in sorted(profile.zoo, key=lambda entry: -entry.flops_per_image)
        for batch in range(profile.photograph_batches)
    ]


def results(run: Run) -> pd.DataFrame:
    """A row for each model, batch of photographs and activation call."""
    return run.compute(tasks(run))
