"""From what a user passes as `inputs` to the arguments of a model's forward pass."""

import inspect
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader

from replication.errors import BadInput
from replication.metrics.samples import (
    Samples,
    as_samples,
    first_entry,
    joined,
    read_batches,
    tensors_in,
)

Inputs = Samples | Mapping[str, Any] | Sequence[Any]

MASK = "attention_mask"
# These describe the signal, and are no part of it. So does anything with "mask" in its name.
DESCRIPTIONS = ("position_ids", "token_type_ids")
USUAL_KEYWORDS = ("input_ids", "pixel_values", MASK, *DESCRIPTIONS)
LABELS = ("label", "labels", "target", "targets", "y")
MOST_ARGUMENTS = 4  # a longer tuple that the model cannot take is a sequence of samples


@dataclass(frozen=True)
class Arguments:
    """`tensors` have a row for each sample, and the first `positional` are passed without names.

    `options` are the same for every batch. `mask` (n, T) is true at real tokens, and is None if
    nothing is padded.
    """

    tensors: dict[str, Tensor]
    positional: int = 1
    options: dict[str, Any] = field(default_factory=dict)
    mask: Tensor | None = None

    def __len__(self) -> int:
        return len(self.first)

    def __str__(self) -> str:
        return " and ".join(
            f"{str(each.dtype).removeprefix('torch.')} inputs of shape {tuple(each.shape)}"
            for each in map(self.tensors.__getitem__, self.signals)
        )

    @property
    def signals(self) -> list[str]:
        """The names of the tensors that hold data."""
        names = [name for name in self.tensors if "mask" not in name and name not in DESCRIPTIONS]
        return names or list(self.tensors)

    @property
    def first(self) -> Tensor:
        return self.tensors[self.signals[0]]

    def mask_of(self, name: str) -> Tensor | None:
        if name.startswith("decoder_"):
            mask = self.tensors.get(f"decoder_{MASK}")
            return None if mask is None else mask != 0
        fits = self.mask is not None and self.tensors[name].shape[:2] == self.mask.shape
        return self.mask if fits else None

    def give_to(self, model: nn.Module) -> Any:
        named = list(self.tensors.items())
        unnamed = [tensor for _, tensor in named[: self.positional]]
        return model(*unnamed, **dict(named[self.positional :]), **self.options)

    def with_tensors(self, tensors: Mapping[str, Tensor]) -> "Arguments":
        return replace(self, tensors=self.tensors | dict(tensors))

    def take(self, rows: Tensor, device: torch.device, dtype: torch.dtype | None) -> "Arguments":
        """Copies of `rows`, which a model may overwrite, with real numbers cast to `dtype`."""

        def taken(tensor: Tensor) -> Tensor:
            kind = dtype if dtype and tensor.is_floating_point() else tensor.dtype
            return tensor[rows.to(tensor.device)].to(device, kind)

        mask = None if self.mask is None else taken(self.mask)
        return replace(self, tensors={k: taken(v) for k, v in self.tensors.items()}, mask=mask)

    def map_tokens(self, change: Callable[[Tensor], Tensor]) -> "Arguments":
        """With `change` applied to the mask, and to every tensor (n, T, ...) that it describes."""
        if self.mask is None:
            return self
        names = [k for k in self.tensors if "decoder_" not in k and self.mask_of(k) is not None]
        changed = self.with_tensors({name: change(self.tensors[name]) for name in names})
        return replace(changed, mask=change(self.mask))


def as_arguments(model: nn.Module, inputs: Inputs) -> Arguments:
    """Match `inputs` with the parameters of `model.forward`."""
    forward = _Forward(model)
    if isinstance(inputs, DataLoader):
        inputs = _gather(read_batches(inputs), forward)
    elif isinstance(inputs, list) and inputs and isinstance(inputs[0], Mapping):
        inputs = _gather(inputs, forward)

    if isinstance(inputs, Mapping):
        return _by_name(inputs, forward)
    if isinstance(inputs, tuple | list) and _are_arguments(inputs, forward):
        names = [*forward.names, *(f"input {n + 1}" for n in range(len(inputs)))]
        named = dict(zip(names, inputs, strict=False))
        return _checked(named, len(named), named.get(MASK))
    return Arguments({"inputs": as_samples(inputs, "inputs")})


def read_once(model: nn.Module, inputs: Inputs) -> Inputs:
    """`inputs`, or a loader's contents, for a caller that measures several times."""
    is_loader = isinstance(inputs, DataLoader)
    return _gather(read_batches(inputs), _Forward(model)) if is_loader else inputs  # type: ignore[arg-type]


