"""A model as a map from f₀ (n, d₀) to f_L (n, d_L), in the widest precision that it runs in."""

from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, nullcontext, suppress
from typing import Any

import torch
from torch import Tensor

from replication.errors import BadInput
from replication.metrics.samples import first_entry
from replication.numerics import float64_device
from replication.probing.arguments import Arguments
from replication.probing.copies import copy_model
from replication.probing.entries import Entries
from replication.probing.kernels import Precision
from replication.probing.models import ModelFailed, Prepared, naming_the_batch, run

Watch = Callable[[Arguments], AbstractContextManager[Any]]


class _Enough(BaseException):
    """Ends a forward pass, past any handler in the model."""


class ModelMap:
    """f₀ is the real inputs, flattened and side by side, and the entries of a first input that is
    whole numbers. f_L is the model's output, or the first of several.

    The constructor tries the model on `trial` rows to learn their shapes.
    """

    def __init__(self, ready: Prepared, dtype: torch.dtype, trial: Tensor):
        self.name, self.arguments, self.dtype = ready.name, ready.arguments, dtype
        self.device = float64_device(ready.device)
        model = copy_model(ready.model, lambda weight: weight).to(self.device)
        self.model = model.double() if dtype == torch.float64 else model.float()
        for weight in self.model.parameters():
            weight.requires_grad_(False)
        self.precision: Precision | None = None if ready.is_ours else Precision(dtype)
        self.is_ours = ready.is_ours
        self.reentrant: bool | None = False if ready.is_ours else None

        signals, tensors = self.arguments.signals, self.arguments.tensors
        self.real_names = [name for name in signals if tensors[name].is_floating_point()]
        self.takes_whole = signals[0] not in self.real_names
        entries: list[Tensor] = []
        with torch.no_grad():
            output = self._call(self._batch(trial), 0, entries.append)
            self.output_shape, self.output_axis = output.shape[1:], self._token_axis(trial, output)
        if self.takes_whole and not entries:
            raise BadInput(
                "the inputs are whole numbers, and no embedding or cast of them can be seen, so "
                "they have no gradient; pass the embeddings to the rest of the model"
            )
        if any(len(trial) not in entry.shape[:2] for entry in entries):
            raise BadInput("the embeddings have no axis for the samples, so they have no spread")
        self.batch_axes = [entry.shape.index(len(trial)) for entry in entries]
        self.shapes = [tensors[name].shape[1:] for name in self.real_names]
        self.shapes += [entry.shape[1:] for entry in self._batch_first(entries)]

    def in_precision(self) -> AbstractContextManager[Any]:
        return self.precision or nullcontext()

    def signal(self, rows: Tensor) -> Tensor:
        """f₀."""
        batch, entries = self._batch(rows), []

        def collect(entry: Tensor) -> None:
            entries.append(entry.clone())
            if len(entries) == len(self.batch_axes):
                raise _Enough

        parts = [batch.tensors[name] for name in self.real_names]
        if self.takes_whole:
            with torch.no_grad(), suppress(_Enough):
                self._call(
                    batch.with_tensors({k: v.clone() for k, v in batch.tensors.items()}), 0, collect
                )
        parts += self._batch_first(entries)
        if [part.shape for part in parts] != [(len(rows), *shape) for shape in self.shapes]:
            raise BadInput("the shape of the embeddings varies by batch")
        return torch.cat([part.reshape(len(rows), -1) for part in parts], 1)

    def __call__(self, signal: Tensor, rows: Tensor, watch: Watch | None = None) -> Tensor:
        """f_L, with `signal` in place of the f₀ of `rows`. They always meet the same dropout."""
        flat = signal.split([shape.numel() for shape in self.shapes], 1)
        parts = (p.reshape(len(rows), *shape) for p, shape in zip(flat, self.shapes, strict=True))
        # The model may overwrite its arguments.
        given = {
            name: next(parts).clone(memory_format=torch.contiguous_format)
            for name in self.real_names
        }
        batch, axes = self._batch(rows).with_tensors(given), iter(self.batch_axes)

        def substitute(entry: Tensor) -> None:
            entry.copy_(next(parts).movedim(0, next(axes)))

        with watch(batch) if watch else nullcontext():
            output = self._call(batch, int(rows[0]), substitute)
        if output.shape[1:] != self.output_shape:
            raise BadInput("the shape of the model's output varies by batch")
        return output.reshape(len(rows), -1).double()

    def gradient(self, output: Tensor, signal: Tensor, seed: Tensor, rows: Tensor) -> Tensor:
        """g₀ = Jᵀ·seed."""
        found = None
        if output.requires_grad:
            if self.reentrant is None:
                self.reentrant = _has_reentrant_checkpoint(output)
            with self.in_precision(), naming_the_batch(self._batch(rows)):
                if self.reentrant:  # which does not work with autograd.grad
                    output.backward(seed)
                    found = signal.grad
                else:
                    (found,) = torch.autograd.grad(output, signal, seed, allow_unused=True)
        if found is None:
            raise BadInput("no gradient leads from the model's output to its input")
        return found

    def real_inputs(self, rows: Tensor) -> Tensor | None:
        """Which entries (n, d₀) are not padding; None if all."""
        if (mask := self.arguments.mask) is None:
            return None
        axes = (0 if shape[:1] == mask.shape[1:] else None for shape in self.shapes)
        return torch.cat(
            [self._spread(mask, rows, *p) for p in zip(self.shapes, axes, strict=True)], 1
        )

    def real_outputs(self, rows: Tensor) -> Tensor | None:
        """Which entries (n, d_L) are not padding; None if all."""
        mask = self.arguments.mask_of("decoder_input_ids")
        if mask is not None and self.output_shape[:1] == mask.shape[1:]:
            return self._spread(mask, rows, self.output_shape, 0)
        if self.output_axis is None or self.arguments.mask is None:
            return None
        return self._spread(self.arguments.mask, rows, self.output_shape, self.output_axis)

    def _spread(self, mask: Tensor, rows: Tensor, shape: torch.Size, axis: int | None) -> Tensor:
        real = mask[rows.to(mask.device)].to(self.device)
        if axis is None:
            return real.new_ones(len(rows), shape.numel())
        sizes = [-1 if each == axis else 1 for each in range(len(shape))]
        return real.view(len(rows), *sizes).expand(-1, *shape).reshape(len(rows), -1)

    def _batch(self, rows: Tensor) -> Arguments:
        return self.arguments.take(rows, self.device, self.dtype)

    def _batch_first(self, entries: list[Tensor]) -> list[Tensor]:
        return [each.movedim(axis, 0) for each, axis in zip(entries, self.batch_axes, strict=True)]

    def _call(self, batch: Arguments, seed: int, visit: Callable[[Tensor], object]) -> Tensor:
        with ExitStack() as stack:
            stack.enter_context(self.in_precision())
            if self.takes_whole:
                others = [batch.tensors[name] for name in self.real_names]
                stack.enter_context(Entries(batch.first, others, visit))
            output = first_entry(run(self.model, batch, seed))
        if not isinstance(output, Tensor) or output.shape[:1] != (len(batch),):
            found = tuple(output.shape) if isinstance(output, Tensor) else type(output).__name__
            raise BadInput(
                f"the model must return a row for each of {len(batch)} inputs, not {found}"
            )
        return output

    def _token_axis(self, trial: Tensor, output: Tensor) -> int | None:
        """The axis of one sample's output that shrinks with the tokens, if any does."""
        if (mask := self.arguments.mask) is None:
            return None
        shape, tokens = output.shape[1:], mask.shape[1]
        shorter = self._batch(trial).map_tokens(lambda tensor: tensor[:, :-1].clone())
        try:
            changed = self._call(shorter, 0, lambda entry: None).shape[1:]
        except ModelFailed:  # it takes one length only
            return 0 if len(shape) > 1 and shape[0] == tokens else None
        axes = [axis for axis, size in enumerate(shape) if changed[axis : axis + 1] != (size,)]
        if len(axes) > 1 or any(shape[axis] != tokens for axis in axes):
            raise BadInput(
                f"it cannot be told what is padding in an output of shape {tuple(shape)}"
            )
        return axes[0] if axes else None


def _has_reentrant_checkpoint(output: Tensor) -> bool:
    nodes, waiting = set(), {output.grad_fn}
    while waiting:
        nodes |= waiting
        waiting = {each for node in waiting if node for each, _ in node.next_functions} - nodes
    return any("CheckpointFunction" in node.name() for node in nodes if node)
