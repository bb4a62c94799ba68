"""The classification data sets, cut to size, split and preprocessed as in appendix B."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import torch

from replication.datasets import preprocessing, stand_ins
from replication.datasets.dataset import Dataset, Split, fingerprint
from replication.datasets.layouts import FINDERS, Raw
from replication.datasets.locations import Locations
from replication.errors import Unavailable, require_one_of
from replication.numerics import generator, random_orthogonal


class Entry(NamedTuple):
    """`dimensions` is what images are projected to; a table has None, and keeps its features."""

    title: str
    classes: int
    dimensions: int | None
    stand_in: Callable[[], Raw]
    stand_in_title: str


CATALOGUE = {
    "mnist": Entry("MNIST", 10, 334, stand_ins.digits, "8×8 digits"),
    "waveform": Entry("waveform-noise", 3, None, stand_ins.waveform, "generated waves"),
    "cifar10": Entry("CIFAR-10", 10, 810, stand_ins.patches, "photo patches"),
    "cifar100": Entry("CIFAR-100", 100, 810, stand_ins.patches, "photo patches"),
}


@dataclass(frozen=True)
class Subset:
    """A request for so many examples of a data set. `seed` draws the split and the projection."""

    name: str
    train: int
    validation: int = 0
    test: int = 0
    seed: int = 0

    def __post_init__(self) -> None:
        require_one_of("data set", self.name, CATALOGUE)

    @property
    def entry(self) -> Entry:
        return CATALOGUE[self.name]

    def load(self, locations: Locations) -> Dataset:
        """The real data, or `Unavailable`."""
        entry, fitted = self.entry, self.train + self.validation
        needed = (fitted, self.test) if entry.dimensions else (fitted + self.test, 0)
        too_few = []

        def find(folder: Path) -> Raw | None:
            raw = FINDERS[self.name](folder)
            if raw and (len(raw.train) < needed[0] or len(raw.test) < needed[1]):
                too_few.append(f"{folder} has only {len(raw.train):,} and {len(raw.test):,}")
                return None
            return raw

        wanted = f"{entry.title} ({fitted:,} training and {self.test:,} test examples)"
        remote = "cifar100 test" if self.name == "cifar100" and not fitted else self.name
        try:
            raw = locations.obtain(remote, wanted, find)
        except Unavailable as error:
            if not too_few:
                raise
            advice = "the settings `inputs` and `training_examples` can ask for fewer"
            raise Unavailable(f"{error}. {too_few[0]}; {advice}") from error
        return self._prepare(raw, entry.title)

    def stand_in(self) -> Dataset:
        """Other data in its place, with as many examples as there are, up to those asked for."""
        entry = self.entry
        return self._prepare(
            entry.stand_in(), f"{entry.stand_in_title} (stand-in for {entry.title})"
        )

    def _prepare(self, raw: Raw, label: str) -> Dataset:
        entry, wanted = self.entry, self.train + self.validation
        rng = generator(self.seed, self.name)
        if entry.dimensions is None:
            order = rng.permutation(len(raw.train))
            fitted, test = (
                raw.train.take(order[:wanted]),
                raw.train.take(order[wanted:][: self.test]),
            )
            inputs = torch.cat([fitted.inputs, test.inputs])
            features = preprocessing.standardise_features(inputs).float()
        else:
            fitted = preprocessing.first_by_digest(raw.train, wanted)
            test = preprocessing.first_by_digest(raw.test, self.test)
            # One expression, so that each float64 copy is freed before the next is made.
            features = self._reduce(
                preprocessing.normalise_images(torch.cat([fitted.inputs, test.inputs])),
                entry.dimensions,
            ).float()

        everything = Split(features, torch.cat([fitted.labels, test.labels]))
        shuffled = rng.permutation(len(fitted))
        border = len(fitted) * self.train // max(wanted, 1)
        return Dataset(
            label,
            fingerprint(fitted, test),
            entry.classes,
            train=everything.take(shuffled[:border]),
            validation=everything.take(shuffled[border:]),
            test=everything.take(range(len(fitted), len(everything))),
        )

    def _reduce(self, rows: torch.Tensor, dimensions: int) -> torch.Tensor:
        pixels = rows.shape[1]
        basis = _basis(self.name, self.seed, pixels, min(dimensions, pixels))
        return preprocessing.project_onto(rows, basis)


@dataclass(frozen=True)
class UnprojectedSubset(Subset):
    """Images after appendix B's first two steps, which is where the paper applies PCA."""

    def _reduce(self, rows: torch.Tensor, dimensions: int) -> torch.Tensor:
        return rows


@dataclass(frozen=True)
class ImageSubset(UnprojectedSubset):
    """Those images as (n, channels, height, width). A table stays a table."""

    def _prepare(self, raw: Raw, label: str) -> Dataset:
        data, shape = super()._prepare(raw, label), raw.train.inputs.shape[1:]
        if self.entry.dimensions is None:
            return data
        return data.mapped(lambda rows: rows.unflatten(1, (*shape[:2], -1)).movedim(3, 1))


@lru_cache(maxsize=2)
def _basis(name: str, seed: int, pixels: int, dimensions: int) -> torch.Tensor:
    """Kept, since every subset of a data set is projected alike."""
    return random_orthogonal(pixels, dimensions, generator(seed, name, "projection"))
