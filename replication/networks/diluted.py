"""Activations that are mixed with a line: τ(s) becomes (1 − λ)·τ(s) + λ·s.

The share λ is a buffer, so it is saved with the weights.
"""

from collections.abc import Collection, Mapping
from typing import Any

from torch import Tensor, nn
from torch.overrides import TorchFunctionMode, _get_current_function_mode_stack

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


def dilute_in_place(
    model: nn.Module,
    activations: Collection[nn.Module],
    functions: Mapping[str, Collection[str]],
    share: Tensor,
) -> tuple[nn.Module, list[Tensor]]:
    """Dilute a model, and return it with the new buffers that hold the share.

    The modules in `activations` are wrapped. `functions` gives, for each module that calls any
    activation, the functions such as "relu" that a pair of hooks on that module should dilute.
    """
    earlier = set(model.buffers())
    hooked = [name for name, own in functions.items() if own]
    for name, own in functions.items():
        module = model.get_submodule(name)
        if own:
            module.register_buffer(SHARE, share.clone())
        # Hooks without functions shield a module from the hooks of a module that holds it.
        if any(f"{name}.".startswith(f"{outer}.") or not outer for outer in hooked):
            module.register_forward_pre_hook(_Begin(frozenset(own)))
            module.register_forward_hook(_end, always_call=True)
    for parent in list(model.modules()):
        if isinstance(parent, nn.TransformerEncoderLayer):
            parent.activation_relu_or_gelu = 0  # or its fast path would apply the plain function
        for name, child in list(parent._modules.items()):
            if child is not None and child in activations:
                setattr(parent, name, Diluted(child, share))
    model = Diluted(model, share) if model in activations else model
    return model, [buffer for buffer in model.buffers() if buffer not in earlier]


class _Mixing(TorchFunctionMode):
    """Dilutes `functions` while `module` runs, but not while an inner module has its own mode."""

    def __init__(self, module: nn.Module, functions: frozenset[str]):
        super().__init__()
        self.module, self.functions, self.is_innermost = module, functions, True

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs, name = dict(kwargs or {}), getattr(func, "__name__", "")
        if name.strip("_") not in self.functions or not self.is_innermost:
            return func(*args, **kwargs)
        signal = args[0] if args else kwargs.pop("input")
        share = getattr(self.module, SHARE)
        mixed = (1 - share) * func(signal.clone(), *args[1:], **kwargs) + share * signal
        return signal.copy_(mixed) if name.endswith("_") or kwargs.get("inplace") else mixed


def _open_modes() -> list[_Mixing]:
    """This thread's mixing modes, with the innermost last."""
    return [mode for mode in _get_current_function_mode_stack() if isinstance(mode, _Mixing)]


class _Begin:
    def __init__(self, functions: frozenset[str]):
        self.functions = functions

    def __call__(self, module: nn.Module, _: Any) -> None:
        for outer in _open_modes():
            outer.is_innermost = False
        _Mixing(module, self.functions).__enter__()


def _end(module: nn.Module, *_: Any) -> None:
    modes = _open_modes()
    if modes and modes[-1].module is module:
        modes.pop().__exit__(None, None, None)
        if modes:
            modes[-1].is_innermost = True
