"""Modes that act on PyTorch's kernels, where TorchScript and backward passes arrive too."""

from collections.abc import Iterable, Iterator
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map

from replication.metrics.samples import tensors_in
from replication.probing.operations import STEPS, Operation


class KernelMode(TorchDispatchMode):
    supports_higher_order_operators = True

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # or the first kernel would import the compiler, which takes seconds


class Precision(KernelMode):
    """Runs every kernel in `dtype`, whatever tensors a model makes or casts in its forward pass.

    `needed` says whether that changed anything. The mode is slow, so it is left out if not.
    """

    def __init__(self, dtype: torch.dtype):
        super().__init__()
        self.dtype, self.needed = dtype, False

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if func.__name__.startswith("lift_fresh"):  # torch.tensor
            return self._raised(func(*args))
        if getattr(func, "is_view", True):
            return func(*args, **kwargs)
        written = {id(each) for each in _written_by(func, args, kwargs)}

        def raised(value: Any) -> Any:
            return value if id(value) in written else self._raised(value)

        args, kwargs = tree_map(raised, (args, kwargs))
        return tree_map(raised, func(*args, **kwargs))

    def _raised(self, value: Any) -> Any:
        kind = value.dtype if isinstance(value, Tensor) else value
        if not isinstance(kind, torch.dtype) or not (kind.is_floating_point or kind.is_complex):
            return value
        wanted = torch.promote_types(kind, self.dtype)
        if wanted == kind:
            return value
        self.needed = True
        return value.to(wanted) if isinstance(value, Tensor) else wanted


class Steps(KernelMode):
    """Notes whether a kernel that can jump, such as `round` or `>`, was `seen` on a signal."""

    seen = False

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        operation = Operation.of(func, args, kwargs or {})
        result = operation.run()
        if any(each.requires_grad for each in tensors_in(args)):
            is_truncated = operation.name == "to_copy" and not result.is_floating_point()
            self.seen |= is_truncated or operation.name in STEPS
        return result


class ReadOnly(KernelMode):
    """Stops a kernel before it writes to any of `tensors`, and notes that one `tried` to."""

    def __init__(self, tensors: Iterable[Tensor]):
        super().__init__()
        self.storages = {storage_of(each) for each in tensors} - {0}
        self.tried = False

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if any(storage_of(each) in self.storages for each in _written_by(func, args, kwargs)):
            self.tried = True
            raise RuntimeError("the model writes to its weights")
        return func(*args, **kwargs)


def storage_of(tensor: Tensor) -> int:
    """The address that a tensor shares with its views; 0 if it has none."""
    is_plain = tensor.layout == torch.strided and not torch.nn.parameter.is_lazy(tensor)
    return tensor.untyped_storage().data_ptr() if is_plain else 0


def _written_by(func: Any, args: Any, kwargs: dict[str, Any]) -> Iterator[Tensor]:
    schema = getattr(func, "_schema", None)
    if schema is not None and schema.is_mutable:
        for number, each in enumerate(schema.arguments):
            if each.alias_info and each.alias_info.is_write:
                yield from tensors_in(args[number] if number < len(args) else kwargs.get(each.name))
