"""Following a tensor's channel axis through the operations of a forward pass.

A layer sets it: the second axis after a convolution, and the last after a linear map. Other
operations carry it along. Axes count from the end, which broadcasting leaves alone.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from replication.probing import operations as kinds
from replication.probing.kernels import storage_of
from replication.probing.operations import Operation

_RESIZE_CHANNELS = ("cat", "concat", "concatenate", "pad", "pixel_shuffle", "pixel_unshuffle")


class Layout(NamedTuple):
    """What is known of a tensor that depends on the model's input."""

    channel_axis: int | None = None  # negative
    mask: Tensor | None = None  # (n, T), of the padded input that it comes from
    folded: tuple[int, ...] = ()  # the axes that were merged into the first of (n·T, C)
    statistic: bool = False  # it comes from a reduction, as a variance does

    def unfold(self, signal: Tensor) -> Tensor:
        return signal.unflatten(0, self.folded) if self.folded else signal

    def token_axis(self, signal: Tensor) -> int | None:
        """The one axis of an unfolded `signal` that can be the mask's, if there is one."""
        if self.mask is None or signal.ndim < 3:
            return None
        channels = None if self.channel_axis is None else self.channel_axis % signal.ndim
        fitting = [
            axis
            for axis in range(1, signal.ndim)
            if axis != channels and signal.shape[axis] == self.mask.shape[1]
        ]
        return fitting[0] if len(fitting) == 1 else None

    def real_entries(self, signal: Tensor) -> Tensor | None:
        """The mask, shaped to broadcast with an unfolded `signal`."""
        if self.mask is None or (axis := self.token_axis(signal)) is None:
            return None
        shape = [len(signal)] + [1] * (signal.ndim - 1)
        shape[axis] = -1
        return self.mask.to(signal.device).view(shape)

    def hides_padding(self, signal: Tensor) -> bool:
        """Whether `signal` has positions, and it is not known which of them are padding."""
        if self.mask is None or signal.ndim < 3 or self.token_axis(signal) is not None:
            return False
        return signal[0].numel() > signal.shape[self.channel_axis or -1]


Operand = tuple[Tensor, Layout]


def layout_after(operation: Operation, operands: Sequence[Operand], result: Tensor) -> Layout:
    """The layout of `result`, from those of the `operands` that depend on the input."""
    (tensor, layout), name = operands[0], operation.name
    is_layer = name in kinds.CONVOLUTIONS or name in kinds.LINEAR_MAPS or name in kinds.PRODUCTS
    statistic = name in kinds.REDUCTIONS or all(each.statistic for _, each in operands)

    folded: tuple[int, ...] = ()
    if result.ndim == 2 and tensor.ndim >= 2 and len(result) == math.prod(tensor.shape[:-1]):
        if tensor.ndim == 2 and name not in ("getitem", "index", "index_select"):
            folded = layout.folded
        elif name in kinds.RESHAPES and len(result) > len(tensor):
            folded = tuple(tensor.shape[:-1])

    is_rows = result.ndim == 2 and name not in kinds.PERMUTATIONS
    axis = -1 if is_rows else _channel_axis(operation, operands, result)
    return Layout(axis, layout.mask, folded, statistic and not is_layer)


def reduced_axes(operation: Operation, ndim: int) -> set[int]:
    axes = operation.argument(2 if "norm" in operation.name else 1, "dim", "axis")
    if axes is None or isinstance(axes, bool):
        return set(range(-ndim, 0))
    return {axis % ndim - ndim for axis in ([axes] if isinstance(axes, int) else axes) if ndim}


def _channel_axis(operation: Operation, operands: Sequence[Operand], result: Tensor) -> int | None:
    name = operation.name
    if result.ndim < 2 or name == "tensordot":
        return None
    if name in kinds.CONVOLUTIONS or name in kinds.CHANNEL_NORMS:
        return 1 - result.ndim
    if name in kinds.LINEAR_MAPS:
        return -1
    if name in kinds.PRODUCTS:
        return _after_product(operation, operands)
    if name == "einsum":
        return _after_einsum(operation, operands)
    if name in kinds.LAYER_NORMS and operands[0][1].channel_axis is None:
        shape = operation.argument(1, "normalized_shape")
        return -1 if isinstance(shape, int) or len(shape) == 1 else None

    found = {
        _carried(operation, tensor, layout.channel_axis, result)
        for tensor, layout in operands
        if layout.channel_axis is not None and tensor.ndim >= -layout.channel_axis
    } - {None}
    return found.pop() if len(found) == 1 else None


def _carried(operation: Operation, tensor: Tensor, axis: int, result: Tensor) -> int | None:
    """Where `axis` of `tensor` is in `result`."""
    name, size, places = operation.name, tensor.shape[axis], range(-result.ndim, 0)
    if name in kinds.PERMUTATIONS and not operation.writes:
        marked = torch.empty(()).expand([2 if a == axis else 1 for a in places])
        rest = operation.args[1:]
        options = {key: value for key, value in operation.kwargs.items() if key != "input"}
        return operation.func(marked, *rest, **options).shape.index(2) - result.ndim
    if name in kinds.RESHAPES:
        after = math.prod(tensor.shape[axis:])
        fitting = (a for a in places if math.prod(result.shape[a:]) == after)
        return next((a for a in fitting if result.shape[a] == size and a > -result.ndim), None)
    if name in kinds.REDUCTIONS and result.ndim < tensor.ndim:
        gone = reduced_axes(operation, tensor.ndim)
        return None if axis in gone else axis + sum(each > axis for each in gone)
    if name == "stack":
        new = (operation.argument(1, "dim") or 0) % result.ndim - result.ndim
        return axis - (new >= axis)
    if size > 1 and result is not tensor and storage_of(result) == storage_of(tensor):  # a slice
        fitting = (a for a in places if result.stride(a) == tensor.stride(axis))
        return next((a for a in fitting if result.shape[a] > 1), None)
    if result.ndim == tensor.ndim or (name in kinds.ELEMENTWISE and result.ndim > tensor.ndim):
        kept = result.shape[axis] == size or name in _RESIZE_CHANNELS or name in kinds.REDUCTIONS
        return axis if kept else None
    return None


def _after_product(operation: Operation, operands: Sequence[Operand]) -> int | None:
    """X·W has new channels. W·X or A·X mixes X's rows, which stay whatever they were."""
    right = operation.argument(1, "other", "mat2")
    layout = next((layout for tensor, layout in operands if tensor is right), None)
    if layout is None or layout.channel_axis == -1:
        return -1
    if len(operands) == 1:
        return layout.channel_axis
    return -2 if operands[0][1].channel_axis == -2 else None


def _after_einsum(operation: Operation, operands: Sequence[Operand]) -> int | None:
    """The channels' letter if it survives, or else the one letter that the weights bring."""
    equation, *tensors = operation.args
    if not isinstance(equation, str) or "->" not in equation:
        return None
    tensors = list(tensors[0]) if isinstance(tensors[0], list | tuple) else tensors
    inputs, output = equation.replace(" ", "").split("->")
    terms = dict(zip(map(id, tensors), inputs.split(","), strict=False))
    tail, channels, known = output.rpartition(".")[2], set(), ""
    for tensor, layout in operands:
        known += terms[id(tensor)]
        if layout.channel_axis and len(term := terms[id(tensor)].rpartition(".")[2]):
            channels.add(
                term[layout.channel_axis :][0] if len(term) >= -layout.channel_axis else ""
            )
    letters = (channels & set(tail)) or (set(tail) - set(known))
    return tail.index(letters.pop()) - len(tail) if len(letters) == 1 else None
