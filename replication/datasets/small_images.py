"""Small images as pictures rather than as feature vectors, for convnets and ViTs."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from replication.datasets.classification import Subset
from replication.datasets.dataset import Dataset, Split, fingerprint
from replication.datasets.image_files import ImageFiles
from replication.datasets.layouts import Raw
from replication.datasets.locations import Locations
from replication.datasets.preprocessing import first_by_digest
from replication.numerics import generator

SIDE = 32


@dataclass(frozen=True)
class SmallImages(Subset):
    """A request for the first images of each split, as uint8 of shape (n, 3, 32, 32)."""

    stored_as = "Pictures"

    def _prepare(self, raw: Raw, label: str) -> Dataset:
        train, test = first_by_digest(raw.train, self.train), first_by_digest(raw.test, self.test)
        splits = (_as_pictures(split) for split in (train, test.take(range(0)), test))
        return Dataset(label, fingerprint(train, test), self.entry.classes, *splits)


@dataclass(frozen=True)
class EnlargedImages:
    """A request for a data set's first test images as files, for ImageNet models to enlarge."""

    stored_as = "Thumbnails"

    name: str
    count: int

    def load(self, locations: Locations) -> ImageFiles:
        return self._as_files(SmallImages(self.name, 0, test=self.count).load(locations))

    def stand_in(self) -> ImageFiles:
        return self._as_files(SmallImages(self.name, 0, test=self.count).stand_in())

    def _as_files(self, data: Dataset) -> ImageFiles:
        return ImageFiles.from_pixels(data.label, data.test.inputs.permute(0, 2, 3, 1).numpy())


@dataclass(frozen=True)
class Noise:
    """A request for images whose every pixel is uniform and independent."""

    count: int
    seed: int

    def load(self, locations: Locations) -> ImageFiles:
        return self.stand_in()

    def stand_in(self) -> ImageFiles:
        rng = generator(self.seed, "noise images")
        return ImageFiles.from_pixels(
            "noise", rng.integers(256, size=(self.count, 256, 256, 3), dtype=np.uint8)
        )


def standardised(pixels: Tensor) -> Tensor:
    """uint8 pixels as floats with a mean near 0 and a spread near 1."""
    return (pixels.float() - 128) / 64


def _as_pictures(split: Split) -> Split:
    pixels = split.inputs
    if pixels.ndim == 4:
        return Split(pixels.permute(0, 3, 1, 2), split.labels)
    grey = F.interpolate(pixels[:, None].to(torch.uint8), SIDE)
    return Split(grey.expand(-1, 3, -1, -1), split.labels)
