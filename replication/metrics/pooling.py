"""The ways to reduce an activation's input and output to one vector for each sample."""

from dataclasses import dataclass

import torch
from torch import Tensor

from replication.errors import require_one_of
from replication.numerics import float64_device


@dataclass(frozen=True)
class Convention:
    """ρ(r(X), σ(r(X))) if the `order` is "pool first", and ρ(r(X), r(σ(X))) otherwise.

    r averages over `axis`. "trailing" is every axis after the second: the positions of a
    convnet's (n, C, H, W), but the channels of a transformer's (n, T, C).
    """

    order: str = "pool first"
    axis: str = "positions"

    def __post_init__(self) -> None:
        require_one_of("order", self.order, ("pool first", "activate first"))
        require_one_of("axis", self.axis, ("positions", "channels", "trailing"))

    def averaged_axes(self, ndim: int, channel_axis: int) -> tuple[int, ...]:
        """The axes that r averages. A signal (n, C) is one vector for each sample, so has none."""
        if ndim < 3:
            return ()
        channels = channel_axis % ndim
        if self.axis == "channels":
            return (channels,)
        kept = channels if self.axis == "positions" else 1
        return tuple(axis for axis in range(1, ndim) if axis != kept)


SLIDES, AUTHORS = "the slides", "the authors' code"
CONVENTIONS = {
    SLIDES: Convention("pool first", "positions"),
    "activate, pool positions": Convention("activate first", "positions"),
    "pool channels, activate": Convention("pool first", "channels"),
    "activate, pool channels": Convention("activate first", "channels"),
    AUTHORS: Convention("activate first", "trailing"),
}


def pool(signal: Tensor, axes: tuple[int, ...], real: Tensor | None = None) -> Tensor:
    """r(X): the float64 mean over `axes`, which are kept with size 1.

    `real` broadcasts with `signal`, and is false at the padding, which is left out.
    """
    signal = signal.to(float64_device(signal.device))
    if not axes:
        return signal.to(torch.float64, copy=True)
    if real is not None:
        real = real.to(signal.device)
        return pool(signal.where(real, 0), axes) / pool(real, axes)
    # A float64 mean copies its input first, which is cheap only for pieces that stay in the cache.
    pieces = signal.split(max(1, 2**18 // signal[0].numel())) if signal.is_cpu else [signal]
    return torch.cat([piece.mean(axes, keepdim=True, dtype=torch.float64) for piece in pieces])
