"""Photographs for the pretrained models: ImageNet, or any folder of images."""

import hashlib
import io
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
from PIL import Image

from replication.datasets import stand_ins
from replication.datasets.image_folders import image_folder, is_validation, list_images
from replication.datasets.locations import Locations
from replication.datasets.pixels import decode
from replication.errors import BadInput, say_once

NAMED_BY = "REPLICATION_IMAGENET"
FEWEST_PHOTOGRAPHS = 8  # the smallest batch of any profile; fewer loose images are strays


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
        digest = hashlib.sha256()
        for content in self.files.values():
            digest.update(content)
        return digest.hexdigest()[:16]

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

        def take(folder: Path, root: Path, named: bool = False) -> ImageFiles | None:
            paths = _listing(folder, _stamp(folder))
            if len(paths) < stop:
                _listing.cache_clear()  # the user, or a download, may be about to add some
                strays = folder == root and len(paths) < FEWEST_PHOTOGRAPHS
                if named or (root == locations.data and not strays):
                    raise BadInput(f"{folder} holds {len(paths):,} images; {stop:,} are needed")
                return None
            advice = "" if named or is_validation(folder) else "; no validation split was found"
            say_once(f"Photographs are from {folder}, which holds {len(paths):,}{advice}.")
            files = {str(path.relative_to(folder)): path.read_bytes() for path in paths[start:stop]}
            inside = folder != root and folder.is_relative_to(root)
            return ImageFiles(str(folder.relative_to(root)) if inside else folder.name, files)

        def find(root: Path) -> ImageFiles | None:
            if name := os.environ.get(NAMED_BY):
                folder = (locations.data or Path()) / Path(name).expanduser()
                if not folder.is_dir():
                    raise BadInput(f"{NAMED_BY} is not a folder: {folder}")
                return take(folder, root, named=True)
            return take(image_folder(root), root)

        return locations.obtain("imagenette", "a folder of photographs", find)

    def stand_in(self) -> ImageFiles:
        crops = stand_ins.crops((self.batch + 1) * self.count)[-self.count :]
        return ImageFiles.from_pixels("crops of two photos (stand-in for ImageNet)", crops)


@lru_cache(maxsize=2)
def _listing(folder: Path, stamp: int) -> list[Path]:
    """Kept, since ImageNet is asked for in a hundred batches."""
    return list_images(folder)


def _stamp(folder: Path) -> int:
    return folder.stat().st_mtime_ns if folder.is_dir() else 0
