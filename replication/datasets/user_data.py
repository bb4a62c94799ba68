"""A user's own data: a table, NumPy arrays, or a folder of images."""

import operator
import sys
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
from torch import Tensor

from replication.datasets.archives import choose_arrays
from replication.datasets.columns import is_missing, number
from replication.datasets.dataset import Dataset, Split, fingerprint
from replication.datasets.formats import read_npy, read_npz
from replication.datasets.locations import Locations, stamps
from replication.datasets.preprocessing import standardise_features
from replication.datasets.tables import listing, read_table
from replication.errors import BadInput, Unavailable
from replication.numerics import generator

FEWEST_ROWS = 50
TINY_CLASS = 10  # examples; each of the two smaller splits expects a fifth of them


class Examples(NamedTuple):
    """`inputs` (n, ...) as saved; `labels` (n,) as positions in `classes`, if there are any."""

    inputs: np.ndarray
    labels: np.ndarray | None
    classes: list[str]
    notes: list[str]

    def class_numbers(self) -> np.ndarray | None:
        """Labels as a model's outputs: whole numbers, such as 2 or 2.0, as they were saved.

        Other labels are numbered in sorted order.
        """
        values = list(map(number, self.classes))
        if self.labels is None or not all(value >= 0 and value.is_integer() for value in values):
            return self.labels
        return np.array(values, np.int64)[self.labels]


def read_examples(
    path: Path, label: str | None = None, drop: Sequence[str] = (), inputs: str | None = None
) -> Examples:
    """`label` names a table's column, an array of an `.npz`, or an `.npy` file of labels.

    `drop` names a table's columns to leave out, and `inputs` the array of inputs in an `.npz`.
    """
    if not path.is_file():
        raise BadInput(f"{path} is not a file")
    suffix = path.suffix.lower()
    if inputs and suffix != ".npz":
        raise BadInput(f"--inputs names an array of an .npz, which {path} is not")
    if suffix not in (".npy", ".npz"):
        table = read_table(path, label, drop)
        return _with_census(Examples(table.features, table.labels, table.classes, table.notes))
    if drop:
        raise BadInput(f"--drop names columns of a table, which {path} is not")
    return _with_census(_read_arrays(path, label, inputs))


def _read_arrays(path: Path, label: str | None, name: str | None) -> Examples:
    notes, labels = [], None
    if label and label.lower().endswith(".npy"):
        labels, label = read_npy(Path(label)), None
    if path.suffix.lower() == ".npz":
        arrays = read_npz(path)
        x, y = choose_arrays(path, arrays, name, label)
        inputs, note = arrays[x], f"The inputs are the array {x}"
        if y and labels is None:
            labels, note = arrays[y], f"{note}, and the labels are {y}"
        notes.append(f"{note}.")
    elif label:
        raise BadInput(f"{path} is a single array, so its labels must be another .npy file")
    else:
        inputs = read_npy(path)

    if inputs.dtype.kind not in "biuf" or inputs.ndim == 0:
        raise BadInput(f"{path} holds {inputs.dtype} of shape {inputs.shape}, not rows of numbers")
    if len(bad := np.argwhere(~np.isfinite(inputs))):
        raise BadInput(f"{path} has a missing or infinite value at index {bad[0].tolist()}")
    if labels is None:
        return Examples(inputs, None, [], notes)
    return Examples(inputs, *_classes(path, labels, len(inputs)), notes)


def _with_census(examples: Examples) -> Examples:
    """Note the classes with their counts, and warn of those that may be mistakes."""
    if examples.labels is None or not examples.classes:
        return examples
    counts = dict(zip(examples.classes, np.bincount(examples.labels).tolist(), strict=True))
    entries = {name: f"{name!r} ({count:,})" for name, count in counts.items()}
    bound = min(TINY_CLASS, max(counts.values()) / 4)
    if tiny := [entries[name] for name, count in counts.items() if count < bound]:
        warnings.warn(f"very few examples, perhaps misspelt: {listing(tiny)}", stacklevel=2)
    for name in filter(is_missing, counts):
        warnings.warn(f"{name!r} is taken as a class, not as a missing label", stacklevel=2)
    census = f"The classes are {listing(list(entries.values()))}."
    return examples._replace(notes=[*examples.notes, census])


