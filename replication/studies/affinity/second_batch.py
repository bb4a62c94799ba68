"""Signatures on a second batch of photographs, with the rival criteria as the authors compute them.

The batch is also the baseline of `deviations`: how far a signature moves with no change of data.
"""

import pandas as pd
import torch

from replication.config.settings import Size
from replication.datasets.image_files import ImageFiles, ImageNetBatch
from replication.execution.tasks import Result, Task
from replication.metrics.pooling import AUTHORS, CONVENTIONS
from replication.networks.catalogue import ZooEntry
from replication.networks.zoo import ImageModel
from replication.probing.signature import compare_signatures
from replication.studies.affinity import signatures
from replication.studies.run import Run

IMAGES = Size(512, quick=24, smoke=16, setting=signatures.HOW_MANY_PHOTOGRAPHS, apply=min)

VERSION = 1
# The gallery's folder has 1,000 photographs, so 12 of these are also in its first batch of 512.
MOST_PHOTOGRAPHS = 500


def measure_criteria(weights: ImageModel, data: ImageFiles, device: torch.device) -> Result:
    module, images = signatures.prepare(weights, data, device)
    conventions = {name: CONVENTIONS[name] for name in signatures.COMPARED}
    size = signatures.images_in_a_pass(weights, device)
    table = compare_signatures(module, images, conventions, {AUTHORS: "authors"}, size)
    return {
        "rows": table.to_dict("records"),
        "images": len(images),
        "pretrained": weights.pretrained,
        "accuracy": weights.accuracy,
        "parameters": sum(each.numel() for each in module.parameters()),
    }


def task(run: Run, entry: ZooEntry) -> Task:
    count = min(IMAGES(run), MOST_PHOTOGRAPHS)
    return Task(
        "second_batch",
        VERSION,
        measure_criteria,
        {},
        sources={"weights": signatures.weights_of(run, entry), "data": ImageNetBatch(count, 1)},
        labels={"model": entry.title, "family": entry.family, "year": entry.year},
        flops=entry.flops_per_image * count,
        efficiency=0.4,
    )


def tasks(run: Run) -> list[Task]:
    """A model that is measured in one pass has these criteria on its first batch already."""
    count = signatures.PHOTOGRAPHS(run)
    return [
        signatures.task(run, entry, ImageNetBatch(count), count)
        if entry in signatures.IN_ONE_PASS(run)
        else task(run, entry)
        for entry in sorted(signatures.ZOO(run), key=lambda entry: -entry.flops_per_image)
        if not entry.repeat
    ]


def results(run: Run) -> pd.DataFrame:
    """A row for each model, convention and call, with the columns of a signature.

    Under the authors' convention it has `cka`, `norm`, `sparsity`, `entropy` and `r2`, by their
    `formulas`.
    """
    measured = signatures.compute(run, tasks(run), __name__)
    return measured.assign(zoo="ImageNet models", repeat=False, formulas="authors")
