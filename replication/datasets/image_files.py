"""Photographs for the pretrained models: ImageNet, or any folder of images."""

import hashlib
import io
import os
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from replication.datasets import stand_ins
from replication.datasets.locations import Locations
from replication.errors import BadInput

SUFFIXES = {".jpg", ".jpeg", ".png", ".bmp", ".gif", ".webp", ".tif", ".tiff"}


@dataclass(frozen=True)
class ImageFiles:
    """Image files by name, still encoded, since each model has its own preprocessing."""

    label: str
    files: dict[str, bytes]

    @classmethod
    def from_pixels(cls, label: str, images: Iterable[np.ndarray]) -> "ImageFiles":
        """From uint8 arrays of shape (height, width, 3), without loss."""
        files = {}
        for number, pixels in enumerate(images):
            Image.fromarray(pixels).save(content := io.BytesIO(), "BMP")
            files[f"image {number}"] = content.getvalue()
        return cls(label, files)

    @property
    def fingerprint(self) -> str:
        return hashlib.sha256(b"".join(self.files.values())).hexdigest()[:16]

    def images(self) -> Iterator[Image.Image]:
        return (decode(name, content) for name, content in self.files.items())


@dataclass(frozen=True)
class ImageNetBatch:
    """A request for the `batch`-th group of `count` photographs, in a fixed shuffled order."""

    stored_as = "Photographs"

    count: int
    batch: int = 0

    def load(self, locations: Locations) -> ImageFiles:
        """From `DATA`, or else from Imagenette's validation split, or `Unavailable`."""
        start, stop = self.batch * self.count, (self.batch + 1) * self.count

        def find(root: Path) -> ImageFiles | None:
            folder = image_folder(root)
            paths = list_images(folder)
            if len(paths) < stop:
                if paths and root == locations.data:
                    raise BadInput(f"{folder} holds {len(paths):,} images; {stop:,} are needed")
                return None
            files = {str(path.relative_to(folder)): path.read_bytes() for path in paths[start:stop]}
            return ImageFiles(
                folder.name if folder == root else str(folder.relative_to(root)), files
            )

        return locations.obtain("imagenette", "a folder of photographs", find)

    def stand_in(self) -> ImageFiles:
        crops = stand_ins.crops((self.batch + 1) * self.count)[-self.count :]
        return ImageFiles.from_pixels("crops of two photos (stand-in for ImageNet)", crops)


def image_folder(root: Path) -> Path:
    """A subfolder named like ImageNet, or else `root` itself; its `val` folder, if it has one."""
    folders = sorted(path for path in root.glob("*") if path.is_dir())
    named = (path for path in folders if path.name.lower().startswith(("imagenet", "ilsvrc")))
    folder = next(named, root)
    return folder / "val" if (folder / "val").is_dir() else folder


def list_images(folder: Path) -> list[Path]:
    """Every image below `folder`, sorted by a digest of its name, which mixes the classes."""
    paths = []
    for parent, children, names in os.walk(folder, followlinks=True):
        children[:] = [child for child in children if not child.startswith((".", "__MACOSX"))]
        paths += [Path(parent, name) for name in names if not name.startswith(".")]

    def digest(path: Path) -> tuple[bytes, Path]:
        name = unicodedata.normalize("NFC", path.name)
        return hashlib.sha256(os.fsencode(name)).digest(), path

    return sorted((path for path in paths if path.suffix.lower() in SUFFIXES), key=digest)


def decode(name: str, content: bytes) -> Image.Image:
    """An upright RGB image, whatever its colour mode."""
    try:
        image = ImageOps.exif_transpose(Image.open(io.BytesIO(content)))
        if image.mode.startswith("I;16"):  # converting these directly would clip them to white
            image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
        return (image.convert("RGBA") if image.mode == "P" else image).convert("RGB")
    except (OSError, SyntaxError) as error:
        raise BadInput(f"{name} is not a whole image: {error}") from error
