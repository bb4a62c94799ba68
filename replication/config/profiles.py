"""The four scales at which everything runs. A profile is only numbers; the code path is one."""

from dataclasses import dataclass, replace
from typing import NamedTuple

from replication.errors import require_one_of
from replication.networks import catalogue
from replication.networks.activations import Tau
from replication.networks.catalogue import ZooEntry
from replication.networks.sampler import MAX_DEPTH
from replication.networks.small_zoo import SmallModel
from replication.networks.text_models import MINI_LM, TEXT_MODELS, TextEntry
from replication.training.images import Recipe
from replication.training.schedule import Schedule

DATASETS = ("mnist", "waveform", "cifar10")
SEARCH_PATIENCE = {"mnist": 2, "waveform": 4, "cifar10": 2}


class Sizes(NamedTuple):
    train: int
    validation: int = 0
    test: int = 0


def _small_zoo(**blocks: tuple[int, ...]) -> tuple[SmallModel, ...]:
    return tuple(SmallModel(family, count) for family, counts in blocks.items() for count in counts)


@dataclass(frozen=True)
class Profile:
    name: str
    stand_ins: bool  # go on with labelled stand-ins when data or weights cannot be had
    downloads: bool
    recorded: bool  # read the committed results
    follow_ups: bool  # run the experiments that explain the scorecard

    # Networks of fixed width: Tables 1 and 2, Figure 4 and the confounders.
    initialisations: int
    table_inputs: int
    sweep_inputs: int
    sphere_pixels: int

    # Sampled networks, untrained: Figure 1, and the NLC of one architecture on every data set.
    region_architectures: int
    region_parameters: int
    region_batches: int | None  # None is the whole training set
    transfer_architectures: int
    pca_sizes: dict[str, Sizes]

    # Sampled networks, trained: Figures 2, 3 and 5, and the dilution study.
    sizes: dict[str, Sizes]
    architectures: dict[str, int]
    high_bias_architectures: int
    adam_architectures: int
    parameters: int
    schedule: Schedule
    new_architectures: dict[str, int]  # on which rules fixed on those above are judged
    screened_architectures: int  # of waveform-noise, untrained, in search of collapsed ones
    scale_architectures: int  # of waveform-noise, trained again at each of the next
    scale_parameters: tuple[int, ...]

    # The affinity score of single functions.
    map_shape: tuple[int, int]  # n and d
    map_means: int  # columns of the heat map
    gaussian_samples: int  # n, for pooling and shrinkage

    # Signatures of ImageNet models.
    zoo: tuple[ZooEntry, ...]
    history_zoo: tuple[ZooEntry, ...]  # the history figure's own list; if empty, `zoo`
    pretrained: bool
    photographs: int  # in each batch, for the small zoo too
    photograph_batches: int
    deviation_images: int  # of each data set that is compared with ImageNet

    # The small zoo, and the VGG that is trained several times.
    small_zoo: tuple[SmallModel, ...]
    pictures: Sizes
    recipe: Recipe
    vgg: SmallModel
    vgg_recipe: Recipe
    imagenet_vgg: ZooEntry | None  # the same VGG with ImageNet weights

    # The covariance-weighted NLC of ImageNet models.
    modern: tuple[ZooEntry, ...]
    modern_images: int
    text_models: tuple[TextEntry, ...]

    # As in the documents under every profile. Only a reader's settings change them.
    datasets: tuple[str, ...] = DATASETS
    max_depth: int = MAX_DEPTH
    activations: tuple[Tau, ...] | None = None  # None is each experiment's own list
    optimiser: str = "SGD"
    dilution: float = 0.9
    depths: tuple[int, ...] = (2, 10, 50)  # of Table 1
    depth: int = 49  # of Table 2's deep networks
    width: int = 100  # of both tables' networks
    powers: tuple[int, ...] = (1, 3, 7, 41)
    map_sigmas: tuple[float, ...] = (2.0, 1.0, 0.5, 0.25, 0.1, 0.01)
    pooling: str | None = None  # the convention that exhibits draw; None is each one's own
    small_zoo_batch: int | None = None  # None is `photographs`


_PAPER = Profile(
    name="paper",
    stand_ins=False,
    downloads=True,
    recorded=True,
    follow_ups=False,
    initialisations=10,
    table_inputs=50_000,
    sweep_inputs=10_000,
    sphere_pixels=256,
    region_architectures=250,
    region_parameters=1_000_000,
    region_batches=None,
    transfer_architectures=250,
    pca_sizes={"mnist": Sizes(60_000, 0, 10_000), "cifar10": Sizes(50_000, 0, 10_000)},
    sizes={
        "mnist": Sizes(50_000, 10_000, 10_000),
        "waveform": Sizes(3000, 1000, 1000),
        "cifar10": Sizes(40_000, 10_000, 10_000),
    },
    architectures=dict.fromkeys(DATASETS, 250),
    high_bias_architectures=250,
    adam_architectures=250,
    parameters=1_000_000,
    schedule=Schedule(),
    new_architectures=dict.fromkeys(DATASETS, 100),
    screened_architectures=2000,
    scale_architectures=100,
    scale_parameters=(5000, 50_000),
    map_shape=(1000, 300),
    map_means=33,
    gaussian_samples=1000,
    zoo=catalogue.PUBLISHED,
    history_zoo=catalogue.HISTORY,
    pretrained=True,
    photographs=512,
    photograph_batches=97,
    deviation_images=512,
    small_zoo=_small_zoo(VGG=(1, 2, 3), ResNet=(1, 2, 3), DenseNet=(2, 3, 4), ViT=(2, 3, 4, 5, 6)),
    pictures=Sizes(50_000, 0, 10_000),
    recipe=Recipe(epochs=30),
    vgg=SmallModel("VGG16"),
    vgg_recipe=Recipe(epochs=30, step_size=2e-4),
    imagenet_vgg=next(entry for entry in catalogue.PUBLISHED if entry.title == "vgg16"),
    modern=(catalogue.RESNET_18, catalogue.RESNET_50, catalogue.VIT_B),
    modern_images=512,
    text_models=TEXT_MODELS,
)

