"""Trying a model's derivatives on a few samples, before any of them is trusted."""

import math
from contextlib import suppress
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import torch
from torch import Tensor

from replication.errors import BadInput
from replication.metrics.moments import without_padding
from replication.metrics.nlc import random_probe
from replication.metrics.samples import tensors_in, warn
from replication.numerics import centre, gaussian_like, generator
from replication.probing.model_map import ModelMap
from replication.probing.models import ModelFailed, Prepared, first_line, first_to_differ, same
from replication.probing.operations import JUMPS, OnKernels, Operation, storage_of

WORKING_COPIES = 8  # of a batch's input and output: probes, gradients and centred values
# Steps for differences, as powers of the rounding error. The first suits almost every model.
STEPS = (0.55, 0.83, 0.76, 0.69, 0.62, 0.48, 0.41, 0.34, 0.27, 0.2)
FIRST_STEP_IN_FLOAT32 = torch.finfo(torch.float32).eps ** STEPS[0]
AGREEMENT = 3e-3  # between a gradient and a difference
OTHER_FUNCTION = 0.02  # between the outputs in two precisions
SMALLEST_JUMP = 5e-7  # as a share of the distance between two outputs
FLAT = 0.1  # slopes that explain less than this share of the output's spread suggest jumps


class Trial(NamedTuple):
    model_map: ModelMap
    couples_samples: bool  # whether one sample's output depends on the other samples
    bytes_each: int  # what a backward pass keeps for each sample
    has_gradient: bool  # whether autograd gives the function's derivative
    step: float | None  # for central differences, if any step gives a steady result
    failure: str = ""  # the error of the backward pass, if it has one
    slopes: tuple[Tensor, Tensor, Tensor] | None = None  # f₀, u and J·u of the trial's samples


def try_out(ready: Prepared, memory_each: float) -> Trial:
    """The model in float64, or in float32 if it fails or is another function in float64."""
    try:
        wide = ModelMap(ready, torch.float64)
        narrow = None if ready.is_ours else _if_float32_differs(ready, wide.trial_output)
        if narrow is None:
            return _tried(wide, memory_each)
        cause = "the model computes another function"
    except ModelFailed as error:
        narrow, cause = _tried(ModelMap(ready, torch.float32)), str(error)
    warn(f"the NLC is measured in float32, since in float64 {cause}")
    return narrow


def _if_float32_differs(ready: Prepared, output: Tensor) -> Trial | None:
    """The trial in float32, if that gives another `output`, and is too smooth to blame rounding."""
    if not same(output, ready.output(ready.trial), OTHER_FUNCTION):
        with suppress(BadInput):  # which would be a fault of float32 alone
            narrow = ModelMap(ready, torch.float32)
            if not same(output, narrow.trial_output, OTHER_FUNCTION):
                return trial if (trial := _tried(narrow)).step else None
    return None


