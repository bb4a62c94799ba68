"""The NLC of any model: the passes that gather what the formulas in `metrics/nlc.py` need."""

import warnings
from collections.abc import Callable
from functools import reduce
from operator import add

import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader

from replication.errors import BadInput
from replication.metrics.moments import Moments, merged, row_squares, without_padding
from replication.metrics.nlc import BadLabels, Nonlinearity, Squares, class_numbers, loss_gradient
from replication.metrics.samples import Samples
from replication.numerics import gaussian_like, generator
from replication.probing.arguments import Inputs
from replication.probing.models import warn_of_idle_batchnorm
from replication.probing.passes import MEMORY, Passes, Probe, passes_through


def nonlinearity_coefficient(
    model: nn.Module,
    inputs: Inputs,
    labels: Samples | None = None,
    batch_size: int = 250,
    *,
    covariance_weighted: bool = False,
    memory: float = MEMORY,
) -> Nonlinearity:
    """Measure how non-linear `model` is on `inputs`, in float64.

        GSC = (Q‖g₀‖ / Q‖g_L‖) · Q f₀ / Q f_L
        DBC = Q f_L / Q S f_L
        NLC = (Q‖g₀‖ / Q‖g_L‖) · Q S f₀ / Q S f_L

    `inputs` is a tensor (n, ...), a tuple of the model's arguments, a tokenizer's batch, or a
    loader. For token ids f₀ is their embeddings. Padding is left out of every mean.

    With class `labels` (n,), g_L is the gradient of the output-scaled cross-entropy, as in the
    paper. Without, it is a seeded Gaussian probe, for which Q‖g₀‖ / Q‖g_L‖ estimates
    Q‖J‖_F / √d_L.

    If `covariance_weighted`, the NLC is √(E tr(J Cov_x Jᵀ) / tr Cov_f) instead. That is 1 for
    every affine map, even on correlated inputs such as images.

    A copy of the model is measured, in the mode that it is in. In train mode batchnorm uses the
    statistics of each batch, and the gradient passes through them. Batches are split until their
    activations fit in `memory` bytes, with a warning if that changes such statistics.

    >>> round(nonlinearity_coefficient(nn.ReLU(), torch.randn(2000, 100)).nlc, 1)
    1.2
    """
    result = measure_nonlinearity(model, inputs, labels, batch_size, covariance_weighted, memory)
    warn_of_idle_batchnorm(model)
    if not result.resolved:
        warnings.warn(
            f"the NLC is unresolved: the model's output is constant to within {result.precision} "
            "rounding, or it or its gradient is not finite",
            RuntimeWarning,
            stacklevel=2,
        )
    return result


def measure_nonlinearity(
    model: nn.Module,
    inputs: Inputs,
    labels: Samples | None = None,
    batch_size: int = 250,
    covariance_weighted: bool = False,
    memory: float = MEMORY,
) -> Nonlinearity:
    """`nonlinearity_coefficient` without its warnings, for callers that read `resolved`."""
    check_labels_match(inputs, labels)
    with passes_through(model, inputs, batch_size, memory) as passes:
        model_map, probe = passes.model_map, choose_probe(passes, labels)
        gradients, f = [], None
        for rows in passes.rows:
            output, *squares = passes.backward(rows, probe)
            gradients.append(torch.stack(squares))
            f = merged(f, Moments.of(output, model_map.real_outputs(rows)))
        assert f is not None
        signals = (Moments.of(model_map.signal(r), model_map.real_inputs(r)) for r in passes.rows)
        x = reduce(add, signals)

        g_last, g_first = torch.cat(gradients, 1)
        x_size, x_spread = _by_sample(passes, model_map.signal, model_map.real_inputs, x)
        f_size, f_spread = _by_sample(passes, passes.output, model_map.real_outputs, f)
        weighted = _along_the_data(passes, x) if covariance_weighted else None

    first = Squares(g_first, x_size, x_spread, x.entries)
    last = Squares(g_last, f_size, f_spread, f.entries)
    statistics = len(passes.rows[0]) if passes.couples_samples else 0
    return Nonlinearity.of(first, last, weighted, statistics, model_map.dtype)


def check_labels_match(inputs: Inputs, labels: Samples | None) -> None:
    if isinstance(inputs, DataLoader) and labels is not None:
        raise BadInput("a DataLoader may shuffle, so to use labels pass the inputs as a tensor")


def choose_probe(passes: Passes, labels: Samples | None) -> Probe:
    """The loss's g_L, or without `labels` a Gaussian one. Neither depends on the batches."""
    model_map, stream = passes.model_map, generator("probe")

    def gaussian(rows: Tensor, output: Tensor) -> Tensor:
        if (real := model_map.real_outputs(rows)) is None:
            return gaussian_like(output, stream)
        return torch.zeros_like(output).masked_scatter(real, gaussian_like(output[real], stream))

    if labels is None:
        return gaussian
    if model_map.output_axis is not None:
        raise BadLabels(
            "labels need one output for each sample, and this model's is for each token"
        )
    y = class_numbers(labels, len(model_map.arguments), model_map.output_shape.numel())
    size = reduce(add, (Moments.of(passes.output(rows)) for rows in passes.rows)).size
    return lambda rows, output: loss_gradient(output / size, y[rows])


def _by_sample(
    passes: Passes,
    signal_of: Callable[[Tensor], Tensor],
    real_of: Callable[[Tensor], Tensor | None],
    moments: Moments,
) -> Tensor:
    """‖f‖² and ‖f − E f‖² of each sample, as (2, n)."""
    parts = []
    for rows in passes.rows:
        signal, real = signal_of(rows), real_of(rows)
        squares = (row_squares(each, real) for each in (signal, moments.centre(signal)))
        parts.append(torch.stack(list(squares)))
    return torch.cat(parts, 1)


def _along_the_data(passes: Passes, inputs: Moments) -> Tensor:
    """‖J u‖², with the centred inputs, shuffled, as the directions u. Their covariance is exactly
    Cov_x, so an affine map has no sampling error. The result is in the order of the directions.

    A padded sample needs a direction that covers its tokens, so it takes the next in length.
    """
    model_map, mask = passes.model_map, passes.model_map.arguments.mask
    order = torch.from_numpy(generator("directions").permutation(len(model_map.arguments)))
    if mask is not None:
        by_length = order[mask.sum(1).cpu()[order].argsort(stable=True)]
        order[by_length] = torch.cat([by_length[1:], by_length[-2:-1]])

    squares = []
    for rows in passes.rows:
        directions = inputs.centre(model_map.signal(order[rows]))
        for each in (rows, order[rows]):
            directions = without_padding(directions, model_map.real_inputs(each))
        slopes = passes.derivative_along(rows, directions)
        squares.append(row_squares(slopes, model_map.real_outputs(rows)))
    return torch.cat(squares)[order.argsort()]
