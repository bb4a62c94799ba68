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

from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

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
    """An activation that is about to run on `signal`. `function` repeats it on other input."""

    site: Site
    signal: Tensor
    channel_axis: int
    function: Elementwise


@contextmanager
def watch_activations(
    model: nn.Module,
    before: Callable[[Call], object] = lambda call: None,
    after: Callable[[Site, Tensor], object] = lambda site, output: None,
) -> Iterator[None]:
    """Report each activation call that `model` makes inside the context, and then its output."""
    watcher = _Watcher(before, after)
    with ExitStack() as stack:
        for name, module in model.named_modules():
            enter = partial(watcher.enter, name, bool(name) and _is_block(module))
            stack.enter_context(module.register_forward_pre_hook(enter))
            stack.enter_context(module.register_forward_hook(watcher.leave))
        with watcher:
            yield


def _is_block(module: nn.Module) -> bool:
    """A block is a module, other than a bare `Sequential`, with two or more weight layers."""
    if type(module) is nn.Sequential:
        return False
    weights = (weight for name, weight in module.named_parameters() if name.endswith("weight"))
    return sum(weight.ndim >= 2 for weight in weights) >= 2


class _Watcher(TorchFunctionMode):
    def __init__(self, before: Callable[[Call], object], after: Callable[[Site, Tensor], object]):
        super().__init__()
        self.before, self.after = before, after
        self.open_modules: list[tuple[str, str]] = [("", "")]  # each with its innermost block
        self.calls_in_block: Counter[str] = Counter()
        # Channels follow the batch after a convolution, and come last after a linear layer.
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
        if name not in ACTIVATIONS:
            return func(*args, **kwargs)

        site, signal = self._site(name), args[0] if args else kwargs["input"]
        options = {key: value for key, value in kwargs.items() if key not in ("input", "out")}
        axis = self.channel_axis or (1 if signal.ndim > 3 else -1)
        self.before(Call(site, signal, axis, partial(_apply, func, args[1:], options)))
        output = func(*args, **kwargs)
        self.after(site, output)
        return output

    def _site(self, activation: str) -> Site:
        module, block = self.open_modules[-1]
        self.calls_in_block[block] += 1
        return Site(module, activation, block, self.calls_in_block[block] if block else 0)


def _apply(func: Callable[..., Tensor], args: Any, options: dict[str, Any], x: Tensor) -> Tensor:
    """Repeat a captured call on a copy of `x`, with any weights (PReLU's) cast to match."""
    args = [value.to(x) if isinstance(value, Tensor) else value for value in args]
    return func(x.clone(), *args, **options)
