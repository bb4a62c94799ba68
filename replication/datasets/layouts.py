"""Where each data set lies in a folder. A finder returns None if it is not there."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from replication.datasets.dataset import Split
from replication.datasets.formats import read_cifar_batch, read_idx, read_npz
from replication.datasets.tables import read_table
from replication.errors import BadInput


class Raw(NamedTuple):
    """Examples as published. A table that has no test split of its own has them all in `train`."""

    train: Split
    test: Split


def find_mnist(folder: Path) -> Raw | None:
    """The four idx files, gzipped or not, in `MNIST/raw`, in `MNIST` or in the folder itself."""

    def locate(name: str) -> Path | None:
        places = (folder / "MNIST" / "raw", folder / "MNIST", folder)
        paths = (place / f"{name}-ubyte{suffix}" for place in places for suffix in ("", ".gz"))
        return next(filter(Path.is_file, paths), None)

    splits = []
    for part in ("train", "t10k"):
        images, labels = locate(f"{part}-images-idx3"), locate(f"{part}-labels-idx1")
        if images is None or labels is None:
            return None
        splits.append(_images(images, read_idx(images), read_idx(labels), (28, 28), classes=10))
    return Raw(*splits)


def find_cifar(folder: Path, classes: int) -> Raw | None:
    """torchvision's folder of batches, or else `cifar10.npz` or `cifar100.npz`."""
    if classes == 10:
        batches, key = folder / "cifar-10-batches-py", "labels"
        parts = [[f"data_batch_{number}" for number in range(1, 6)], ["test_batch"]]
    else:
        batches, key, parts = folder / "cifar-100-python", "fine_labels", [["train"], ["test"]]
    checked = partial(_images, shape=(32, 32, 3), classes=classes)

    def from_batches(names: list[str]) -> Split:
        if missing := [name for name in names if not (batches / name).is_file()]:
            raise BadInput(f"{batches} lacks {', '.join(missing)}")
        arrays = zip(*(read_cifar_batch(batches / name, key) for name in names), strict=True)
        return checked(batches, *map(np.concatenate, arrays))

    if batches.is_dir():
        return Raw(*map(from_batches, parts))

    path = folder / f"cifar{classes}.npz"
    if not path.is_file():
        return None
    arrays = read_npz(path)
    if not {"x_test", "y_test"} <= arrays.keys():
        raise BadInput(f"{path} needs arrays x_test and y_test, but has {', '.join(arrays)}")
    x, y = arrays["x_test"], arrays["y_test"]
    train = checked(path, arrays.get("x_train", x[:0]), arrays.get("y_train", y[:0]))
    return Raw(train, checked(path, x, y))


def find_waveform(folder: Path) -> Raw | None:
    """`waveform-+noise.data`: 40 features and then the class, on each line."""
    path = folder / "waveform-+noise.data"
    if not path.is_file():
        return None
    table = read_table(path)
    if table.features.shape[1] != 41:
        raise BadInput(f"{path} has {table.features.shape[1]} columns, not 40 features and a class")
    examples = _labelled(path, table.features[:, :-1], table.features[:, -1], classes=3)
    return Raw(examples, examples.take(range(0)))


def _images(
    path: Path, images: np.ndarray, labels: np.ndarray, shape: tuple[int, ...], classes: int
) -> Split:
    if images.dtype != np.uint8 or images.shape[1:] != shape:
        found = f"{images.dtype} of shape {images.shape}"
        raise BadInput(f"{path} should hold uint8 images of shape {shape}, not {found}")
    return _labelled(path, images, labels, classes)


def _labelled(path: Path, inputs: np.ndarray, labels: np.ndarray, classes: int) -> Split:
    if labels.size != len(inputs):
        raise BadInput(f"{path} has {len(inputs)} examples but {labels.size} labels")
    if not np.isin(labels, range(classes)).all():
        raise BadInput(f"{path} has labels that are not class numbers from 0 to {classes - 1}")
    return Split.from_arrays(inputs, labels.ravel())


FINDERS: dict[str, Callable[[Path], Raw | None]] = {
    "mnist": find_mnist,
    "cifar10": partial(find_cifar, classes=10),
    "cifar100": partial(find_cifar, classes=100),
    "waveform": find_waveform,
}
