"""Measuring every step of a forward pass, from four runs of the model.

The runs are on the inputs, on other inputs, and on the inputs moved along the data by two shifts.
Differences between runs need no gradient, and no knowledge of which axis holds the samples. So a
step can be any of PyTorch's kernels: a softmax or a normalisation as well as an activation.
"""

import math
import warnings
from collections import Counter
from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext
from functools import lru_cache, partial
from graphlib import TopologicalSorter
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from replication.errors import BadInput
from replication.metrics.samples import check_batch_size, tensors_in
from replication.networks.randomness import GLOBAL_STATE
from replication.numerics import batches, generator
from replication.probing import operations as kinds
from replication.probing.arguments import Inputs
from replication.probing.copies import unwrapped
from replication.probing.diagnosis.steps import MATRIX_PRODUCTS, SUMS, Step, Units
from replication.probing.model_map import ModelMap
from replication.probing.models import ModelFailed
from replication.probing.operations import OnKernels, Operation, storage_of
from replication.probing.preparation import prepared

Parameters = dict[str, Tensor]

KEPT_ENTRIES = 2**14  # of each tensor, which bounds the memory for a model of any size
LARGE_SHIFT = 3e-3  # of the distance between two samples
_ALSO_ACTIVATIONS = {"clamp", "clamp_min", "sin", "cos", "erf", "sign", "round", "floor", "ceil"}
ACTIVATIONS = kinds.ACTIVATIONS | _ALSO_ACTIVATIONS


def trace(model: nn.Module, inputs: Inputs, batch_size: int) -> list[Step]:
    """The steps from the model's input to its output, each after its parents."""
    check_batch_size(batch_size)
    with prepared(model, inputs) as ready:
        try:
            model_map = ModelMap(ready, torch.float64)
        except ModelFailed as error:
            model_map = ModelMap(ready, torch.float32)
            message = f"the diagnosis is made in float32, since in float64 {error}"
            warnings.warn(message, RuntimeWarning, stacklevel=3)
        wrapper = next(name for name, each in model.named_modules() if each is unwrapped(model))
        recorder = _Recorder(model_map, ".".join(filter(None, [wrapper, ready.name])))
        steps = _trace(recorder, batches(torch.arange(len(ready.arguments)), batch_size))
    if not steps[0].spread:
        raise BadInput("the inputs of each batch are all the same; pass inputs that differ")
    return steps


def _trace(recorder: "_Recorder", row_batches: Iterable[Tensor]) -> list[Step]:
    model_map = recorder.model_map
    shifts = math.sqrt(torch.finfo(model_map.dtype).eps), LARGE_SHIFT
    with torch.no_grad(), GLOBAL_STATE, sdpa_kernel(SDPBackend.MATH):  # which shows the softmax
        for rows in row_batches:
            x = model_map.signal(rows)
            to_other, direction = _differences(x, model_map.real_inputs(rows))
            here = recorder.run(x, rows)
            others = [recorder.run(x + to_other, rows)]
            others += [recorder.run(x + shift * direction, rows) for shift in shifts]
            for step, f in here.items():
                step.has_nan |= bool(f.isnan().any())
                if all(step in each and len(each[step]) == len(f) for each in others):
                    changes = (each[step] - f for each in others)
                    slopes = (each / by for each, by in zip(changes, (1, *shifts), strict=True))
                    terms = torch.stack([f**0, f, *slopes]).nan_to_num(0, 0, 0)  # masks hold −∞
                    step.sums += terms.square().sum(1)
    order = TopologicalSorter({step: step.parents for step in recorder.output.upstream()})
    return _measured(list(order.static_order()))


def _differences(x: Tensor, real: Tensor | None) -> tuple[Tensor, Tensor]:
    """From each sample to another, and the same differences in another order, as directions.

    Padding stays as it is. A sample's partner is the next in length, which covers its tokens.
    """
    real = torch.ones_like(x, dtype=torch.bool) if real is None else real
    order = torch.from_numpy(generator("partners").permutation(len(x))).to(x.device)
    order = order[real.sum(1)[order].argsort(stable=True)]
    partner = order.roll(-1)[order.argsort()]
    to_other = (x[partner] - x) * (real & real[partner])
    return to_other, to_other[partner] * real


def _measured(steps: list[Step]) -> list[Step]:
    """Without the steps whose shape differs between runs, as an expert's share of a batch does."""
    for step in steps:
        parents = (each for p in step.parents for each in ([p] if p.sums[0] else p.parents))
        step.parents = list(dict.fromkeys(parents))
    return [step for step in steps if step.sums[0]]


