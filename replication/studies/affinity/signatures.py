"""The non-linearity signatures of ImageNet models on photographs."""

import pandas as pd
import torch
from torch import Tensor, nn

from replication.config.settings import Setting, Size
from replication.config.values import whole
from replication.datasets.image_files import ImageFiles, ImageNetBatch
from replication.errors import Unavailable
from replication.execution.tasks import Result, Task
from replication.memory import keep_freed_memory
from replication.metrics.pooling import AUTHORS, CONVENTIONS, SLIDES
from replication.networks import catalogue
from replication.networks.catalogue import ZooEntry
from replication.networks.weights import Weights, shared_copy
from replication.networks.zoo import ImageModel
from replication.probing.signature import compare_signatures
from replication.store.keys import Source
from replication.studies.affinity.model_lists import LISTS, MODELS, ONE_PASS
from replication.studies.run import Run

HOW_MANY_PHOTOGRAPHS = Setting("photographs", whole(8, 5000))
ZOO = Size(
    LISTS["published"],
    standard=LISTS["standard"],
    quick=LISTS["quick"],
    smoke=catalogue.TINY,
    setting=MODELS,
)
IN_ONE_PASS = Size((), standard=ONE_PASS, quick=())
PRETRAINED = Size(True, smoke=False)
PHOTOGRAPHS = Size(512, quick=128, smoke=16, setting=HOW_MANY_PHOTOGRAPHS)  # in each batch
BATCHES = Size(
    97,
    standard=1,
    setting=HOW_MANY_PHOTOGRAPHS,
    apply=lambda batches, photographs: min(batches, 50_000 // photographs),
)

VERSION = 2
FEW = 4  # images in a pass on a CPU, whose signals then stay in its cache and need little memory
COMPARED = (SLIDES, AUTHORS)
POSITIONS = "activate, pool positions"


def prepare(
    weights: ImageModel, data: ImageFiles, device: torch.device
) -> tuple[nn.Module, Tensor]:
    """The module on `device`, and the images under its own preprocessing."""
    keep_freed_memory()
    module = weights.module if device.type == "cpu" else shared_copy(weights.module, device)
    return module, torch.stack([weights.preprocess(image) for image in data.images()])


def images_in_a_pass(weights: ImageModel, device: torch.device) -> int:
    """An untrained batchnorm takes its statistics from the pass, so it needs many."""
    return FEW if weights.pretrained and device.type == "cpu" else 32


def measure_signature(
    conventions: tuple[str, ...],
    with_criteria: tuple[str, ...] | dict[str, bool | str],
    weights: ImageModel,
    data: ImageFiles,
    device: torch.device,
) -> Result:
    module, images = prepare(weights, data, device)
    chosen = {name: CONVENTIONS[name] for name in conventions}
    size = images_in_a_pass(weights, device)
    return {
        "rows": compare_signatures(module, images, chosen, with_criteria, size).to_dict("records"),
        "images": len(images),
        "pretrained": weights.pretrained,
        "accuracy": weights.accuracy,
        "parameters": sum(each.numel() for each in module.parameters()),
    }


def weights_of(run: Run, entry: ZooEntry) -> Weights:
    return Weights(entry.name, entry.untrained, PRETRAINED(run), run.seed, entry.on_a_grid)


def task(run: Run, entry: ZooEntry, images: Source, count: int, **labels: object) -> Task:
    """The first batch of photographs is measured under every convention, and others under two.

    The only batch of a model `IN_ONE_PASS` has three, and the criteria by the authors' formulas.
    """
    settings: dict[str, object] = {
        "conventions": COMPARED,
        "with_criteria": COMPARED if isinstance(images, ImageNetBatch) else (),
    }
    if isinstance(images, ImageNetBatch) and images == ImageNetBatch(PHOTOGRAPHS(run)):
        settings["conventions"] = tuple(CONVENTIONS)
        if entry in IN_ONE_PASS(run):
            settings["conventions"] = (SLIDES, POSITIONS, AUTHORS)
            settings["with_criteria"] = {SLIDES: True, AUTHORS: "authors"}
    return Task(
        "signatures",
        VERSION,
        measure_signature,
        settings,
        sources={"weights": weights_of(run, entry), "data": images},
        labels={"model": entry.title, "family": entry.family, "year": entry.year} | labels,
        flops=entry.flops_per_image * count,
        efficiency=0.5,
    )


def tasks(run: Run) -> list[Task]:
    count = PHOTOGRAPHS(run)
    return [
        task(run, entry, ImageNetBatch(count, batch), count, batch=batch, repeat=entry.repeat)
        for entry in sorted(ZOO(run), key=lambda entry: -entry.flops_per_image)
        for batch in range(BATCHES(run))
    ]


def compute(run: Run, wanted: list[Task], study: str | None = None) -> pd.DataFrame:
    """`run.compute`, leaving out the models whose weights cannot be had."""
    possible = [each for each in wanted if run.sources.can_have(each.sources["weights"])]
    if not possible:
        raise Unavailable("no model's weights can be had; connect to a network")
    return run.compute(possible, study)


def describe(run: Run, images: str = "", zoo: Size = ZOO) -> str:
    """For footers: how many `images` there were, and which models `compute` left out."""
    images = images or f"batches of {PHOTOGRAPHS(run)} images"
    absent = [e.title for e in zoo(run) if not run.sources.can_have(weights_of(run, e))]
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
