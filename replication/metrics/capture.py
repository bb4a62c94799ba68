"""Watching every activation call of a forward pass.

Module hooks would miss functional activations, merge the calls of a reused module, and see inputs
that an in-place activation has already overwritten. A function mode has none of these faults.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from replication.metrics.inputs import float64_device, to_float64
from replication.numerics import Elementwise

ACTIVATIONS = frozenset(
    {"relu", "relu6", "leaky_relu", "prelu", "rrelu", "threshold", "elu", "selu", "celu"}
    | {"gelu", "silu", "mish", "hardswish", "softplus", "log_sigmoid"}
    | {"sigmoid", "hardsigmoid", "tanh", "hardtanh", "softsign"}
    | {"hardshrink", "softshrink", "tanhshrink"}
)
CONVOLUTIONS = frozenset(f"conv{kind}{n}d" for kind in ("", "_transpose") for n in (1, 2, 3))
LINEAR_MAPS = frozenset({"linear", "addmm", "multi_head_attention_forward"})


@dataclass(frozen=True)
class Site:
    """Where an activation was called. `position` counts from 1 in its `block`, and is 0 outside."""

    module: str
    activation: str
    block: str
    position: int


@dataclass(frozen=True)
class Call:
    """One activation call: its function, and its input averaged over positions (n, channels)."""

    site: Site
    function: Elementwise
    pooled: Tensor


@contextmanager
def capture_activations(model: nn.Module) -> Iterator[list[Call]]:
    """Collect the activation calls that `model` makes inside the context."""
    watcher = _Watcher()
    with ExitStack() as stack:
        for name, module in model.named_modules():
            enter = partial(watcher.enter, name, bool(name) and _is_block(module))
            stack.enter_context(module.register_forward_pre_hook(enter))
            stack.enter_context(module.register_forward_hook(watcher.leave))
        with watcher:
            yield watcher.calls


def _is_block(module: nn.Module) -> bool:
    """A block is a module, other than a bare `Sequential`, with two or more weight layers."""
    if type(module) is nn.Sequential:
        return False
    weights = (weight for name, weight in module.named_parameters() if name.endswith("weight"))
    return sum(weight.ndim >= 2 for weight in weights) >= 2


class _Watcher(TorchFunctionMode):
    def __init__(self) -> None:
        super().__init__()
        self.calls: list[Call] = []
        self.open_modules: list[tuple[str, str]] = [("", "")]  # each with its innermost block
        self.calls_in_block: Counter[str] = Counter()
        self.channel_axis: int | None = None

    def enter(self, name: str, is_block: bool, *_: object) -> None:
        self.open_modules.append((name, name if is_block else self.open_modules[-1][1]))
        self.calls_in_block[name] = 0

    def leave(self, *_: object) -> None:
        self.open_modules.pop()

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        name = getattr(func, "__name__", "").strip("_")
        if name in CONVOLUTIONS:
            self.channel_axis = 1
        elif name in LINEAR_MAPS:
            self.channel_axis = -1
        elif name in ACTIVATIONS:
            options = {key: value for key, value in kwargs.items() if key not in ("input", "out")}
            signal = args[0] if args else kwargs["input"]
            function = partial(_apply, func, args[1:], options)
            self.calls.append(Call(self._site(name), function, self._pool(signal)))
        return func(*args, **kwargs)

    def _site(self, activation: str) -> Site:
        module, block = self.open_modules[-1]
        self.calls_in_block[block] += 1
        return Site(module, activation, block, self.calls_in_block[block] if block else 0)

    def _pool(self, signal: Tensor) -> Tensor:
        """Channels follow the batch after a convolution, and come last after a linear layer."""
        if signal.ndim < 3:
            return to_float64(torch.atleast_1d(signal)).clone()
        axis = (self.channel_axis or (1 if signal.ndim > 3 else -1)) % signal.ndim
        positions = [other for other in range(1, signal.ndim) if other != axis]
        return signal.to(float64_device(signal.device)).mean(positions, dtype=torch.float64)


def _apply(func: Callable[..., Tensor], args: Any, options: dict[str, Any], x: Tensor) -> Tensor:
    """Repeat a captured call on a copy of `x`, with any weights (PReLU's) cast to match."""
    args = [value.to(x) if isinstance(value, Tensor) else value for value in args]
    return func(x.clone(), *args, **options)
