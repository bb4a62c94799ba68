"""The NLC of any model: the passes that gather what the formulas in `metrics/nlc.py` need."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import reduce

import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader

from replication.errors import BadInput
from replication.metrics.moments import Moments, merged, row_squares, without_padding
from replication.metrics.nlc import (
    BadLabels,
    Nonlinearity,
    Squares,
    class_numbers,
    largest_resolved_dbc,
    loss_gradient,
    random_probe,
)
from replication.metrics.samples import Samples, check_batch_size, warn
from replication.numerics import generator
from replication.probing.arguments import OUTPUT, Forward, Inputs
from replication.probing.models import Prepared
from replication.probing.passes import MEMORY, Passes, Probe, passes_through, planned
from replication.probing.preparation import prepared

MOST_FILLS = 16


def nonlinearity_coefficient(
    model: nn.Module,
    inputs: Inputs,
    labels: Samples | None = None,
    batch_size: int = 250,
    *,
    forward: Forward | None = None,
    covariance_weighted: bool = True,
    memory: float = MEMORY,
) -> Nonlinearity:
    """Measure how non-linear a model is on some inputs.

    Dropout is off, and batchnorm that was never trained uses the statistics of each batch. A model
    that is random, or has no finite NLC, raises a `ValueError`.

    Parameters
    ----------
    model : torch.nn.Module
        A copy is measured, so the model stays as it is.
    inputs : tensor (n, ...), tuple, dict or DataLoader
        The model's arguments. Token ids count from their embeddings, and padding is left out.
    labels : array (n,), optional
        Class numbers. With them, g_L is the gradient of the paper's loss, and not random.
    batch_size : int
        The most samples in a pass. It changes the result only through batch statistics.
    forward : callable, optional
        `forward(model, batch)` gives the output to measure, if the plain call does not. It gets
        the copy, and a batch in the form of `inputs`.
    covariance_weighted : bool
        Give √(E tr(J Cov_x Jᵀ) / tr Cov_f), which is 1 for an affine map on any inputs. If false,
        give the paper's (Q‖g₀‖ / Q‖g_L‖) · Q S f₀ / Q S f_L, which assumes white inputs.
    memory : float
        The most bytes that a backward pass may keep.

    Returns
    -------
    Nonlinearity
        `nlc`, `gsc` and `dbc`, with their standard errors.

    Examples
    --------
    >>> round(nonlinearity_coefficient(nn.ReLU(), torch.randn(2000, 100)).nlc, 1)
    1.2
    """
    check_labels_match(inputs, labels)
    check_batch_size(batch_size)
    with prepared(model, inputs, forward, batch_size) as ready:
        result = nonlinearity_of(ready, labels, batch_size, covariance_weighted, memory)
    if not result.resolved:
        warn(f"the NLC is unresolved: the output is constant in {result.precision}, or not finite")
        return replace(result, nlc=math.nan, nlc_error=math.nan)
    return result


def measure_nonlinearity(
    model: nn.Module,
    inputs: Inputs,
    labels: Samples | None = None,
    batch_size: int = 250,
    covariance_weighted: bool = False,
    memory: float = MEMORY,
    forward: Forward | None = None,
) -> Nonlinearity:
    """The studies' measurement: in float64, plain by default, and an unresolved NLC is kept."""
    check_labels_match(inputs, labels)
    with passes_through(model, inputs, batch_size, memory, forward=forward) as passes:
        return measured(passes, labels, covariance_weighted)


def nonlinearity_of(
    ready: Prepared, labels: Samples | None, batch_size: int, weighted: bool, memory: float
) -> Nonlinearity:
    """In float32 if a trial allows it, unless a sample outside the trial then overflows."""
    result = measured(planned(ready, batch_size, memory, float32=True), labels, weighted)
    if not result.resolved and result.precision == "float32":
        return measured(planned(ready, batch_size, memory), labels, weighted)
    return result


@torch.enable_grad()
def measured(passes: Passes, labels: Samples | None, weighted: bool) -> Nonlinearity:
    model_map, probe = passes.model_map, choose_probe(passes, labels)
    gradients, x, f = [], _input_moments(passes), None
    for rows in passes.rows:
        output, *squares = passes.backward(rows, probe)
        gradients.append(torch.stack(squares))
        f = merged(f, Moments.of(output, model_map.real_outputs(rows)))
    assert f is not None
    g_last, g_first = torch.cat(gradients, 1)

    # The spread of each sample needs the mean of all, so it is taken in a second round of passes.
    at_input, at_output, slopes, order = [], [], [], _order_of_directions(passes)
    along = _along_the_data(passes, x, order) if weighted else None
    for rows in passes.rows:
        known, squares_along = next(along) if along else (None, None)
        output = passes.output(rows) if known is None or passes.keeps_outputs else known
        at_input.append(_squares(model_map.signal(rows), x, model_map.real_inputs(rows)))
        at_output.append(_squares(output, f, model_map.real_outputs(rows)))
        slopes += [] if squares_along is None else [squares_along]
    f_first, f_last = torch.cat(at_input, 1), torch.cat(at_output, 1)
    first = Squares(g_first, f_first[0], f_first[1], x.entries)
    last = Squares(g_last, f_last[0], f_last[1], f.entries)
    by_direction = torch.cat(slopes)[order.argsort()] if weighted else None

    statistics = len(passes.rows[0]) if passes.trial.couples_samples else 0
    result = Nonlinearity.of(first, last, by_direction, statistics, model_map.dtype)
    if result.resolved and not g_first.any() and not model_map.ready.is_ours:
        raise BadInput("the output moves only in jumps, so there is no finite NLC; smooth them")
    return result


