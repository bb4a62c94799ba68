"""Stepping between a model and PyTorch, at its functions or at its kernels."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map

from replication.metrics.samples import tensors_in
from replication.probing.operations import Operation


class _Mode:
    def __init__(self, run: Callable[[Operation], Any]):
        super().__init__()
        self.run = run


class OnFunctions(_Mode, TorchFunctionMode):
    """Hands each call of a PyTorch function to `run`."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return self.run(Operation.of(func, tuple(args), kwargs or {}))


class OnKernels(_Mode, TorchDispatchMode):
    """Hands each kernel to `run`, also those of TorchScript and of backward passes."""

    supports_higher_order_operators = True

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # or the first kernel would import the compiler, which takes seconds

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return self.run(Operation.of(func, tuple(args), kwargs or {}))


@dataclass
class Precision:
    """Runs kernels in `dtype`, whatever a model makes or casts. `needed` says if that mattered."""

    dtype: torch.dtype
    needed: bool = False

    def run(self, kernel: Operation) -> Any:
        if kernel.name.startswith("lift_fresh"):  # torch.tensor
            return self._raised(kernel.run())
        if getattr(kernel.func, "is_view", True):
            return kernel.run()
        written = {id(each) for each in _written_by(kernel)}

        def raised(value: Any) -> Any:
            return value if id(value) in written else self._raised(value)

        args, kwargs = tree_map(raised, (kernel.args, kernel.kwargs))
        return tree_map(raised, kernel.func(*args, **kwargs))

    def _raised(self, value: Any) -> Any:
        kind = value.dtype if isinstance(value, Tensor) else value
        if not isinstance(kind, torch.dtype) or not (kind.is_floating_point or kind.is_complex):
            return value
        wanted = torch.promote_types(kind, self.dtype)
        self.needed |= wanted != kind
        return value.to(wanted) if isinstance(value, Tensor) else wanted


class WritesToWeights(BaseException):
    """Ends a forward pass, past any handler in the model."""


def read_only(weights: Iterable[Tensor]) -> OnKernels:
    """A mode that stops a kernel before it writes to any of `weights`."""
    storages = {storage_of(each) for each in weights} - {0}

    def run(kernel: Operation) -> Any:
        if any(storage_of(each) in storages for each in _written_by(kernel)):
            raise WritesToWeights
        return kernel.run()

    return OnKernels(run)


def storage_of(tensor: Tensor) -> int:
    """The address that a tensor shares with its views; 0 if it has none."""
    is_plain = tensor.layout == torch.strided and not torch.nn.parameter.is_lazy(tensor)
    return tensor.untyped_storage().data_ptr() if is_plain else 0


def _written_by(kernel: Operation) -> Iterator[Tensor]:
    schema = getattr(kernel.func, "_schema", None)
    for number, each in enumerate(schema.arguments if schema and schema.is_mutable else ()):
        if each.alias_info and each.alias_info.is_write:
            yield from tensors_in(kernel.argument(number, each.name))
