"""The non-linearity signatures of ImageNet models on photographs."""

import pandas as pd
import torch
from torch import Tensor, nn

from replication.datasets.image_files import ImageFiles, ImageNetBatch
from replication.digests.objects import Contents
from replication.errors import Unavailable
from replication.execution.devices import shared_copy
from replication.execution.tasks import Result, Task
from replication.metrics.pooling import AUTHORS, CONVENTIONS, SLIDES
from replication.networks.catalogue import ZooEntry
from replication.networks.custom_activations import import_callable
from replication.networks.own import is_factory
from replication.networks.zoo import ImageModel
from replication.probing.signature import compare_signatures
from replication.store.keys import Source, Weights
from replication.studies.run import Run
from replication.training.cpu import keep_freed_memory

VERSION = 2
SETTINGS = ("models", "photographs")
COMPARED = (SLIDES, AUTHORS)


def prepare(
    weights: ImageModel, data: ImageFiles, device: torch.device
) -> tuple[nn.Module, Tensor]:
    """The module on `device`, and the images under its own preprocessing."""
    keep_freed_memory()
    module = weights.module if device.type == "cpu" else shared_copy(weights.module, device)
    return module, torch.stack([weights.preprocess(image) for image in data.images()])


def measure_signature(
    conventions: tuple[str, ...],
    with_criteria: tuple[str, ...],
    weights: ImageModel,
    data: ImageFiles,
    device: torch.device,
) -> Result:
    module, images = prepare(weights, data, device)
    chosen = {name: CONVENTIONS[name] for name in conventions}
    return {
        "rows": compare_signatures(module, images, chosen, with_criteria).to_dict("records"),
        "images": len(images),
        "pretrained": weights.pretrained,
        "accuracy": weights.accuracy,
        "parameters": sum(each.numel() for each in module.parameters()),
    }


def weights_of(run: Run, entry: ZooEntry) -> Weights:
    factory = Contents(import_callable(entry.name)).digest if is_factory(entry.name) else ""
    return Weights(entry.name, entry.untrained, run.profile.pretrained, run.seed, factory)


def task(run: Run, entry: ZooEntry, images: Source, count: int, **labels: object) -> Task:
    """The first batch of photographs is measured under every convention, and others under two."""
    thorough = images == ImageNetBatch(run.profile.photographs)
    return Task(
        "signatures",
        VERSION,
        measure_signature,
        {
            "conventions": tuple(CONVENTIONS) if thorough else COMPARED,
            "with_criteria": COMPARED if isinstance(images, ImageNetBatch) else (),
        },
        sources={"weights": weights_of(run, entry), "data": images},
        labels={"model": entry.title, "family": entry.family, "year": entry.year} | labels,
        flops=entry.flops_per_image * count,
    )


def tasks(run: Run) -> list[Task]:
    count = run.profile.photographs
    return [
        task(run, entry, ImageNetBatch(count, batch), count, batch=batch, repeat=entry.repeat)
        for entry in sorted(run.profile.zoo, key=lambda entry: -entry.flops_per_image)
        for batch in range(run.profile.photograph_batches)
    ]


def compute(run: Run, wanted: list[Task], study: str | None = None) -> pd.DataFrame:
    """`run.compute`, leaving out the models whose weights cannot be had."""
    possible = [each for each in wanted if run.sources.can_have(each.sources["weights"])]
    if not possible:
        raise Unavailable("no model's weights can be had; connect to a network")
    return run.compute(possible, study)


def describe(run: Run, images: str = "") -> str:
    """For footers: how many `images` there were, and which models `compute` left out."""
    images = images or f"batches of {run.profile.photographs} images"
    absent = [e.title for e in run.profile.zoo if not run.sources.can_have(weights_of(run, e))]
    return f"{images} · left out for want of weights: {', '.join(absent)}" if absent else images


def results(run: Run) -> pd.DataFrame:
    """A row for each model, batch of photographs, convention and activation call.

    The columns are those of `nonlinearity_signature` with its criteria, and: model, family, year,
    repeat, batch, images, pretrained, accuracy, parameters, zoo.
    """
    return compute(run, tasks(run), __name__).assign(zoo="ImageNet models")


def convnet_and_vit(measured: pd.DataFrame) -> pd.DataFrame:
    """The first batch of the ResNet and the ViT that are nearest to ResNet-50 and ViT-B/16."""
    rows = measured[(measured.batch == 0) & ~measured.repeat]
    models = rows.groupby("model")[["family", "parameters"]].first()
    size = models.family.map({"ResNet": 25.6e6, "ViT": 86.6e6})
    nearest = (models.parameters - size).abs().dropna().groupby(models.family).idxmin()
    return rows[rows.model.isin(nearest)]
