"""Labelled data in memory."""

import hashlib
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor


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
        return self.train.inputs.shape[1]


def fingerprint(*splits: Split) -> str:
    """A digest of the examples, whichever file format they came in."""
    digest = hashlib.sha256()
    for split in splits:
        digest.update(split.inputs.numpy().tobytes())
        digest.update(split.labels.numpy().tobytes())
    return digest.hexdigest()[:16]
