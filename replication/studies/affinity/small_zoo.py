"""The small zoo: each model is trained and measured in one task, so no weights are stored."""

from dataclasses import replace

import pandas as pd
import torch
from torch import Tensor, nn
from torch.utils.flop_counter import FlopCounterMode

from replication.config.settings import Setting, Size
from replication.config.values import whole
from replication.datasets.dataset import Dataset, Sizes
from replication.datasets.small_images import SIDE, EnlargedImages, SmallImages, standardised
from replication.execution.tasks import Result, Task
from replication.metrics.pooling import CONVENTIONS
from replication.networks.catalogue import PUBLISHED, YEARS
from replication.networks.small_zoo import SmallModel
from replication.numerics import derive_seed
from replication.probing.nlc import measure_nonlinearity
from replication.probing.signature import compare_signatures
from replication.studies.affinity import signatures
from replication.studies.run import Run
from replication.training.images import Recipe, accuracy, calibrate_batchnorm, train_classifier


def _models(**blocks: tuple[int, ...]) -> tuple[SmallModel, ...]:
    return tuple(SmallModel(family, count) for family, counts in blocks.items() for count in counts)


def _recipes(paper: Recipe) -> Size[Recipe]:
    return Size(
        paper,
        standard=Recipe(epochs=10),
        quick=Recipe(epochs=3),
        smoke=Recipe(epochs=1),
        setting=EPOCHS,
        apply=lambda recipe, epochs: replace(recipe, epochs=epochs),
    )


EPOCHS = Setting("epochs", whole(1, 1000))
ZOO = Size(
    _models(VGG=(1, 2, 3), ResNet=(1, 2, 3), DenseNet=(2, 3, 4), ViT=(2, 3, 4, 5, 6)),
    quick=_models(VGG=(1, 2), ResNet=(1, 2), DenseNet=(2, 3), ViT=(2, 4)),
    smoke=_models(VGG=(1,), ResNet=(1,), DenseNet=(1,), ViT=(3,)),
)
RECIPE = _recipes(Recipe(epochs=30))
PICTURES = Size(
    Sizes(50_000, 0, 10_000),
    standard=Sizes(20_000, 0, 5000),
    quick=Sizes(4000, 0, 1024),
    smoke=Sizes(256, 0, 128),
)
BATCH_SIZE = Size(512, quick=128, smoke=16)  # test images
# The VGG that is trained several times, and the same VGG with ImageNet weights.
VGG = Size(SmallModel("VGG16"), standard=SmallModel("VGG", 2), smoke=SmallModel("VGG", 1))
VGG_RECIPE = _recipes(Recipe(epochs=30, step_size=2e-4))
IMAGENET_VGG = Size([entry for entry in PUBLISHED if entry.title == "vgg16"], standard=[])
SEEDS = Size(5, quick=1)  # of the sweep of batch sizes, and of the ResNets in `residual`

VERSION = 1
BATCHES = 4  # of test images, for a mean and a spread
FEWEST_VGGS = 3  # for the gap between two seeds to have an interval
NLC_SHARE = 4  # the NLC takes a quarter of a batch, since float64 convolutions are slow
FEWEST_IMAGES = 8
TYPICAL_FLOPS = {"small": 2e7, "VGG16": 8.7e8}  # for one image; only for estimates in advance


def train_and_measure(
    model: SmallModel,
    recipe: Recipe,
    count: int,
    other_counts: tuple[int, ...],
    seed: int,
    training_data: Dataset,
    data: Dataset,
    device: torch.device,
) -> Result:
    """Signatures on batches of `count` test images of `data`, before and after training."""
    module, images = model.build(seed).to(device), standardised(data.test.inputs)
    untrained = model.build(seed).to(device)
    calibrate_batchnorm(untrained, standardised(training_data.train.inputs[:count]))
    train_classifier(module, training_data.train, recipe, seed)

    tables = [
        _measure(untrained, images, count, batches=1).assign(state="untrained"),
        _measure(module, images, count, BATCHES).assign(state="trained"),
        *(_signatures(module, images, n, BATCHES).assign(state="trained") for n in other_counts),
    ]
    with FlopCounterMode(display=False) as counter:
        module(torch.zeros(1, 3, SIDE, SIDE, device=device))
    flops = 3 * counter.get_total_flops() * len(training_data.train) * recipe.epochs
    return {
        "rows": [row for table in tables for row in table.to_dict("records")],
        "accuracy": accuracy(module, training_data.test),
        "parameters": sum(each.numel() for each in module.parameters()),
        "cost": {"epochs": recipe.epochs, "flops": flops},
    }


