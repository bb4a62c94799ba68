"""Image models by name: `torchvision:NAME`, `timm:NAME` or `hf:REPO`.

The three libraries take seconds to import, so each is imported only when it is asked for.
"""

import hashlib
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from PIL.Image import Image
from torch import Tensor, nn

from replication.errors import BadInput, Unavailable, require_one_of
from replication.networks.downloads import fetch_checkpoint, fetching
from replication.networks.randomness import own_randomness

Preprocess = Callable[[Image], Tensor]
Loaded = tuple[nn.Module, Preprocess, float]


class NamedModel:
    """What footers and records say of a model."""

    name: str
    module: nn.Module
    pretrained: bool

    @property
    def label(self) -> str:
        return self.name if self.pretrained else f"{self.name} (untrained)"

    @property
    def fingerprint(self) -> str:
        """A digest of the weights, whatever names and order a library version gives them."""
        if not self.pretrained:
            return "untrained"
        digests = sorted(
            hashlib.sha256(weights.detach().flatten().view(torch.uint8).numpy().data).digest()
            for weights in self.module.parameters()
        )
        return hashlib.sha256(b"".join(digests)).hexdigest()[:16]


@dataclass(frozen=True)
class ImageModel(NamedModel):
    """A module in eval mode, with the preprocessing that its weights were trained under."""

    name: str
    module: nn.Module
    preprocess: Preprocess
    pretrained: bool
    accuracy: float = math.nan  # top-1 on ImageNet, if the weights' own metadata gives it


def load_model(name: str, pretrained: bool = True, seed: int = 0) -> ImageModel:
    """Load `library:model`, or raise `Unavailable`. `seed` draws untrained weights."""
    check_name(name)
    library, _, model = name.partition(":")
    with own_randomness(seed), fetching(name):
        module, preprocess, accuracy = LOADERS[library](model, pretrained)
    return ImageModel(name, module.eval(), preprocess, pretrained, accuracy)


def check_name(name: str) -> None:
    """Refuse a name that is seen to be wrong without a download."""
    library, _, model = name.partition(":")
    if not model:
        raise BadInput(f"{name!r} is not of the form torchvision:NAME, timm:NAME or hf:REPO")
    require_one_of("model library", library, LOADERS)
    if library == "torchvision":
        from torchvision import models

        require_one_of("torchvision model", model, models.list_models(models))
    elif library == "timm":
        import timm

        if not timm.is_model(model) or ("." in model and model not in timm.list_pretrained()):
            raise BadInput(f"timm has no model {model!r}; timm.list_pretrained() names them all")


def _from_torchvision(name: str, pretrained: bool) -> Loaded:
    from torchvision import models

    weights = models.get_model_weights(name).DEFAULT
    if pretrained:
        top1 = weights.meta["_metrics"]["ImageNet-1K"]["acc@1"]
        fetch_checkpoint(weights.url)
        return models.get_model(name, weights=weights), weights.transforms(), top1 / 100
    module = models.get_model(name)
    # A ViT's weights may be for larger images than the bare architecture takes.
    side = getattr(module, "image_size", None)
    resized = side and side != weights.transforms.keywords["crop_size"]
    sizes = {"crop_size": side, "resize_size": side} if resized else {}
    return module, weights.transforms(**sizes), math.nan


def _from_timm(name: str, pretrained: bool) -> Loaded:
    import timm

    if pretrained and not timm.is_model_pretrained(name):
        raise Unavailable(f"timm has no weights for {name}")
    module = timm.create_model(name, pretrained=pretrained)
    preprocess = timm.data.create_transform(**timm.data.resolve_model_data_config(module))
    return module, preprocess, math.nan


def _from_hub(repository: str, pretrained: bool) -> Loaded:
    import transformers

    config = transformers.AutoConfig.from_pretrained(repository)
    if hasattr(config, "vocab_size") and not hasattr(config, "vision_config"):
        raise BadInput(f"hf:{repository} is not a model of images; for text, use --texts")
    classifies = any(name.endswith("ImageClassification") for name in config.architectures or [])
    kind = transformers.AutoModelForImageClassification if classifies else transformers.AutoModel
    if pretrained:
        module = kind.from_pretrained(repository, use_safetensors=True, dtype=torch.float32)
    else:
        module = kind.from_config(config, dtype=torch.float32)
    processor = transformers.AutoImageProcessor.from_pretrained(repository)
    return module, partial(_pixels, processor), math.nan


def _pixels(processor: Any, image: Image) -> Tensor:
    return processor(image, return_tensors="pt")["pixel_values"][0]


LOADERS = {"torchvision": _from_torchvision, "timm": _from_timm, "hf": _from_hub}
