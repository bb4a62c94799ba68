"""How far a model's signature moves when it is shown other images than ImageNet's."""

import pandas as pd

from replication.config.settings import Size
from replication.datasets.image_files import ImageNetBatch
from replication.datasets.small_images import EnlargedImages, Noise
from replication.execution.tasks import Task
from replication.networks import catalogue
from replication.store.keys import Source
from replication.studies.affinity import second_batch, signatures
from replication.studies.affinity.model_lists import MODELS
from replication.studies.run import Run

# Each model takes five passes, so `standard` has five, and `quick` only its two cheap ones.
# The Swin keeps the Hub's layout.
ZOO = Size(
    signatures.ZOO.at["paper"],
    standard=(
        *signatures.ZOO.at["quick"],
        catalogue.DINO_S,
        catalogue.SWIN_T._replace(title="Swin-T (by token)", on_a_grid=False),
    ),
    quick=(catalogue.RESNET_18, catalogue.RESNET_50),
    smoke=signatures.ZOO.at["smoke"],
    setting=MODELS,
)

REFERENCE, BASELINE = "ImageNet", "other photographs"


def _other_images(run: Run) -> list[Task]:
    count = second_batch.IMAGES(run)
    image_sets: dict[str, Source] = {
        REFERENCE: ImageNetBatch(count),
        "CIFAR-10": EnlargedImages("cifar10", count),
        "CIFAR-100": EnlargedImages("cifar100", count),
        "noise": Noise(count, run.seed),
    }
    return [
        signatures.task(run, entry, images, count, dataset=name)
        for entry in sorted(ZOO(run), key=lambda entry: -entry.flops_per_image)
        if not entry.repeat
        for name, images in image_sets.items()
    ]


def _baselines(run: Run) -> list[Task]:
    return [second_batch.task(run, entry) for entry in ZOO(run) if not entry.repeat]


def tasks(run: Run) -> list[Task]:
    return [*_other_images(run), *_baselines(run)]


def results(run: Run) -> pd.DataFrame:
    """A row for each model, other data set, convention and call.

    `deviation` is the score less that on as many ImageNet photographs. One `dataset` is
    "other photographs", which shows how far the scores move by chance.
    """
    parts = [
        signatures.compute(run, _baselines(run), __name__).assign(dataset=BASELINE),
        signatures.compute(run, _other_images(run), __name__),
    ]
    measured, call = pd.concat(parts, ignore_index=True), ["model", "convention", "layer"]
    is_reference = measured.dataset == REFERENCE
    reference = measured.loc[is_reference, [*call, "affinity", "stand_in"]]
    paired = measured[~is_reference].merge(reference, on=call, suffixes=("", "_on_imagenet"))
    kept = ["model", "family", "dataset", "convention", "layer", "affinity", "flag", "images"]
    return paired.filter([*kept, "data", "weights", "pretrained", "recorded", "changed"]).assign(
        deviation=paired.affinity - paired.affinity_on_imagenet,
        stand_in=paired.stand_in | paired.stand_in_on_imagenet,
    )