_STANDARD = replace(
    _PAPER,
    name="standard",
    follow_ups=True,
    sweep_inputs=2000,
    sphere_pixels=160,
    region_batches=4,
    transfer_architectures=60,
    sizes={
        "mnist": Sizes(5000, 1000, 5000),
        "waveform": Sizes(3000, 1000, 1000),
        "cifar10": Sizes(5000, 1000, 5000),
    },
    architectures={"mnist": 60, "waveform": 100, "cifar10": 60},
    high_bias_architectures=60,
    adam_architectures=100,
    parameters=50_000,
    new_architectures={"mnist": 20, "waveform": 50, "cifar10": 30},
    scale_parameters=(5000,),
    history_zoo=(),
    zoo=(
        catalogue.RESNET_18,
        catalogue.RESNET_50,
        catalogue.MICROSOFT_RESNET_50,
        catalogue.VIT_B,
        catalogue.DINO_S,
        catalogue.SWIN_T,
    ),
    photograph_batches=1,
    pictures=Sizes(20_000, 0, 5000),
    recipe=Recipe(epochs=10),
    vgg=SmallModel("VGG", 2),
    vgg_recipe=Recipe(epochs=10),
    imagenet_vgg=None,
    modern_images=32,
)

_QUICK = replace(
    _STANDARD,
    name="quick",
    stand_ins=True,
    recorded=False,
    follow_ups=False,
    table_inputs=1000,
    sweep_inputs=500,
    sphere_pixels=128,
    region_architectures=60,
    region_parameters=50_000,
    region_batches=2,
    transfer_architectures=24,
    pca_sizes={"mnist": Sizes(60_000, 0, 10_000), "cifar10": Sizes(3000)},
    sizes=dict.fromkeys(DATASETS, Sizes(3000, 1000, 1000)),
    architectures={"mnist": 30, "waveform": 30, "cifar10": 36},  # a dozen with an NLC to dilute
    high_bias_architectures=12,
    adam_architectures=12,
    parameters=20_000,
    schedule=Schedule(first_patience=4, later_patience=2, divisions=3, most_epochs=60),
    new_architectures={"mnist": 0, "waveform": 6, "cifar10": 2},
    screened_architectures=40,
    scale_architectures=6,
    map_shape=(250, 75),
    gaussian_samples=200,
    zoo=(catalogue.RESNET_18, catalogue.RESNET_50, catalogue.VIT_B),
    photographs=128,
    deviation_images=24,
    small_zoo=_small_zoo(VGG=(1, 2), ResNet=(1, 2), DenseNet=(2, 3), ViT=(2, 4)),
    pictures=Sizes(4000, 0, 1024),
    recipe=Recipe(epochs=3),
    vgg_recipe=Recipe(epochs=3),
    modern=(catalogue.RESNET_18,),
    modern_images=16,
    text_models=(MINI_LM,),
)

_SMOKE = replace(
    _QUICK,
    name="smoke",
    downloads=False,
    initialisations=2,
    table_inputs=100,
    sweep_inputs=100,
    sphere_pixels=32,
    region_architectures=4,
    region_parameters=10_000,
    region_batches=1,
    transfer_architectures=3,
    pca_sizes={"mnist": Sizes(100), "cifar10": Sizes(100)},
    sizes=dict.fromkeys(DATASETS, Sizes(250, 100, 100)),
    architectures=dict.fromkeys(DATASETS, 4),
    high_bias_architectures=2,
    adam_architectures=2,
    parameters=10_000,
    schedule=Schedule(first_patience=2, later_patience=1, divisions=1, most_epochs=4),
    new_architectures={"mnist": 0, "waveform": 1, "cifar10": 1},
    screened_architectures=2,
    scale_architectures=2,
    map_shape=(40, 8),
    map_means=9,
    gaussian_samples=20,
    zoo=catalogue.TINY,
    pretrained=False,
    photographs=16,
    deviation_images=16,
    small_zoo=_small_zoo(VGG=(1,), ResNet=(1,), DenseNet=(1,), ViT=(3,)),
    pictures=Sizes(256, 0, 128),
    recipe=Recipe(epochs=1),
    vgg=SmallModel("VGG", 1),
    vgg_recipe=Recipe(epochs=1),
    modern=catalogue.TINY[:1],
    modern_images=8,
)

PROFILES = {profile.name: profile for profile in (_SMOKE, _QUICK, _STANDARD, _PAPER)}


def get_profile(name: str) -> Profile:
    require_one_of("profile", name, PROFILES)
    return PROFILES[name]