def _measure(module: nn.Module, images: Tensor, count: int, batches: int) -> pd.DataFrame:
    """Signatures with their rival criteria, and the model's covariance-weighted NLC."""
    nlc = measure_nonlinearity(module, images[: count // NLC_SHARE], covariance_weighted=True)
    table = _signatures(module, images, count, batches, signatures.COMPARED)
    return table.assign(weighted_nlc=nlc.nlc, weighted_nlc_error=nlc.nlc_error)


def _signatures(
    module: nn.Module, images: Tensor, count: int, batches: int, with_criteria: tuple[str, ...] = ()
) -> pd.DataFrame:
    conventions = {name: CONVENTIONS[name] for name in signatures.COMPARED}
    return pd.concat(
        compare_signatures(module, part, conventions, with_criteria).assign(images=count, batch=n)
        for n, part in enumerate(images.split(count)[:batches])
    )


def task(run: Run, model: SmallModel, number: int = 0, trained_on: str = "cifar10") -> Task:
    pictures, count = PICTURES(run), BATCH_SIZE(run)
    recipe = VGG_RECIPE(run) if model == VGG(run) else RECIPE(run)
    sweep = (count // 8, count // 4, count // 2, 2 * count)
    swept = (model, trained_on) == (VGG(run), "cifar10") and number < SEEDS(run)
    family = model.family.removesuffix("16")
    flops = TYPICAL_FLOPS.get(model.family, TYPICAL_FLOPS["small"])
    return Task(
        "small_zoo",
        VERSION,
        train_and_measure,
        {
            "model": model,
            "recipe": recipe,
            "count": count,
            "other_counts": tuple(n for n in sweep if swept and n >= FEWEST_IMAGES),
            "seed": derive_seed(run.seed, "small zoo", number),
        },
        sources={
            "training_data": SmallImages(trained_on, *pictures),
            "data": SmallImages("cifar10", *pictures),
        },
        labels={"model": model.title, "family": family, "year": YEARS[family]}
        | {"number": number, "trained_on": trained_on},
        flops=3 * flops * pictures.train * recipe.epochs,
        efficiency=0.4,
    )


def _zoo(run: Run) -> list[Task]:
    return [task(run, model) for model in ZOO(run)]


def _vggs(run: Run) -> list[Task]:
    vgg, numbers = VGG(run), range(max(SEEDS(run), FEWEST_VGGS))
    return [*(task(run, vgg, number) for number in numbers), task(run, vgg, 0, "mnist")]


def _imagenet_vgg(run: Run) -> list[Task]:
    images = EnlargedImages("cifar10", count := BATCH_SIZE(run))
    return [signatures.task(run, entry, images, count) for entry in IMAGENET_VGG(run)]


def tasks(run: Run) -> list[Task]:
    return [*_zoo(run), *_vggs(run), *_imagenet_vgg(run)]


def results(run: Run, state: str = "trained") -> pd.DataFrame:
    """A row for each model, batch, convention and call; `state` may also be "untrained".

    The columns are those of `signatures.results`, and weighted_nlc with its error.
    """
    frame = run.compute(_zoo(run), __name__).assign(zoo="small zoo", repeat=False)
    return frame[(frame.state == state) & (frame.images == BATCH_SIZE(run))]


def by_batch_size(run: Run) -> pd.DataFrame:
    """The trained VGG's rows, for each seed `number` and each number of `images` in a batch."""
    frame = run.compute(_vggs(run)[: SEEDS(run)], __name__)
    return frame[frame.state == "trained"]


def by_training(run: Run) -> pd.DataFrame:
    """The VGG's rows on one batch of CIFAR-10, for each `training` and seed `number`."""
    frame = run.compute(_vggs(run), __name__)
    frame = frame[(frame.batch == 0) & (frame.images == BATCH_SIZE(run))]
    frame = frame[(frame.state == "trained") | (frame.trained_on == "cifar10")]
    titles = frame.trained_on.map({"cifar10": "CIFAR-10", "mnist": "MNIST"})
    frames = [frame.assign(training=titles.where(frame.state == "trained", "untrained"))]
    for each in _imagenet_vgg(run):
        if run.sources.can_have(each.sources["weights"]):
            frames.append(run.compute([each], __name__).assign(training="ImageNet", number=0))
    return pd.concat(frames, ignore_index=True)
