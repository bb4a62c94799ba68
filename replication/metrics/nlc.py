"""The nonlinearity coefficient and its two factors (Philipp and Carbonell, appendix C.1).

Q is the quadratic mean and S the standard deviation over the data. f₀ is the input and f_L the
output; g_L is a gradient at the output and g₀ = Jᵀg_L is the same gradient at the input.
"""

import math
import warnings
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from replication.errors import BadInput
from replication.metrics.inputs import (
    Samples,
    as_samples,
    check_batch_size,
    float64_twin,
    prediction,
)
from replication.numerics import batches, centre, gaussian_like, generator, quadratic_mean

# Past this DBC, fewer than four of float64's sixteen digits describe how the output varies.
LARGEST_RESOLVED_DBC = 1e12


@dataclass(frozen=True)
class Nonlinearity:
    """NLC(0, L), GSC(0, L) and DBC(L). If `resolved` is false, the NLC and DBC are unreliable."""

    nlc: float
    gsc: float
    dbc: float
    resolved: bool


def nonlinearity_coefficient(
    model: nn.Module, inputs: Samples, labels: Samples | None = None, batch_size: int = 250
) -> Nonlinearity:
    """Measure how non-linear `model` is on `inputs` (n, ...), in float64.

        GSC = (Q‖g₀‖ / Q‖g_L‖) · Q f₀ / Q f_L
        DBC = Q f_L / Q S f_L
        NLC = (Q‖g₀‖ / Q‖g_L‖) · Q S f₀ / Q S f_L

    With class `labels` (n,), g_L is the gradient of the output-scaled cross-entropy, as in the
    paper. Without, it is a seeded Gaussian probe, for which Q‖g₀‖ / Q‖g_L‖ estimates
    Q‖J‖_F / √d_L.

    A copy of the model is measured, in the mode that it is in. In train mode batchnorm uses the
    statistics of each batch, and the gradient passes through them.
    """
    result = measure_nonlinearity(model, inputs, labels, batch_size)
    if not result.resolved:
        warnings.warn(
            "the NLC is unresolved: the model's output is constant to within float64 rounding, "
            "or it or its gradient is not finite",
            RuntimeWarning,
            stacklevel=2,
        )
    return result


def measure_nonlinearity(
    model: nn.Module, inputs: Samples, labels: Samples | None = None, batch_size: int = 250
) -> Nonlinearity:
    """`nonlinearity_coefficient` without the warning, for callers that read `resolved`."""
    check_batch_size(batch_size)
    x = as_samples(inputs, "inputs")
    if (x == x[0]).all():
        raise BadInput("the inputs are all the same, so they have no spread to compare with")

    with float64_twin(model, x) as (twin, device):
        x = x.to(device).double()
        with torch.no_grad():
            output = torch.cat([prediction(twin, part.clone()) for part in batches(x, batch_size)])
        probe = output_gradient(output, labels)
        pairs = zip(batches(x, batch_size), batches(probe, batch_size), strict=True)
        squares = torch.stack([_input_gradient(twin, *pair).square().sum() for pair in pairs])

    gain = squares.sum().sqrt() / probe.norm()
    dbc = float(quadratic_mean(output) / spread(output))
    nlc = float(gain * spread(x) / spread(output))
    gsc = float(gain * quadratic_mean(x) / quadratic_mean(output))
    return Nonlinearity(nlc, gsc, dbc, math.isfinite(nlc) and dbc < LARGEST_RESOLVED_DBC)


def spread(signal: Tensor) -> Tensor:
    """Q_j S f(j): the quadratic mean, over components, of their standard deviations."""
    return quadratic_mean(centre(signal))


def output_gradient(output: Tensor, labels: Samples | None) -> Tensor:
    """g_L (n, d_L), up to a constant factor that every ratio above cancels."""
    if labels is None:
        return gaussian_like(output, generator("probe"))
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


def _input_gradient(model: nn.Module, batch: Tensor, probe: Tensor) -> Tensor:
    batch = batch.clone().requires_grad_()
    output = prediction(model, batch.clone())  # the model may overwrite its argument
    if not output.requires_grad:
        raise BadInput("no gradient leads from the model's output to its input")
    return torch.autograd.grad(output, batch, probe)[0]