@torch.enable_grad()
def weighted_nlc(passes: Passes) -> float:
    """The covariance-weighted NLC alone, which needs no backward pass. NaN if it is unresolved."""
    along = _along_the_data(passes, _input_moments(passes), _order_of_directions(passes))
    slopes, f = 0.0, None
    for rows, (output, squares) in zip(passes.rows, along, strict=True):
        output = passes.output(rows) if output is None else output
        f = merged(f, Moments.of(output, passes.model_map.real_outputs(rows)))
        slopes += float(squares.sum())
    assert f is not None
    is_resolved = f.size < largest_resolved_dbc(passes.model_map.dtype) * f.spread
    return math.sqrt(slopes / float(f.deviations)) if is_resolved else math.nan


def check_labels_match(inputs: Inputs, labels: Samples | None) -> None:
    if isinstance(inputs, DataLoader) and labels is not None:
        raise BadInput("a DataLoader may shuffle, so to use labels pass the inputs as a tensor")


def choose_probe(passes: Passes, labels: Samples | None) -> Probe:
    """The loss's g_L, or without `labels` a random one. Neither depends on the batches."""
    model_map, stream = passes.model_map, generator("probe")

    if labels is None:
        return lambda rows, output: random_probe(output, model_map.real_outputs(rows), stream)
    if passes.no_gradient:
        raise BadLabels(f"leave the labels out, since they need a gradient: {passes.no_gradient}")
    if OUTPUT in model_map.arguments.real:
        raise BadLabels("leave the labels out, since the model has an output for each token")
    y = class_numbers(labels, len(model_map.arguments), model_map.output_shape.numel())
    size = reduce(merged, (Moments.of(passes.output(rows)) for rows in passes.rows)).size
    return lambda rows, output: loss_gradient(output / size, y[rows])


def _input_moments(passes: Passes) -> Moments:
    signal, real = passes.model_map.signal, passes.model_map.real_inputs
    return reduce(merged, (Moments.of(signal(rows), real(rows)) for rows in passes.rows))


def _squares(signal: Tensor, moments: Moments, real: Tensor | None) -> Tensor:
    """‖f‖² and ‖f − E f‖² of each sample, (2, n)."""
    return torch.stack([row_squares(signal, real), moments.row_deviations(signal, real)])


def _shuffled(passes: Passes) -> Tensor:
    return torch.from_numpy(generator("directions").permutation(len(passes.model_map.arguments)))


def _by_length(passes: Passes) -> Tensor | None:
    """The samples from the shortest to the longest; None if nothing is padded."""
    mask, rows = next((m for m in passes.model_map.masks if m is not None), None), _shuffled(passes)
    return None if mask is None else rows[mask.flatten(1).sum(1)[rows].argsort(stable=True)]


def _order_of_directions(passes: Passes) -> Tensor:
    """For each sample, the one that gives its direction: any other, or else the next in length."""
    order = _shuffled(passes)
    if (by_length := _by_length(passes)) is not None:
        order[by_length] = torch.cat([by_length[1:], by_length[-2:-1]])
    return order


def _along_the_data(
    passes: Passes, inputs: Moments, order: Tensor
) -> Iterator[tuple[Tensor | None, Tensor]]:
    """For each batch, f_L if the pass gives it, and ‖J u‖².

    The directions u are the centred inputs, in another `order`. Their covariance is exactly Cov_x,
    so an affine map has no sampling error. With several masks, or holes in a mask, other samples
    fill the gaps that a direction leaves.
    """
    model_map, shuffled, by_length = passes.model_map, _shuffled(passes), _by_length(passes)
    longest = -1 if by_length is None else int(by_length[-1])
    for rows in passes.rows:
        directions, gaps = torch.zeros(()), model_map.real_inputs(rows)
        for others in (order, *(shuffled.roll(shift) for shift in range(MOST_FILLS))):
            theirs = inputs.centre(model_map.signal(others[rows]))
            if gaps is None or (real := model_map.real_inputs(others[rows])) is None:
                directions = theirs
                break
            directions = directions + without_padding(theirs, gaps & real)
            if not (gaps := gaps & ~real & (rows != longest).to(real.device)[:, None]).any():
                break
        output, slopes = passes.derivative_along(rows, directions)
        yield output, row_squares(slopes, model_map.real_outputs(rows))