class _Recorder:
    """Follows what depends on the input by its memory, so that a reshape is no step."""

    output: Step

    def __init__(self, model_map: ModelMap, name: str):
        self.model_map, self.name = model_map, name  # its name within the user's model
        self.steps: dict[tuple[str, str, int], Step] = {}

    def run(self, signal: Tensor, rows: Tensor) -> dict[Step, Tensor]:
        """Some entries of each step's output, which are the same entries in every run."""
        self.modules = [self.name]
        self.weights: dict[int, tuple[str, Tensor]] = {}
        self.calls: Counter[tuple[str, str]] = Counter()
        self.entries: dict[Step, Tensor] = {}
        self.makers = {storage_of(signal): self._record("input", [], [], signal)}
        with OnKernels(self._follow):
            output = self.model_map(signal, rows, self._watch)
        if storage_of(output) not in self.makers:
            raise BadInput("the model's output is not made from its input")
        self.output = self._maker(output)
        return self.entries

    def _watch(self, model: nn.Module, _: object) -> AbstractContextManager[None]:
        """Each pass has its own copy of the model, so the hooks need not be removed."""
        self.weights = {storage_of(v): (k, v) for k, v in model.named_parameters(self.name)}
        for name, module in model.named_modules(prefix=self.name):
            # Through the base class, since scripted modules hide these methods.
            nn.Module.register_forward_pre_hook(module, partial(self._enter, name))
            nn.Module.register_forward_hook(module, self._leave)
        return nullcontext()

    def _enter(self, name: str, *_: object) -> None:
        self.modules.append(name)

    def _leave(self, *_: object) -> None:
        self.modules.pop()

    def _follow(self, operation: Operation) -> Any:
        if getattr(operation.func, "is_view", False) or operation.name == "unsafe_view":
            return operation.run()
        operands = [] if operation.name in kinds.TEMPLATES else list(tensors_in(operation.data))
        parents = [self._maker(each) for each in operands if storage_of(each) in self.makers]
        is_activation = operation.name in ACTIVATIONS and len(operands) == len(parents) == 1
        units = _units(operation, parents[0]) if is_activation else None

        result = operation.run()
        outputs = [each for each in tensors_in(result) if storage_of(each)]
        for each in outputs:  # its memory may have held another tensor before
            self.makers.pop(storage_of(each), None)
        if parents and outputs:
            step = self._record(operation.name, parents, operands, outputs[0])
            step.units = _joined(step.units, units)
            self.makers |= dict.fromkeys(map(storage_of, outputs), step)
        return result

    def _maker(self, tensor: Tensor) -> Step:
        """Taking some of a tensor's entries, such as its first token, is a step too."""
        maker = self.makers[storage_of(tensor)]
        is_part = tensor.numel() < maker.entries
        return self._record("part", [maker], [], tensor) if is_part else maker

    def _record(self, kernel: str, parents: list[Step], given: list[Tensor], made: Tensor) -> Step:
        place = (self.modules[-1], kernel)
        self.calls[place] += 1
        if (key := (*place, self.calls[place])) not in self.steps:
            named = dict(self.weights[k] for k in map(storage_of, given) if k in self.weights)
            axis = _channel_axis(kernel, parents, made)
            self.steps[key] = Step(*place, parents, *_weights_and_biases(kernel, named), axis)
        step = self.steps[key]
        step.entries = made.numel()
        kept = made.take(_some_entries(made.numel()).to(made.device)).cpu()
        self.entries[step] = (kept.real + kept.imag if kept.is_complex() else kept).double()
        return step


def _weights_and_biases(kernel: str, named: Parameters) -> tuple[Parameters, Parameters]:
    """The weights have the most axes. Among parameters of one axis, the weight comes first."""
    matrices = [name for name, each in named.items() if each.ndim > 1]
    first = [] if kernel in MATRIX_PRODUCTS else list(named)[:1]
    weights = [] if kernel in SUMS | {"cat"} else matrices or first
    return {k: named[k] for k in weights}, {k: v for k, v in named.items() if k not in weights}


def _channel_axis(kernel: str, parents: list[Step], made: Tensor) -> tuple[int, int] | None:
    if kernel in kinds.CONVOLUTIONS | kinds.CHANNEL_NORMS:
        return 1, made.shape[1]
    if kernel in MATRIX_PRODUCTS | kinds.LAYER_NORMS:
        return -1, made.shape[-1]
    return next((each.channel_axis for each in parents if each.channel_axis), None)


def _units(operation: Operation, parent: Step) -> Units | None:
    """The units lie along the axis that is as long as the channels of the layer before."""
    signal, *options = operation.args
    axis, width = parent.channel_axis or (0, None)
    if signal.ndim < 2 or not signal.numel() or width is None:
        return None
    axis = next((each for each in (axis, -1, 1) if signal.shape[each] == width), axis)
    others = [each for each in range(signal.ndim) if each != axis % signal.ndim]

    def function(values: Tensor) -> Tensor:
        return next(tensors_in(operation.func(values.clone(), *options, **operation.kwargs)))

    count = signal.numel() // signal.shape[axis]
    return Units(function, signal.amin(others), signal.amax(others), count)


def _joined(old: Units | None, new: Units | None) -> Units | None:
    if old is None or new is None or old.low.shape != new.low.shape:
        return old or new
    low, high = old.low.minimum(new.low), old.high.maximum(new.high)
    return Units(old.function, low, high, old.count + new.count)


@lru_cache(maxsize=64)
def _some_entries(count: int) -> Tensor:
    if count <= KEPT_ENTRIES:
        return torch.arange(count)
    return torch.from_numpy(generator("entries").integers(count, size=KEPT_ENTRIES))
