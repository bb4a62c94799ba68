"""A user's own data: a table, NumPy arrays, or a folder of images."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from replication.datasets.dataset import Dataset, Split, fingerprint
from replication.datasets.formats import read_npy, read_npz
from replication.datasets.locations import Locations
from replication.datasets.preprocessing import standardise_features
from replication.datasets.tables import read_table
from replication.errors import BadInput, Unavailable
from replication.numerics import generator

INPUT_NAMES = ("x", "inputs", "features", "data", "images", "x_train", "x_test", "arr_0")
LABEL_NAMES = ("y", "labels", "label", "target", "targets", "y_train", "y_test", "arr_1")
FEWEST_ROWS = 50


class Examples(NamedTuple):
    """`inputs` (n, ...) as saved; `labels` (n,) as positions in `classes`, if there are any."""

    inputs: np.ndarray
    labels: np.ndarray | None
    classes: list[str]
    notes: list[str]

    def class_numbers(self) -> np.ndarray | None:
        """Labels as a model's outputs: whole numbers as they were saved, others in sorted order."""
        if self.labels is None or not all(map(str.isdecimal, self.classes)):
            return self.labels
        return np.array(list(map(int, self.classes)))[self.labels]


def read_examples(path: Path, label: str | None = None) -> Examples:
    """`label` names a table's column, an array of an `.npz`, or an `.npy` file of labels."""
    if not path.is_file():
        raise BadInput(f"{path} is not a file")
    if path.suffix.lower() not in (".npy", ".npz"):
        table = read_table(path, label)
        return Examples(table.features, table.labels, table.classes, table.notes)

    notes: list[str] = []
    labels = None
    if label and label.lower().endswith(".npy"):
        labels, label = read_npy(Path(label)), None
    if path.suffix.lower() == ".npz":
        inputs, found, notes = _choose_arrays(path, label)
        labels = found if labels is None else labels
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


def _choose_arrays(
    path: Path, label: str | None
) -> tuple[np.ndarray, np.ndarray | None, list[str]]:
    arrays = read_npz(path)
    names = {name.casefold(): name for name in arrays}
    listing = f"its arrays are {', '.join(arrays)}"
    y = next(
        (names[each] for each in ([label.casefold()] if label else LABEL_NAMES) if each in names),
        None,
    )
    if label and y is None:
        raise BadInput(f"{path} has no array {label!r}; {listing}")
    others = [name for name in arrays if name != y]
    x = next((names[each] for each in INPUT_NAMES if names.get(each) in others), None)
    if x is None and len(others) != 1:
        raise BadInput(f"{path} needs an array named one of {', '.join(INPUT_NAMES)}; {listing}")
    x = x or others[0]
    note = f"The inputs are the array {x}" + (f", and the labels are {y}." if y else ".")
    return arrays[x], arrays[y] if y else None, [note]


def _classes(path: Path, labels: np.ndarray, count: int) -> tuple[np.ndarray, list[str]]:
    if labels.shape not in ((count,), (count, 1)):
        raise BadInput(f"{path} has {count} rows, so its labels cannot have shape {labels.shape}")
    if labels.dtype.kind == "f" and not np.isfinite(labels).all():
        raise BadInput(f"{path} has a missing label at index {np.argmin(np.isfinite(labels))}")
    classes, positions = np.unique(labels.ravel(), return_inverse=True)
    return positions, [str(each).removesuffix(".0") for each in classes]


@dataclass(frozen=True)
class OwnData:
    """A request for a file's examples, prepared like waveform-noise: 3 : 1 : 1 and standardised."""

    path: str
    label: str | None
    seed: int = 0

    def load(self, locations: Locations) -> Dataset:
        path = Path(self.path)
        inputs, labels, classes, _ = read_examples(path, self.label)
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

        raw = Split.from_arrays(inputs.reshape(len(inputs), -1).astype(float), labels)
        features = standardise_features(raw.inputs).float()
        if not features.any():
            raise BadInput(f"every feature of {path} is constant")
        order, fifth = generator(self.seed, "own data").permutation(len(raw)), len(raw) // 5
        test, validation, train = map(
            Split(features, raw.labels).take, np.split(order, [fifth, 2 * fifth])
        )
        return Dataset(path.name, fingerprint(raw), len(classes), train, validation, test)

    def stand_in(self) -> Dataset:
        raise Unavailable(f"nothing can stand in for {self.path}")
