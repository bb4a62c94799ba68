"""From an image file's bytes to a model's input."""

import io
from collections.abc import Callable

import numpy as np
from PIL import Image, ImageOps
from torch import Tensor

from replication.errors import BadInput

LARGEST_SIDE = 4096  # of a model's input
IMAGENET_MEAN, IMAGENET_DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def decode(name: str, content: bytes) -> Image.Image:
    """An upright RGB image, whatever its colour mode."""
    try:
        image = _eight_bit(name, ImageOps.exif_transpose(Image.open(io.BytesIO(content))))
        return (image.convert("RGBA") if image.mode == "P" else image).convert("RGB")
    except Image.DecompressionBombError as error:  # raised from the header, before any decoding
        limit = 2 * (Image.MAX_IMAGE_PIXELS or 0) // 10**6
        raise BadInput(f"{name} is over the limit of {limit} megapixels; reduce it") from error
    except Image.UnidentifiedImageError as error:
        raise BadInput(f"{name} is not an image in a format that Pillow reads") from error
    except (OSError, SyntaxError) as error:
        raise BadInput(f"{name} is not a whole image: {error}") from error


def preprocessing_at(side: int) -> Callable[[Image.Image], Tensor]:
    """The central square, resized to (3, side, side) and standardised as ImageNet is.

    An image that already has that size keeps every pixel.
    """
    from torchvision import transforms

    if not 1 <= side <= LARGEST_SIDE:
        raise BadInput(f"the image size must be from 1 to {LARGEST_SIDE} pixels, not {side}")
    return transforms.Compose(
        [
            transforms.Resize(side),
            transforms.CenterCrop(side),
            transforms.ToTensor(),
            transforms.Normalize(IMAGENET_MEAN, IMAGENET_DEVIATION),
        ]
    )


def _eight_bit(name: str, image: Image.Image) -> Image.Image:
    """Pillow's own conversion of deeper pixels clips them at 255."""
    if image.mode.startswith("I;16"):
        return Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.mode not in ("I", "F"):
        return image
    pixels = np.asarray(image)
    if image.mode == "F" and ((pixels >= 0) & (pixels <= 1)).all():
        return Image.fromarray((255 * pixels).round().astype(np.uint8))
    raise BadInput(
        f"{name} has {pixels.dtype} pixels from {pixels.min():g} to {pixels.max():g}, and does not "
        "say which value is white; save it with 8 or 16 unsigned bits, or as floats from 0 to 1"
    )