def _classes(path: Path, labels: np.ndarray, count: int) -> tuple[np.ndarray, list[str]]:
    if labels.shape not in ((count,), (count, 1)):
        raise BadInput(f"{path} has {count} rows, so its labels cannot have shape {labels.shape}")
    if labels.dtype.kind == "f" and not np.isfinite(labels).all():
        raise BadInput(f"{path} has a missing label at index {np.argmin(np.isfinite(labels))}")
    classes, positions = np.unique(labels.ravel(), return_inverse=True)
    return positions, [name.removesuffix(".0") for name in classes.astype(str).tolist()]


@dataclass(frozen=True)
class OwnData:
    """A request for a file's examples, prepared like waveform-noise: 3 : 1 : 1 and standardised."""

    path: str | Path
    label: str | None
    seed: int = 0
    drop: Sequence[str] = field(default=(), metadata={"optional": True})
    inputs: str | None = field(default=None, metadata={"optional": True})

    def __post_init__(self) -> None:
        """Columns may be given as numbers, and `drop` as any list or as one name."""
        drop = [self.drop] if isinstance(self.drop, str | int) else self.drop
        label = None if self.label is None else str(self.label)
        plain = {"path": str(self.path), "label": label, "drop": tuple(map(str, drop))}
        vars(self).update(plain, seed=operator.index(self.seed))

    def stamp(self) -> object:
        return stamps([Path(self.path), Path(self.label or self.path)])

    def load(self, locations: Locations) -> Dataset:
        path = Path(self.path)
        inputs, labels, classes, notes = read_examples(path, self.label, self.drop, self.inputs)
        for note in notes:
            print(note, file=sys.stderr)
        if labels is None:
            raise BadInput(f"{path} has no labels; name them with --label")
        if len(labels) < FEWEST_ROWS:
            raise BadInput(f"{path} has {len(labels)} examples; three splits need {FEWEST_ROWS}")
        counts = np.bincount(labels)
        if len(classes) < 2:
            raise BadInput(f"{path} has only one class, {classes[0]!r}")
        if counts.min() < 2:
            raise BadInput(
                f"{path} has only one example of the class {classes[counts.argmin()]!r}; is that a "
                "row of totals, or is the label column a measurement?"
            )

        raw = Split.from_arrays(inputs.reshape(len(inputs), -1).astype(float, copy=False), labels)
        features = self._standardised(raw.inputs, inputs.shape[1:]).float()
        if not features.any():
            raise BadInput(f"every feature of {path} is constant")
        order, fifth = generator(self.seed, "own data").permutation(len(raw)), len(raw) // 5
        test, validation, train = map(
            Split(features, raw.labels).take, np.split(order, [fifth, 2 * fifth])
        )
        return Dataset(path.name, fingerprint(raw), len(classes), train, validation, test)

    def stand_in(self) -> Dataset:
        raise Unavailable(f"nothing can stand in for {self.path}")

    def _standardised(self, rows: Tensor, shape: tuple[int, ...]) -> Tensor:
        return standardise_features(rows)


class OwnImages(OwnData):
    """The same examples, with images as (n, channels, height, width), standardised by channel.

    They may be saved like that, with 1 to 4 channels last, or with no axis for channels.
    """

    def _standardised(self, rows: Tensor, shape: tuple[int, ...]) -> Tensor:
        if len(shape) < 2:
            return standardise_features(rows)
        images = rows.view(len(rows), *shape)
        if len(shape) == 2:
            images = images[..., None]
        elif not shape[-1] <= 4 < shape[0]:
            images = images.movedim(1, -1)
        return (
            standardise_features(images.flatten(0, -2))
            .view(images.shape)
            .movedim(-1, 1)
            .contiguous()
        )
