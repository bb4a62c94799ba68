"""The size and spread of a signal, gathered batch by batch, and the NLC that they give."""

import math
from dataclasses import dataclass
from functools import reduce

import torch
from torch import Tensor

PIECE = 2**17  # float64 entries that stay in a CPU's cache


@dataclass(frozen=True)
class Moments:
    """For each component: its `count` of samples, and its mean as `origin` + `offset`.

    The origin is a sample, which keeps the spread accurate even when the mean dwarfs it.
    Without padding, one count serves all. `deviations` and `squares` are sums over components.
    """

    count: Tensor
    origin: Tensor
    offset: Tensor
    deviations: Tensor
    squares: Tensor

    @classmethod
    def of(cls, signal: Tensor, real: Tensor | None = None) -> "Moments":
        """Of `signal` (n, ...), without the entries where `real` is false."""
        values = without_padding(signal.detach(), real).reshape(len(signal), -1)
        real = None if real is None else real.expand_as(signal).reshape_as(values)
        origin = values[0].to(torch.float64, copy=True)
        count = origin.new_tensor(len(values)) if real is None else real.sum(0).double()
        offset, counts = torch.empty_like(origin), count.clamp(min=1).expand_as(origin)
        deviations, squares = origin.new_zeros(2)
        for c in _columns(values):
            piece = values[:, c].to(torch.float64, copy=True)
            squares = squares + _sum_of_squares(piece)
            shifted = without_padding(piece.sub_(origin[c]), _cut(real, c))
            offset[c] = shifted.sum(0) / counts[c]
            centred = without_padding(shifted.sub_(offset[c]), _cut(real, c))
            deviations = deviations + _sum_of_squares(centred)
        return cls(count, origin, offset, deviations, squares)

    def __add__(self, other: "Moments") -> "Moments":
        """Chan's rule. It works in place, since a fresh row of logits costs more than its sums."""
        count = self.count + other.count
        share = other.count / count.clamp(min=1)
        gap = (other.origin - self.origin).add_(other.offset).sub_(self.offset)
        offset = self.offset.addcmul(gap, share)
        between = _sum_of_squares(gap.mul_((self.count * share).sqrt()))
        deviations, squares = self.deviations + other.deviations, self.squares + other.squares
        return Moments(count, self.origin, offset, deviations + between, squares)

    def centre(self, signal: Tensor) -> Tensor:
        return (signal - self.origin).sub_(self.offset)

    def row_deviations(self, signal: Tensor, real: Tensor | None) -> Tensor:
        """‖f − E f‖² (n,), for `signal` (n, d)."""
        pieces = _columns(signal)
        centred = (((signal[:, c] - self.origin[c]).sub_(self.offset[c]), c) for c in pieces)
        return reduce(torch.add, (row_squares(each, _cut(real, c)) for each, c in centred))

    @property
    def entries(self) -> Tensor:
        return self.count.expand_as(self.origin).sum()

    @property
    def size(self) -> Tensor:
        """Q f."""
        return (self.squares / self.entries).sqrt()

    @property
    def spread(self) -> Tensor:
        """Q S f: the quadratic mean, over components, of their standard deviations."""
        return (self.deviations / self.entries).sqrt()


def merged(so_far: Moments | None, batch: Moments) -> Moments:
    return batch if so_far is None else so_far + batch


def partial_nlc(earlier: Moments, later: Moments, squares: float, later_squares: float) -> float:
    """NLC(l, m) = (Q‖g_l‖ / Q‖g_m‖) · Q S f_l / Q S f_m, given Σ‖g_l‖² and Σ‖g_m‖²."""
    return float(math.sqrt(squares) * earlier.spread / (math.sqrt(later_squares) * later.spread))


def without_padding(signal: Tensor, real: Tensor | None) -> Tensor:
    return signal if real is None else torch.where(real, signal, 0)


def _columns(signal: Tensor) -> list[slice]:
    """Pieces that stay in the cache. Copies of whole rows, of logits say, cost fresh memory."""
    if signal.ndim != 2 or signal.numel() <= PIECE or not signal.is_cpu:
        return [slice(None)]
    step = max(PIECE // len(signal), 1)
    return [slice(start, start + step) for start in range(0, signal.shape[1], step)]


def _sum_of_squares(values: Tensor) -> Tensor:
    return values.flatten().dot(values.flatten())


def _cut(real: Tensor | None, columns: slice) -> Tensor | None:
    return None if real is None else real[:, columns]


def row_squares(values: Tensor, real: Tensor | None = None) -> Tensor:
    """‖row‖² (n,), for values (n, ...)."""
    if len(pieces := _columns(values)) > 1:
        return reduce(torch.add, (row_squares(values[:, c], _cut(real, c)) for c in pieces))
    rows = without_padding(values, real).reshape(len(values), -1).double()
    return torch.linalg.vector_norm(rows, dim=1).square()
