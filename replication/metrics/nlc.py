"""The nonlinearity coefficient and its two factors (Philipp and Carbonell, appendix C.1).

Q is the quadratic mean and S the standard deviation over the data. f₀ is the input and f_L the
output; g_L is a gradient at the output and g₀ = Jᵀg_L is the same gradient at the input.
"""

import math
import warnings
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.utils.data import DataLoader

from replication.errors import BadInput
from replication.metrics.inputs import Samples, as_samples
from replication.metrics.passes import MEMORY, Passes, passes_through, row_squares
from replication.numerics import centre, generator, quadratic_mean

# Past this DBC, fewer than four of float64's sixteen digits describe how the output varies.
LARGEST_RESOLVED_DBC = 1e12


@dataclass(frozen=True)
class Nonlinearity:
    """NLC(0, L), GSC(0, L) and DBC(L), with their standard errors over the inputs.

    If `resolved` is false, the NLC and DBC are unreliable. `batch_statistics` is the number of
    samples that the model took statistics over, or 0 if it treats each sample alone.
    """

    nlc: float
    gsc: float
    dbc: float
    resolved: bool
    nlc_error: float
    gsc_error: float
    dbc_error: float
    batch_statistics: int


def nonlinearity_coefficient(
    model: nn.Module,
    inputs: Samples,
    labels: Samples | None = None,
    batch_size: int = 250,
    *,
    covariance_weighted: bool = False,
    memory: float = MEMORY,
) -> Nonlinearity:
    """Measure how non-linear `model` is on `inputs` (n, ...), in float64.

        GSC = (Q‖g₀‖ / Q‖g_L‖) · Q f₀ / Q f_L
        DBC = Q f_L / Q S f_L
        NLC = (Q‖g₀‖ / Q‖g_L‖) · Q S f₀ / Q S f_L

    With class `labels` (n,), g_L is the gradient of the output-scaled cross-entropy, as in the
    paper. Without, it is a seeded Gaussian probe, for which Q‖g₀‖ / Q‖g_L‖ estimates
    Q‖J‖_F / √d_L.

    If `covariance_weighted`, the NLC is √(E tr(J Cov_x Jᵀ) / tr Cov_f) instead. That is 1 for
    every affine map, even on correlated inputs such as images.

    A copy of the model is measured, in the mode that it is in. In train mode batchnorm uses the
    statistics of each batch, and the gradient passes through them. Batches are split until their
    activations fit in `memory` bytes, with a warning if that changes such statistics.
    """
    result = measure_nonlinearity(model, inputs, labels, batch_size, covariance_weighted, memory)
    if not result.resolved:
        warnings.warn(
            "the NLC is unresolved: the model's output is constant to within float64 rounding, "
            "or it or its gradient is not finite",
            RuntimeWarning,
            stacklevel=2,
        )
    return result


def measure_nonlinearity(
    model: nn.Module,
    inputs: Samples,
    labels: Samples | None = None,
    batch_size: int = 250,
    covariance_weighted: bool = False,
    memory: float = MEMORY,
) -> Nonlinearity:
    """`nonlinearity_coefficient` without the warning, for callers that read `resolved`."""
    if isinstance(inputs, DataLoader) and labels is not None:
        raise BadInput("a DataLoader may shuffle, so to use labels pass the inputs as a tensor")

    with passes_through(model, inputs, batch_size, memory) as passes:
        probe = choose_probe(passes, labels)
        parts = zip(*(passes.backward(rows, probe) for rows in passes.rows), strict=True)
        output, g_last, g_first = map(torch.cat, parts)
        mean = _input_mean(passes)
        weighted = _along_the_data(passes, mean) if covariance_weighted else None

    # Each is a value for each sample, whose mean is the square of a factor in the formulas.
    x_size = torch.cat([row_squares(passes.batch(rows)) for rows in passes.rows])
    x_spread = torch.cat([row_squares(passes.batch(rows) - mean) for rows in passes.rows])
    f_size, f_spread = row_squares(output), row_squares(centre(output))
    g_first = g_first * output.shape[1] / mean.numel()  # Q is per component, not per vector

    gsc, gsc_error = _root_ratio([g_first, x_size], [g_last, f_size])
    dbc, dbc_error = _root_ratio([f_size], [f_spread])
    if weighted is None:
        nlc, nlc_error = _root_ratio([g_first, x_spread], [g_last, f_spread])
    else:
        nlc, nlc_error = _root_ratio([weighted], [f_spread])
    resolved = math.isfinite(nlc) and dbc < LARGEST_RESOLVED_DBC
    statistics = len(passes.rows[0]) if passes.couples_samples else 0
    return Nonlinearity(nlc, gsc, dbc, resolved, nlc_error, gsc_error, dbc_error, statistics)


def spread(signal: Tensor) -> Tensor:
    """Q_j S f(j): the quadratic mean, over components, of their standard deviations."""
    return quadratic_mean(centre(signal))


def choose_probe(passes: Passes, labels: Samples | None) -> Tensor | np.random.Generator:
    """The loss's g_L, or without `labels` the stream that a Gaussian one is drawn from."""
    return generator("probe") if labels is None else loss_gradient(passes.outputs(), labels)


def loss_gradient(output: Tensor, labels: Samples) -> Tensor:
    """g_L (n, d_L) of the output-scaled cross-entropy, up to a factor that every ratio cancels."""
    count, classes = output.shape
    y = as_samples(labels, "labels").to(output.device)
    if y.shape not in ((count,), (count, 1)):
        raise BadInput(f"{count} inputs need {count} labels, not shape {tuple(y.shape)}")
    if classes < 2 or (y != y.long()).any() or y.min() < 0 or y.max() >= classes:
        raise BadInput(
            f"labels must be class numbers below the model's {classes} outputs (2 or more); "
            "leave them out to use a random probe"
        )
    return (output / quadratic_mean(output)).softmax(1) - F.one_hot(y.long().flatten(), classes)


def _input_mean(passes: Passes) -> Tensor:
    origin = passes.batch(passes.rows[0][:1])[0]
    total = torch.stack([(passes.batch(rows) - origin).sum(0) for rows in passes.rows]).sum(0)
    return origin + total / len(passes.inputs)


def _along_the_data(passes: Passes, mean: Tensor) -> Tensor:
    """‖J u‖², with the centred inputs, shuffled, as the directions u. Their covariance is exactly
    Cov_x, so an affine map has no sampling error. The result is in the order of the directions."""
    order = torch.from_numpy(generator("directions").permutation(len(passes.inputs)))
    order = order.to(passes.inputs.device)
    slopes = (
        passes.derivative_along(rows, passes.batch(order[rows]) - mean) for rows in passes.rows
    )
    return torch.cat([row_squares(slope) for slope in slopes])[order.argsort()]


def _root_ratio(above: list[Tensor], below: list[Tensor]) -> tuple[float, float]:
    """√(∏ mean above / ∏ mean below), and its standard error by the delta method."""
    terms = torch.stack(above + below)
    powers = terms.new_tensor([0.5] * len(above) + [-0.5] * len(below))
    value = (terms.mean(1) ** powers).prod()
    influence = powers @ (terms / terms.mean(1, keepdim=True))
    return float(value), float(value * influence.std() / math.sqrt(len(influence)))
