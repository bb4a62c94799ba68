"""The nonlinearity coefficient and its two factors (Philipp and Carbonell, appendix C.1).

Q is the quadratic mean and S the standard deviation over the data. f₀ is the input and f_L the
output; g_L is a gradient at the output and g₀ = Jᵀg_L is the same gradient at the input.

    GSC = (Q‖g₀‖ / Q‖g_L‖) · Q f₀ / Q f_L
    DBC = Q f_L / Q S f_L
    NLC = (Q‖g₀‖ / Q‖g_L‖) · Q S f₀ / Q S f_L
"""

import math
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, dtype
from torch.nn import functional as F

from replication.errors import BadInput
from replication.metrics.samples import Samples, as_samples

LONGEST_GAUSSIAN = 2**18  # outputs of one sample


class BadLabels(BadInput):
    """Labels that are not the numbers of the model's outputs."""


class Squares(NamedTuple):
    """Squared norms at one layer, each of shape (n,), with a value for each sample."""

    gradient: Tensor  # ‖g‖²
    size: Tensor  # ‖f‖²
    spread: Tensor  # ‖f − E f‖²
    entries: Tensor  # how many numbers f has, over all samples


@dataclass(frozen=True)
class Nonlinearity:
    """NLC(0, L), GSC(0, L) and DBC(L), with their standard errors over the inputs.

    If `resolved` is false, the NLC and DBC are unreliable. `batch_statistics` is the number of
    samples that the model took statistics over, or 0 if it treats each sample alone. `precision`
    is "float32" if a trial shows that this gives the same numbers, or if float64 fails.
    """

    nlc: float
    gsc: float
    dbc: float
    resolved: bool
    nlc_error: float
    gsc_error: float
    dbc_error: float
    batch_statistics: int
    precision: str = "float64"

    @classmethod
    def of(
        cls, first: Squares, last: Squares, along_the_data: Tensor | None, batch: int, kind: dtype
    ) -> Self:
        """With ‖J u‖² for directions u `along_the_data`, the NLC is covariance-weighted."""
        g_first = first.gradient * last.entries / first.entries  # Q f is a mean over components
        gsc, gsc_error = _root_ratio([g_first, first.size], [last.gradient, last.size])
        dbc, dbc_error = _root_ratio([last.size], [last.spread])
        if along_the_data is None:
            nlc, nlc_error = _root_ratio([g_first, first.spread], [last.gradient, last.spread])
        else:
            nlc, nlc_error = _root_ratio([along_the_data], [last.spread])
        resolved = math.isfinite(nlc) and dbc < largest_resolved_dbc(kind)
        errors, precision = (nlc_error, gsc_error, dbc_error), str(kind).removeprefix("torch.")
        return cls(nlc, gsc, dbc, resolved, *errors, batch, precision)


def largest_resolved_dbc(kind: dtype) -> float:
    """Past 10¹², fewer than four of float64's sixteen digits describe how the output varies."""
    return 1e12 * torch.finfo(torch.float64).eps / torch.finfo(kind).eps


def class_numbers(labels: Samples, count: int, classes: int) -> Tensor:
    y = as_samples(labels, "labels").cpu()
    if y.shape not in ((count,), (count, 1)):
        raise BadLabels(f"{count} inputs need {count} labels, not shape {tuple(y.shape)}")
    if classes < 2 or (y != y.long()).any() or y.min() < 0 or y.max() >= classes:
        raise BadLabels(f"labels must be class numbers below {classes}, the number of outputs")
    return y.long().flatten()


def loss_gradient(scaled: Tensor, labels: Tensor) -> Tensor:
    """g_L (n, d_L) of the cross-entropy of f_L / Q f_L, up to a factor that every ratio cancels."""
    return scaled.softmax(1) - F.one_hot(labels.to(scaled.device), scaled.shape[1])


def random_probe(output: Tensor, real: Tensor | None, rng: np.random.Generator) -> Tensor:
    """g_L (n, d_L) with E g gᵀ = I where the `output` is `real`, and 0 at its padding.

    It is Gaussian. A very long row, such as a language model's logits, gets random signs instead,
    since its Gaussian draws would take longer than the backward pass.
    """

    def row(length: int) -> np.ndarray:
        if length <= LONGEST_GAUSSIAN:
            return rng.standard_normal(length)
        bits = np.unpackbits(np.frombuffer(rng.bytes(length // 8 + 1), np.uint8), count=length)
        return 2 * bits.view(np.int8) - 1

    lengths = [output.shape[1]] * len(output) if real is None else real.sum(1).tolist()
    draws = torch.from_numpy(np.concatenate([row(each) for each in lengths])).to(output)
    if real is None:
        return draws.view_as(output)
    return torch.zeros_like(output).masked_scatter_(real, draws)


def _root_ratio(above: list[Tensor], below: list[Tensor]) -> tuple[float, float]:
    """√(∏ mean above / ∏ mean below), and its standard error by the delta method."""
    terms = torch.stack(above + below)
    powers = terms.new_tensor([0.5] * len(above) + [-0.5] * len(below))
    value = (terms.mean(1) ** powers).prod()
    influence = powers @ (terms / terms.mean(1, keepdim=True))
    return float(value), float(value * influence.std() / math.sqrt(len(influence)))
