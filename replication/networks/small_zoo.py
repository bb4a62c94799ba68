"""Small CIFAR-10 models in four families, which a laptop can train.

They take (n, 3, 32, 32). Each convnet has a stem and then three stages, at 16, 8 and 4 pixels.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import nn

from replication.errors import require_one_of
from replication.networks.randomness import own_randomness

CLASSES = 10
WIDTHS = (24, 24, 48, 96)  # of the stem and the stages


@dataclass(frozen=True)
class SmallModel:
    """`blocks` counts those of one stage, or of the whole ViT."""

    family: str
    blocks: int = 1

    def __post_init__(self) -> None:
        require_one_of("family", self.family, BUILDERS)

    @property
    def title(self) -> str:
        """With the number of weight layers on the longest path, or a ViT's number of blocks."""
        if self.family == "VGG16":
            return self.family
        b = self.blocks
        depths = {"VGG": 3 * b + 3, "ResNet": 6 * b + 2, "DenseNet": 6 * b + 4, "ViT": b}
        return f"small {self.family}-{depths[self.family]}"

    def build(self, seed: int) -> nn.Module:
        """Untrained and in eval mode, with weights that depend on `seed` alone."""
        with own_randomness():
            module = BUILDERS[self.family](self.blocks)
        _initialise(module, torch.Generator().manual_seed(seed))
        return module.eval()


def _vgg(blocks: int) -> nn.Module:
    """No normalisation and no skips, like the early convnets."""
    layers = [nn.Conv2d(3, WIDTHS[0], 3, padding=1), nn.ReLU(inplace=True)]
    for narrow, wide in pairwise(WIDTHS):
        layers.append(nn.MaxPool2d(2))
        for inputs in [narrow] + [wide] * (blocks - 1):
            layers += [nn.Conv2d(inputs, wide, 3, padding=1), nn.ReLU(inplace=True)]
    head = [nn.Linear(4 * WIDTHS[-1], 128), nn.ReLU(inplace=True), nn.Linear(128, CLASSES)]
    return nn.Sequential(*layers, nn.MaxPool2d(2), nn.Flatten(), *head)


def _resnet(blocks: int) -> nn.Module:
    from torchvision.models.resnet import BasicBlock

    def normalised(inputs: int, outputs: int, size: int) -> nn.Module:
        convolution = nn.Conv2d(inputs, outputs, size, 2, padding=size // 2, bias=False)
        return nn.Sequential(convolution, nn.BatchNorm2d(outputs))

    layers = [normalised(3, WIDTHS[0], 3), nn.ReLU(inplace=True)]
    for narrow, wide in pairwise(WIDTHS):
        if narrow != wide:
            layers.append(BasicBlock(narrow, wide, 2, normalised(narrow, wide, 1)))
        layers += [BasicBlock(wide, wide) for _ in range(blocks - (narrow != wide))]
    head = [nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(WIDTHS[-1], CLASSES)]
    return nn.Sequential(*layers, *head)


def _densenet(blocks: int) -> nn.Module:
    from torchvision.models import DenseNet

    module = DenseNet(16, (blocks,) * 3, WIDTHS[0], bn_size=2, num_classes=CLASSES)
    module.features.conv0 = nn.Conv2d(3, WIDTHS[0], 3, 2, padding=1, bias=False)
    module.features.pool0 = nn.Identity()
    return module


def _vit(blocks: int) -> nn.Module:
    from timm.models import VisionTransformer

    sizes = {"img_size": 32, "patch_size": 4, "embed_dim": 64, "num_heads": 2, "mlp_ratio": 2}
    return VisionTransformer(
        **sizes, depth=blocks, num_classes=CLASSES, class_token=False, global_pool="avg"
    )


def _vgg16(_: int) -> nn.Module:
    from torchvision.models import vgg16

    return vgg16(num_classes=CLASSES)


@torch.no_grad()
def _initialise(module: nn.Module, rng: torch.Generator) -> None:
    """He's scale for convolutions and LeCun's for linear layers, from a stream of our own, since
    tasks in threads share the global one."""
    for name, weights in module.named_parameters():
        if name.endswith("bias"):
            weights.zero_()
        elif name == "pos_embed":
            weights.normal_(0, 0.5, generator=rng)
        elif weights.ndim > 1:
            gain = 2 if weights.ndim == 4 else 1
            weights.normal_(0, math.sqrt(gain / weights[0].numel()), generator=rng)


BUILDERS: dict[str, Callable[[int], nn.Module]] = {
    "VGG": _vgg,
    "ResNet": _resnet,
    "DenseNet": _densenet,
    "ViT": _vit,
    "VGG16": _vgg16,
}
