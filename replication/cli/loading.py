"""Turning paths on the command line into a model's inputs."""

import sys
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from replication.datasets.image_files import decode, list_images
from replication.datasets.user_data import read_examples
from replication.errors import BadInput
from replication.networks.zoo import ImageModel
from replication.numerics import generator


def load_images(folder: Path, model: ImageModel, count: int) -> Tensor:
    """Up to `count` images from anywhere below `folder`, preprocessed for `model`."""
    if not folder.is_dir():
        raise BadInput(f"{folder} is not a folder")
    paths = list_images(folder)
    if len(paths) < 2:
        raise BadInput(f"{folder} holds {len(paths)} images, and at least 2 are needed")
    _say_if_cut(count, len(paths))
    return _preprocess((decode(str(path), path.read_bytes()) for path in paths[:count]), model)


def load_inputs(
    path: Path, label: str | None, model: ImageModel, count: int
) -> tuple[Tensor, np.ndarray | None]:
    """Up to `count` inputs, and their labels if `label` asks for them.

    Numbers reach the model as they were saved. Only images are preprocessed: those in a folder,
    and uint8 arrays of shape (n, height, width, 3).
    """
    if path.is_dir():
        if label:
            raise BadInput("--label is for tables and arrays; images take a random probe")
        return load_images(path, model, count), None

    examples = read_examples(path, label)
    for note in examples.notes:
        print(note, file=sys.stderr)
    _say_if_cut(count, len(examples.inputs))
    # Shuffled, since a file that is sorted by class would give batchnorm one class at a time.
    rows = generator("own inputs").permutation(len(examples.inputs))[:count]
    inputs, labels = examples.inputs[rows], examples.class_numbers() if label else None
    labels = None if labels is None else labels[rows]
    if inputs.dtype == np.uint8 and inputs.ndim == 4 and inputs.shape[3] == 3:
        return _preprocess(map(Image.fromarray, inputs), model), labels
    return torch.from_numpy(inputs.astype(float)), labels


def _preprocess(images: Iterable[Image.Image], model: ImageModel) -> Tensor:
    return torch.stack([model.preprocess(image) for image in images])


def _say_if_cut(count: int, available: int) -> None:
    if available > count:
        print(f"Using {count:,} of {available:,} examples; --count changes that.", file=sys.stderr)
