"""Labelled data in memory."""

import hashlib
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor


class Sizes(NamedTuple):
    """How many examples each split has."""

    train: int
    validation: int = 0
    test: int = 0


@dataclass(frozen=True)
class Split:
    """`inputs` (n, ...) and their class `labels` (n,)."""

    inputs: Tensor
    labels: Tensor

    @classmethod
    def from_arrays(cls, inputs: np.ndarray, labels: np.ndarray) -> "Split":
        return cls(torch.from_numpy(inputs.copy()), torch.from_numpy(labels.astype(np.int64)))

    def __len__(self) -> int:
        return len(self.labels)

    @cached_property
    def by_digest(self) -> np.ndarray:
        return digest_order(self.inputs)

    def take(self, rows: np.ndarray | range) -> "Split":
        """A copy of some rows, which does not keep the others in memory."""
        index = torch.as_tensor(rows, dtype=torch.long)
        return Split(self.inputs[index], self.labels[index])

    def to(self, device: torch.device | str, dtype: torch.dtype) -> "Split":
        return Split(self.inputs.to(device, dtype), self.labels.to(device))


@dataclass(frozen=True)
class Dataset:
    """Preprocessed splits. `fingerprint` identifies the raw examples that they were made from."""

    label: str
    fingerprint: str
    classes: int
    train: Split
    validation: Split
    test: Split

    @property
    def features(self) -> int:
        return math.prod(self.shape)

    @property
    def shape(self) -> tuple[int, ...]:
        """Of one input."""
        return tuple(self.train.inputs.shape[1:])

    def mapped(self, function: Callable[[Tensor], Tensor]) -> "Dataset":
        """With `function` applied to the inputs of each split."""
        splits = (self.train, self.validation, self.test)
        new = (Split(function(each.inputs).contiguous(), each.labels) for each in splits)
        return Dataset(self.label, self.fingerprint, self.classes, *new)


def fingerprint(*splits: Split) -> str:
    """A digest of the examples, whichever file format they came in."""
    digest = hashlib.sha256()
    for split in splits:
        digest.update(np.ascontiguousarray(split.inputs).data)
        digest.update(np.ascontiguousarray(split.labels).data)
    return digest.hexdigest()[:16]


def digest_order(images: Tensor) -> np.ndarray:
    """Row numbers sorted by the SHA-256 of each uint8 image, laid out height × width × RGB.

    The first n are then the same images in the full data set and in any subset made this way.
    """
    digests = [hashlib.sha256(image).digest() for image in np.ascontiguousarray(images)]
    return np.array(sorted(range(len(digests)), key=digests.__getitem__))