class _Forward:
    """The parameters of a model's forward pass."""

    def __init__(self, model: nn.Module):
        self.any_positional = self.any_keyword = False
        self.padding_id = getattr(getattr(model, "config", None), "pad_token_id", None)
        if schema := getattr(model.forward, "schema", None):  # TorchScript
            optional = {each.name: each.has_default_value() for each in schema.arguments[1:]}
        else:
            optional = {}
            for name, each in inspect.signature(model.forward).parameters.items():
                self.any_positional |= each.kind == each.VAR_POSITIONAL
                self.any_keyword |= each.kind == each.VAR_KEYWORD
                if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
                    optional[name] = each.default is not each.empty
        self.names = list(optional)
        self.required = [name for name in optional if not optional[name]]

    def takes(self, name: str) -> bool:
        if name in LABELS:  # given labels, a model returns its loss
            return name in self.required
        return name in self.names or (self.any_keyword and name in USUAL_KEYWORDS)


def _are_arguments(inputs: Sequence[Any], forward: _Forward) -> bool:
    if not inputs or not all(isinstance(each, Tensor | np.ndarray) for each in inputs):
        return False
    if isinstance(inputs, list):
        return len(inputs) == len(forward.required) > 1
    if len(inputs) <= len(forward.names):
        return True
    if len(inputs) <= MOST_ARGUMENTS and not forward.any_positional:
        raise BadInput(
            f"a tuple holds the model's arguments, but this has {len(inputs)} and the model takes "
            f"{len(forward.names)}; pass labels separately, and stack samples into one tensor"
        )
    return len(inputs) <= MOST_ARGUMENTS


def _by_name(batch: Mapping[str, Any], forward: _Forward) -> Arguments:
    if not batch:
        raise BadInput("inputs is an empty dict")
    named = {name: value for name, value in batch.items() if forward.takes(name)}
    mask, positional = batch.get(MASK), 0
    if all("mask" in name or name in DESCRIPTIONS for name in named):
        # The model has a name of its own for its first argument.
        first = batch["input_ids"] if "input_ids" in batch else first_entry(batch)
        named, positional = {"inputs": first} | named, 1
    if mask is not None and "mask" in forward.names and "mask" not in named:
        named["mask"] = mask
    arguments = _checked(named, positional, mask)
    if arguments.mask is not None and not {MASK, "mask"} & named.keys():
        warnings.warn(
            f"the model takes no {MASK}, so it sees the padding, though the metrics leave it out",
            RuntimeWarning,
            stacklevel=2,
        )
    return arguments


def _checked(named: Mapping[str, Any], positional: int, mask: Any) -> Arguments:
    options = {k: v for k, v in named.items() if v is None or isinstance(v, bool | int | float)}
    tensors = {k: as_samples(v, k) for k, v in named.items() if k not in options}
    if len({len(each) for each in tensors.values()}) != 1:
        lengths = ", ".join(f"{name} has {len(each)}" for name, each in tensors.items())
        raise BadInput(f"every input needs a row for each sample, but {lengths or 'none has'}")
    if mask is not None:
        mask = as_samples(mask, MASK) != 0
        if mask.ndim != 2:
            raise BadInput(f"{MASK} must have shape (n, tokens), not {tuple(mask.shape)}")
        if not mask.any(1).all():
            raise BadInput(f"row {int(mask.any(1).int().argmin())} of {MASK} is all padding")
    return Arguments(tensors, positional, options, None if mask is None or mask.all() else mask)


def _gather(batches: list[Any], forward: _Forward) -> Any:
    """A loader's batches as one. Of (inputs, labels), only what the model needs is kept."""
    while batches and isinstance(batches[0], tuple | list) and batches[0]:
        if len(forward.required) > 1 and not isinstance(batches[0][0], Mapping):
            entries = list(zip(*map(tensors_in, batches), strict=True))[: len(forward.required)]
            return tuple(joined(list(column), "inputs") for column in entries)
        batches = [batch[0] for batch in batches]
    if not batches or not isinstance(batches[0], Mapping):
        return joined(batches, "inputs")

    names = [name for name in batches[0] if forward.takes(name) or name in ("input_ids", MASK)]
    if not names:
        return joined([first_entry(batch) for batch in batches], "inputs")
    columns = {name: [batch[name] for batch in batches] for name in names}
    if MASK in columns and all(isinstance(each, Tensor) for each in columns[MASK]):
        columns = {k: _padded(k, v, columns[MASK], forward) for k, v in columns.items()}
    return {name: joined(parts, name) for name, parts in columns.items()}


def _padded(name: str, parts: list[Any], masks: list[Tensor], forward: _Forward) -> list[Any]:
    """A tokenizer pads each batch to its own length. This pads them all to the longest."""
    pairs = list(zip(parts, masks, strict=True))
    if not all(isinstance(part, Tensor) and part.shape[:2] == mask.shape for part, mask in pairs):
        return parts
    filler = 0
    if name == "input_ids":
        used = torch.cat([part[mask == 0] for part, mask in pairs])
        filler = int(used[0]) if len(used) else forward.padding_id or 0
    longest = max(mask.shape[1] for mask in masks)
    widths = ((0, 0) * (part.ndim - 2) + (0, longest - part.shape[1]) for part in parts)
    return [nn.functional.pad(p, w, value=filler) for p, w in zip(parts, widths, strict=True)]
