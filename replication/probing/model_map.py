"""A model as a map from f₀ (n, d₀) to f_L (n, d_L), in one precision."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils.weak import WeakIdKeyDictionary

from replication.errors import BadInput
from replication.metrics.samples import tensors_in
from replication.numerics import float64_device
from replication.probing.arguments import OUTPUT, Arguments
from replication.probing.models import Prepared, Watch, naming_the_batch
from replication.probing.operations import TEMPLATES, OnFunctions, OnKernels, Operation, Precision
from replication.probing.padding import along

# Called with an entry, and the names of the whole numbers that it was made from.
Visit = Callable[[Tensor, set[str]], object]


class _Enough(BaseException):
    """Ends a forward pass, past any handler in the model."""


def _finding_entries(batch: Arguments, visit: Visit) -> OnFunctions:
    """Visits the entries: the real tensors that are made from whole numbers and constants alone.

    A comparison, as of ids with the padding's id, leads to a mask, so it is not followed.
    """
    made_from = WeakIdKeyDictionary()  # the names of whole signals; empty for a real signal
    for name in batch.signals:
        made_from[batch.tensors[name]] = set() if batch.kinds[name].is_floating_point else {name}

    def run(operation: Operation) -> Any:
        result = operation.run()
        operands = [each for each in tensors_in(operation.data) if each in made_from]
        if not operands or operation.name in TEMPLATES:
            return result
        sources = [made_from[each] for each in operands]
        names = set().union(*sources) if all(sources) else set()
        for output in tensors_in(operation.args[0] if operation.name == "setitem" else result):
            if names and output.is_floating_point():
                visit(output, names)
                made_from[output] = set()
            elif not names or output.dtype != torch.bool or operands[0].dtype == torch.bool:
                made_from[output] = names
        return result

    return OnFunctions(run)


def _converted(dtype: torch.dtype, device: torch.device, weight: Tensor) -> Tensor:
    """Always a copy, since a hook may write to a weight in the passes that have gradients."""
    return weight.to(device, dtype if weight.is_floating_point() else None, copy=True)


class ModelMap:
    """f₀ joins the floating-point inputs and the embeddings of the integer inputs into one vector
    for each example. Both f₀ and f_L have their samples on the first axis."""

    def __init__(self, ready: Prepared, dtype: torch.dtype):
        ready = ready.copy(partial(_converted, dtype, float64_device(ready.device)))
        model = ready.model.to(float64_device(ready.device))
        model = model.double() if dtype == torch.float64 else model.float()
        for weight in model.parameters():
            weight.requires_grad_(ready.uses_autograd and weight.requires_grad)
        for module in model.modules():
            if isinstance(module, nn.RNNBase):  # cuDNN has a backward pass only in train mode
                module.training, module.dropout = True, 0.0
        kinds = {k: dtype if v.is_floating_point else v for k, v in ready.arguments.kinds.items()}
        self.ready, self.dtype = ready.with_arguments(kinds=kinds), dtype
        self.arguments, self.device = self.ready.arguments, self.ready.device
        self.precision: Precision | None = None if ready.is_ours else Precision(dtype)
        self.real_names = [k for k in self.arguments.signals if kinds[k].is_floating_point]
        self.whole_names = [k for k in self.arguments.signals if k not in self.real_names]
        self.shapes = [self.arguments.tensors[name].shape[1:] for name in self.real_names]
        self.masks = [self.arguments.real.get(name) for name in self.real_names]
        self.batch_axes: list[int] = []  # of the entries
        self._entered: set[str] = set()
        with torch.no_grad():
            self.trial_output = self._call(self.ready.batch(ready.trial), self._add_entry)
        self.output_shape = self.trial_output.shape[1:]
        if missing := [name for name in self.whole_names if name not in self._entered]:
            raise BadInput(
                f"{missing[0]} holds whole numbers that move the output, but no embedding or cast "
                "makes them real; pass their embeddings to a forward= that takes them, or "
                "give all samples the same value"
            )

    def signal(self, rows: Tensor) -> Tensor:
        """f₀."""
        batch = self.ready.batch(rows)
        parts, axes = [batch.tensors[name] for name in self.real_names], iter(self.batch_axes)

        def collect(entry: Tensor, _: set[str]) -> None:
            parts.append(entry.clone().movedim(next(axes), 0))
            if len(parts) == len(self.shapes):
                raise _Enough

        if self.whole_names:
            with torch.no_grad(), suppress(_Enough):
                self._call(self.ready.batch(rows), collect)
        if [part.shape for part in parts] != [(len(rows), *shape) for shape in self.shapes]:
            raise BadInput("the shape of the embeddings varies by batch; pad to one length")
        return torch.cat([part.reshape(len(rows), -1) for part in parts], 1)

    def __call__(self, signal: Tensor, rows: Tensor, watch: Watch | None = None) -> Tensor:
        """f_L, with `signal` in place of the f₀ of `rows`."""
        flat = signal.split([shape.numel() for shape in self.shapes], 1)
        parts = (p.reshape(len(rows), *shape) for p, shape in zip(flat, self.shapes, strict=True))
        batch, axes = self.ready.batch(rows), iter(self.batch_axes)
        for name in self.real_names:  # copies, which the model may overwrite
            batch.tensors[name] = next(parts).clone(memory_format=torch.contiguous_format)
        output = self._call(batch, lambda e, _: e.copy_(next(parts).movedim(0, next(axes))), watch)
        if output.shape[1:] != self.output_shape:
            raise BadInput("the shape of the model's output varies by batch; pad it to one shape")
        return output.reshape(len(rows), -1).to(self.dtype)

    def gradient(self, output: Tensor, signal: Tensor, seed: Tensor, rows: Tensor) -> Tensor:
        """g₀ = Jᵀ·seed, as autograd has it."""
        if not output.requires_grad:
            return torch.zeros_like(signal)
        with naming_the_batch(self.ready.batch(rows)), self._in_precision():
            return torch.autograd.grad(output, signal, seed, materialize_grads=True)[0]

    @torch.no_grad()
    def difference(self, signal: Tensor, rows: Tensor, directions: Tensor, step: float) -> Tensor:
        """J·u for each of `rows`, by a central difference."""
        ahead, behind = (self(signal + each * directions, rows) for each in (step, -step))
        return (ahead - behind).div_(2 * step)

    def real_inputs(self, rows: Tensor) -> Tensor | None:
        """Which entries (n, d₀) are not padding; None if nothing is padded."""
        parts = (self._spread(*each, rows) for each in zip(self.masks, self.shapes, strict=True))
        return None if all(mask is None for mask in self.masks) else torch.cat(list(parts), 1)

    def real_outputs(self, rows: Tensor) -> Tensor | None:
        """Which entries (n, d_L) are not padding; None if nothing is padded."""
        mask = self.arguments.real.get(OUTPUT)
        return None if mask is None else self._spread(mask, self.output_shape, rows)

    def drop_needless_casts(self) -> None:
        """Watching every kernel is slow, and needless if no pass so far has had to cast."""
        if self.precision and not self.precision.needed:
            self.precision = None

    def _in_precision(self) -> Any:
        return OnKernels(self.precision.run) if self.precision else nullcontext()

    def _spread(self, mask: Tensor | None, shape: torch.Size, rows: Tensor) -> Tensor:
        real = torch.tensor(True) if mask is None else mask[rows]
        return real.to(self.device).expand(len(rows), *shape).reshape(len(rows), -1)

    def _add_entry(self, entry: Tensor, names: set[str]) -> None:
        name, count = min(names), len(self.ready.trial)
        if count not in entry.shape[:2]:
            raise BadInput(f"the embeddings of {name} have no axis of samples; pass them instead")
        axis, mask = entry.shape.index(count), self.arguments.real.get(name)
        shape = entry.movedim(axis, 0).shape[1:]
        fits = mask is not None and shape[:1] == (mask[0].numel(),)
        if mask is not None and len(shape) > 1 and not fits:
            raise BadInput(f"the embeddings of {name} do not fit its padding; pass them instead")
        self.masks.append(along(mask, 1, entry.ndim) if mask is not None and fits else None)
        self._entered |= names
        self.batch_axes.append(axis)
        self.shapes.append(shape)

    def _call(self, batch: Arguments, visit: Visit, watch: Watch | None = None) -> Tensor:
        @contextmanager
        def modes(model: nn.Module, batch: Arguments) -> Iterator[None]:
            entries = _finding_entries(batch, visit) if self.whole_names else nullcontext()
            with watch(model, batch) if watch else nullcontext(), self._in_precision(), entries:
                yield

        output = self.ready.run(batch, watch if self.ready.is_ours else modes)
        if output.shape[:1] != (len(batch),):
            raise BadInput("the output has no row for each sample; let forward= give one that has")
        if (mask := batch.real.get(OUTPUT)) is not None:  # it may end with its longest sample
            missing = [max(a - b, 0) for a, b in zip(mask.shape, output.shape, strict=True)]
            if any(missing):
                output = torch.nn.functional.pad(output, [n for m in missing[::-1] for n in (0, m)])
        return output
