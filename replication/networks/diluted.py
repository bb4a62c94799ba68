"""Activations that are mixed with a line: τ(s) becomes (1 − λ)·τ(s) + λ·s.

The share λ is a buffer, so it is saved with the weights.
"""

import threading
from collections.abc import Collection
from typing import Any

from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

SHARE = "linear_share"


class Diluted(nn.Module):
    """An activation module, diluted."""

    linear_share: Tensor

    def __init__(self, activation: nn.Module, share: Tensor):
        super().__init__()
        self.activation = activation
        self.register_buffer(SHARE, share.clone())
        self.train(activation.training)

    def forward(self, signal: Tensor) -> Tensor:
        bent = self.activation(signal.clone())  # it may overwrite its input
        return (1 - self.linear_share) * bent + self.linear_share * signal

    def extra_repr(self) -> str:
        return f"{SHARE}={float(self.linear_share):.4g}"


def dilute_calls(module: nn.Module, functions: Collection[str], share: Tensor) -> None:
    """Dilute the `functions` that `module` itself calls, such as `F.relu`, by a pair of hooks.

    With no functions, this shields `module` from the hooks of a module that holds it.
    """
    if functions:
        module.register_buffer(SHARE, share.clone())
    module.register_forward_pre_hook(_Begin(frozenset(functions)))
    module.register_forward_hook(_end, always_call=True)


class _Open(threading.local):
    def __init__(self) -> None:
        self.modes: list[_Mixing] = []


_OPEN = _Open()


class _Mixing(TorchFunctionMode):
    def __init__(self, module: nn.Module, functions: frozenset[str]):
        super().__init__()
        self.module, self.functions = module, functions

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs, name = dict(kwargs or {}), getattr(func, "__name__", "")
        if name.strip("_") not in self.functions or _OPEN.modes[-1] is not self:
            return func(*args, **kwargs)
        signal = args[0] if args else kwargs.pop("input")
        share = getattr(self.module, SHARE)
        mixed = (1 - share) * func(signal.clone(), *args[1:], **kwargs) + share * signal
        return signal.copy_(mixed) if name.endswith("_") or kwargs.get("inplace") else mixed


class _Begin:
    def __init__(self, functions: frozenset[str]):
        self.functions = functions

    def __call__(self, module: nn.Module, _: Any) -> None:
        _OPEN.modes.append(_Mixing(module, self.functions).__enter__())


def _end(module: nn.Module, *_: Any) -> None:
    if _OPEN.modes and _OPEN.modes[-1].module is module:
        _OPEN.modes.pop().__exit__(None, None, None)
