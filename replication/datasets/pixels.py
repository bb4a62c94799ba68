"""From an image file's bytes to 8-bit RGB pixels."""

import io

import numpy as np
from PIL import Image, ImageOps

from replication.errors import BadInput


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