def _tried(model_map: ModelMap, memory_each: float = 0) -> Trial:
    rows, stream = model_map.ready.trial, generator("trial")
    real, data = model_map.real_inputs(rows), model_map.signal(rows)
    spread = data.std(0)
    noise = gaussian_like(data, stream) * spread.where(spread > 0, float(spread.mean()) or 1.0)
    # A little off the data, since equal pixels or exact zeros can sit on a kink.
    start = data + without_padding(1e-4 * noise.abs(), real)
    way = without_padding(start.roll(1, 0) - start, real)

    weights = {storage_of(each) for each in model_map.ready.model.parameters()} | {0}
    kept: dict[int, int] = {}

    def note(saved: Tensor) -> Tensor:
        if storage_of(saved) not in weights:
            kept[storage_of(saved)] = saved.untyped_storage().nbytes()
        return saved.detach()

    stepping = []  # for each kernel that meets a signal, whether it can jump

    def run(kernel: Operation) -> Any:
        result = kernel.run()
        if any(each.requires_grad for each in tensors_in(kernel.args)):
            truncates = kernel.name == "to_copy" and not result.is_floating_point()
            stepping.append(truncates or kernel.name in JUMPS or "quantize" in kernel.name)
        return result

    signal = start.clone().requires_grad_()
    watch = None if model_map.ready.is_ours else lambda *_: OnKernels(run)
    try:
        with torch.autograd.graph.saved_tensors_hooks(note, lambda saved: saved):
            output = model_map(signal, rows, watch)
    except ModelFailed:  # `torch.func` allows no such hooks
        output = model_map(signal, rows, watch)
    working = WORKING_COPIES * (signal.nbytes + output.nbytes)
    bytes_each = math.ceil((sum(kept.values()) + working) / len(rows))

    # The last sample is neither moved nor probed, so it responds only if samples are coupled.
    probe = random_probe(output, model_map.real_outputs(rows), stream)
    directions = way + without_padding(noise, real)
    probe[-1], directions[-1], gradient, failure = 0, 0, None, ""
    try:
        gradient = model_map.gradient(output, signal, probe, rows)
    except ModelFailed as error:  # some operations have no backward pass
        failure = first_line(error.__cause__ or error)
    couples = gradient is not None and bool(gradient[-1].nan_to_num().any())
    model_map.drop_needless_casts()
    if model_map.ready.is_ours and bytes_each <= memory_each:
        return Trial(model_map, couples, bytes_each, True, None)

    slope = math.nan if gradient is None else float((gradient * directions).sum())
    has_gradient, step, found = _compared(model_map, start, directions, probe, slope)
    couples = couples or bool(found[-1].norm() > 1e-3 * found.norm())
    # Float32 needs long steps, over which a fine staircase has its straight-through slope.
    is_coarse = model_map.dtype != torch.float64 and (step or 0) > FIRST_STEP_IN_FLOAT32
    if (
        any(stepping)
        or is_coarse
        or not has_gradient
        or found.norm() < FLAT * centre(output).norm()
    ):
        _refuse_jumps(model_map, start + 0.05 * way, start + 0.95 * way)
        if (output - model_map.trial_output.reshape_as(output)).norm() > 0.01 * found.norm():
            _refuse_jumps(model_map, data, start)  # as where a signal is compared with `==`
    slopes = (start, directions, found) if step else None
    return Trial(model_map, couples, bytes_each, has_gradient, step, failure, slopes)


def _compared(
    model_map: ModelMap, signal: Tensor, directions: Tensor, probe: Tensor, slope: float
) -> tuple[bool, float | None, Tensor]:
    """Whether autograd's `slope` is right, the step that shows it, and J·u by that step.

    Autograd is wrong only if two steps agree with each other, and no step agrees with it.
    """
    rows, found = model_map.ready.trial, {}
    for step in (torch.finfo(model_map.dtype).eps ** power for power in STEPS):
        slopes = model_map.difference(signal, rows, directions, step)
        found[step] = slopes = without_padding(slopes, model_map.real_outputs(rows))
        if abs((probe * slopes).sum() - slope) <= AGREEMENT * slopes.norm():
            return True, step, slopes
    for small, large in pairwise(sorted(found)):
        if found[small].nan_to_num().any() and same(found[small], found[large], AGREEMENT):
            return False, large, found[large]
    # Rounding or chaos hides the derivative. A gradient of 0 is still wrong if the output moves.
    return bool(slope), None, next(iter(found.values()))


@torch.no_grad()
def _refuse_jumps(model_map: ModelMap, start: Tensor, end: Tensor) -> None:
    """Halve the way between two inputs again and again. Across a jump, the outputs stay apart."""
    rows, eps = model_map.ready.trial, torch.finfo(model_map.dtype).eps

    def at(signal: Tensor) -> tuple[Tensor, Tensor]:
        return signal, without_padding(model_map(signal, rows), model_map.real_outputs(rows))

    low, high = at(start), at(end)
    gaps = [(high[1] - low[1]).norm()]
    negligible = SMALLEST_JUMP * gaps[0] + 1000 * eps * low[1].norm()
    for _ in range(int(-0.9 * math.log2(eps))):
        middle = at((low[0] + high[0]) / 2)
        is_early = (middle[1] - low[1]).norm() > (high[1] - middle[1]).norm()
        low, high = (low, middle) if is_early else (middle, high)
        gaps.append((high[1] - low[1]).norm())
        if not gaps[-1] > negligible:
            return
    if gaps[-1] < gaps[-5] / 4:  # steep, but still closing
        return
    place = first_to_differ([partial(model_map, each[0], rows) for each in (low, high)], eps**0.6)
    raise BadInput(
        f"the output of {place} jumps, as sign or round does, so there is no finite NLC; use a "
        "smooth function there, pass categories as integers, or let forward= stop before it"
    )
