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


# Family: the year of its first paper, and torchvision's names with their GFLOP for one image.
_PUBLISHED: dict[str, tuple[int, dict[str, float]]] = {
    "AlexNet": (2012, {"alexnet": 1.4}),
    "VGG": (2014, {"vgg11": 15, "vgg13": 23, "vgg16": 31, "vgg19": 39}),
    "ResNet": (
        2015,
        {"resnet18": 3.6, "resnet34": 7.3, "resnet50": 8.2, "resnet101": 16, "resnet152": 23},
    ),
    "Wide ResNet": (2016, {"wide_resnet50_2": 23, "wide_resnet101_2": 46}),
    "DenseNet": (
        2016,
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

# The slides' 33 architectures, with torchvision's weights.
PUBLISHED = tuple(
    ZooEntry(name, family, year, f"torchvision:{name}", f"torchvision:{name}", gflops * 1e9)
    for family, (year, models) in _PUBLISHED.items()
    for name, gflops in models.items()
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

TINY = (
    ZooEntry("tiny ResNet", "ResNet", 2015, "timm:test_resnet", "timm:test_resnet", 0.2e9),
    ZooEntry("tiny ViT", "ViT", 2020, "timm:test_vit", "timm:test_vit", 0.1e9),
)

# The slides' groups.
EARLY = ("AlexNet", "VGG")
DEEP = ("ResNet", "DenseNet")
TRADITIONAL = (*EARLY, *DEEP)
YEARS = {family: year for family, (year, _) in _PUBLISHED.items()}
