"""The ImageNet models whose signatures are compared."""

from typing import NamedTuple


class ZooEntry(NamedTuple):
    """`untrained` has the same architecture as `name`, and can be built with no download."""

    title: str
    family: str
    year: int
    name: str
    untrained: str
    flops_per_image: float
    repeat: bool = False  # another entry has the same weights, so statistics leave this one out
    on_a_grid: bool = False  # its tokens are given rows and columns, as in torchvision's Swin


# Family: its year, as the history figure has it, and torchvision's names with GFLOP for one image.
Families = dict[str, tuple[int, dict[str, float]]]
_PUBLISHED: Families = {
    "AlexNet": (2012, {"alexnet": 1.4}),
    "VGG": (2014, {"vgg11": 15, "vgg13": 23, "vgg16": 31, "vgg19": 39}),
    "ResNet": (
        2015,
        {"resnet18": 3.6, "resnet34": 7.3, "resnet50": 8.2, "resnet101": 16, "resnet152": 23},
    ),
    "Wide ResNet": (2016, {"wide_resnet50_2": 23, "wide_resnet101_2": 46}),
    "DenseNet": (
        2017,
        {"densenet121": 5.7, "densenet161": 15, "densenet169": 6.7, "densenet201": 8.6},
    ),
    "ShuffleNet": (
        2018,
        {
            "shufflenet_v2_x0_5": 0.08,
            "shufflenet_v2_x1_0": 0.29,
            "shufflenet_v2_x1_5": 0.59,
            "shufflenet_v2_x2_0": 1.2,
        },
    ),
    "ViT": (
        2020,
        {"vit_b_16": 35, "vit_b_32": 8.8, "vit_l_16": 123, "vit_l_32": 31, "vit_h_14": 2030},
    ),
    "Swin": (2021, {"swin_t": 9, "swin_s": 17, "swin_b": 31}),
    "ConvNeXt": (
        2022,
        {"convnext_tiny": 8.9, "convnext_small": 17, "convnext_base": 31, "convnext_large": 69},
    ),
    "MaxViT": (2022, {"maxvit_t": 11}),
}
_HISTORY_ONLY: Families = {
    "Inception": (2015, {"googlenet": 3, "inception_v3": 11}),
    "MnasNet": (
        2018,
        {"mnasnet0_5": 0.21, "mnasnet0_75": 0.43, "mnasnet1_0": 0.63, "mnasnet1_3": 1.1},
    ),
    "EfficientNet": (
        2019,
        {f"efficientnet_b{n}": gflops for n, gflops in enumerate((1.4, 2.2, 3.7, 8.8, 21, 38), 1)},
    ),
}


def _from_torchvision(families: Families) -> tuple[ZooEntry, ...]:
    return tuple(
        ZooEntry(name, family, year, f"torchvision:{name}", f"torchvision:{name}", gflops * 1e9)
        for family, (year, models) in families.items()
        for name, gflops in models.items()
    )


# The slides' 33 architectures, and the 36 of their history figure.
PUBLISHED = _from_torchvision(_PUBLISHED)
HISTORY_ONLY = _from_torchvision(_HISTORY_ONLY)
HISTORY = HISTORY_ONLY + tuple(
    entry
    for entry in PUBLISHED
    if entry.family not in ("Wide ResNet", "ShuffleNet", "MaxViT")
    and entry.title not in ("vgg11", "vgg16")
)

# Models on huggingface.co. Microsoft's ResNet-50 has timm's weights in another implementation.
RESNET_18, RESNET_50, MICROSOFT_RESNET_50, VIT_B, DINO_S = (
    ZooEntry("ResNet-18", "ResNet", 2015, "timm:resnet18.a1_in1k", "timm:resnet18", 3.6e9),
    ZooEntry("ResNet-50", "ResNet", 2015, "timm:resnet50.a1_in1k", "timm:resnet50", 8.2e9),
    ZooEntry(
        "ResNet-50 (Microsoft)",
        "ResNet",
        2015,
        "hf:microsoft/resnet-50",
        "timm:resnet50",
        8.2e9,
        repeat=True,
    ),
    ZooEntry(
        "ViT-B/16", "ViT", 2020, "hf:google/vit-base-patch16-224", "timm:vit_base_patch16_224", 35e9
    ),
    ZooEntry(
        "DINOv2-S/14",
        "ViT",
        2023,
        "hf:facebook/dinov2-small",
        "timm:vit_small_patch14_dinov2",
        12e9,
    ),
)
SWIN_T = ZooEntry(
    "Swin-T",
    "Swin",
    2021,
    "hf:microsoft/swin-tiny-patch4-window7-224",
    "timm:swin_tiny_patch4_window7_224",
    9e9,
    on_a_grid=True,
)


def _from_timm(title: str, family: str, year: int, name: str, gflops: float) -> ZooEntry:
    untrained = name.partition(".")[0]
    return ZooEntry(title, family, year, f"timm:{name}", f"timm:{untrained}", gflops * 1e9)


# A name that ends in tv_in1k has torchvision's weights, which the authors used.
VGG_16, INCEPTION_V3, DENSENET_121, MOBILENET_V3, EFFICIENTNET_B0, CONVNEXT_T = (
    _from_timm("VGG-16", "VGG", 2014, "vgg16.tv_in1k", 31),
    _from_timm("Inception v3", "Inception", 2015, "inception_v3.tv_in1k", 11),
    _from_timm("DenseNet-121", "DenseNet", 2017, "densenet121.tv_in1k", 5.7),
    _from_timm("MobileNetV3-L", "MobileNet", 2019, "mobilenetv3_large_100.ra_in1k", 0.44),
    _from_timm("EfficientNet-B0", "EfficientNet", 2019, "efficientnet_b0.ra_in1k", 0.78),
    _from_timm("ConvNeXt-T", "ConvNeXt", 2022, "convnext_tiny.fb_in1k", 8.9),
)
RESNET_34, VIT_S = (
    _from_timm("ResNet-34", "ResNet", 2015, "resnet34.a1_in1k", 7.3),
    _from_timm("ViT-S/16", "ViT", 2020, "vit_small_patch16_224.augreg_in21k_ft_in1k", 9.2),
)

# A model's title, and the authors' name for its architecture. The weights may differ from theirs.
PUBLISHED_AS = {entry.title: entry.title for entry in PUBLISHED + HISTORY_ONLY} | {
    RESNET_18.title: "resnet18",
    RESNET_34.title: "resnet34",
    RESNET_50.title: "resnet50",
    MICROSOFT_RESNET_50.title: "resnet50",
    VIT_B.title: "vit_b_16",
    SWIN_T.title: "swin_t",
    VGG_16.title: "vgg16",
    INCEPTION_V3.title: "inception_v3",
    DENSENET_121.title: "densenet121",
    CONVNEXT_T.title: "convnext_tiny",
}
AUTHORS_WEIGHTS = tuple(
    entry.title for entry in (*PUBLISHED, *HISTORY_ONLY, VGG_16, INCEPTION_V3, DENSENET_121)
)

TINY = (
    ZooEntry("tiny ResNet", "ResNet", 2015, "timm:test_resnet", "timm:test_resnet", 0.2e9),
    ZooEntry("tiny ViT", "ViT", 2020, "timm:test_vit", "timm:test_vit", 0.1e9),
)

# The slides' groups.
EARLY = ("AlexNet", "VGG")
DEEP = ("ResNet", "DenseNet")
TRADITIONAL = (*EARLY, *DEEP)
YEARS = {family: year for family, (year, _) in _PUBLISHED.items()}
