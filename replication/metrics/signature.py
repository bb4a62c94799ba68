"""The non-linearity signature: an affinity score for each activation call of a model."""

import math
from dataclasses import asdict, replace

import pandas as pd
import torch
from torch import Tensor, nn

from replication.errors import BadInput
from replication.metrics.affinity import check_sample_count, measure_affinity
from replication.metrics.capture import Call, watch_activations
from replication.metrics.inputs import Samples, as_samples, check_batch_size, float64_device
from replication.metrics.models import device_of, naming_the_batch, own_randomness
from replication.numerics import batches, tf32

FEW_SAMPLES = 16  # so few points are easy to match, and the score says little
COLUMNS = ["layer", "activation", "affinity", "module", "block", "position", "channels", "flag"]


def nonlinearity_signature(model: nn.Module, inputs: Samples, batch_size: int = 32) -> pd.DataFrame:
    """ρ(r(X), σ(r(X))) for each activation σ that `model` calls on `inputs` (n, ...).

    X is the activation's input and r averages it over positions, in float64. There is a row for
    each call, in order:

        layer       1, 2, …
        activation  the function's name
        affinity    the score over all n inputs; NaN under the last three flags
        module      the module that made the call
        block       the innermost enclosing module with two or more weight layers, or ""
        position    1 for the first call in that block, 2 for the second…; 0 outside a block
        channels    the dimension d of r(X)
        flag        "", "few samples", "constant", "not finite" or "first axis is not the batch"

    The model runs in the mode, dtype and device that it is in, and is left as it was found.
    `batch_size` only bounds memory, unless batchnorm is in train mode and uses batch statistics.
    """
    check_batch_size(batch_size)
    x = as_samples(inputs, "inputs")
    check_sample_count(len(x))
    parts = batches(x, batch_size)
    passes = [_pooled_calls(model, part, seed) for seed, part in enumerate(parts)]
    if not passes[0]:
        raise BadInput("the model called no known activation function, so it has no signature")
    if len({tuple(call.site for call in calls) for calls in passes}) > 1:
        raise BadInput(f"the model's activations vary by batch; pass batch_size={len(x)}")

    # A first axis can match the batch by accident, but not two batches of different sizes.
    trial = x[[0, 1, 0]] if len(parts[0]) == 2 else x[:2]
    sizes = {call.site: len(call.signal) for call in _pooled_calls(model, trial, 0)}

    rows = []
    for layer, calls in enumerate(zip(*passes, strict=True), start=1):
        found = [len(call.signal) for call in calls] + [sizes.get(calls[0].site, len(trial))]
        batch_first = found == [len(part) for part in (*parts, trial)]
        affinity, flag = _score(calls) if batch_first else (math.nan, "first axis is not the batch")
        measured = {"affinity": affinity, "channels": calls[0].signal[0].numel(), "flag": flag}
        rows.append({"layer": layer, **asdict(calls[0].site), **measured})
    return pd.DataFrame(rows, columns=COLUMNS)


@torch.no_grad()
def _pooled_calls(model: nn.Module, batch: Tensor, seed: int) -> list[Call]:
    """Pooled as they pass, so that memory does not grow with n × height × width."""
    device = device_of(model, batch)
    takes_tokens = any(isinstance(module, nn.Embedding) for module in model.modules())
    keeps_dtype = takes_tokens and not batch.is_floating_point()
    batch = batch.to(
        device, (batch if keeps_dtype else next(model.parameters(), batch)).dtype, copy=True
    )
    # Batchnorm in train mode writes its running statistics, so it is lent copies.
    buffers = {name: buffer.clone() for name, buffer in model.named_buffers()}
    calls: list[Call] = []
    with (
        own_randomness(device, seed),
        tf32(False),
        naming_the_batch(batch),
        watch_activations(model, lambda call: calls.append(replace(call, signal=_pool(call)))),
    ):
        torch.func.functional_call(model, buffers, batch)
    return calls


def _pool(call: Call) -> Tensor:
    """r(X): the float64 mean over positions, (n, channels)."""
    signal = torch.atleast_1d(call.signal).to(float64_device(call.signal.device))
    if signal.ndim < 3:
        return signal.to(torch.float64, copy=True)
    positions = [axis for axis in range(1, signal.ndim) if axis != call.channel_axis % signal.ndim]
    # A float64 mean copies its input first, which is cheap only for pieces that stay in the cache.
    pieces = signal.split(max(1, 2**18 // signal[0].numel())) if signal.is_cpu else [signal]
    return torch.cat([piece.mean(positions, dtype=torch.float64) for piece in pieces])


@torch.no_grad()
def _score(calls: tuple[Call, ...]) -> tuple[float, str]:
    x = torch.cat([call.signal for call in calls])
    with own_randomness(x.device):  # RReLU draws its slopes
        y = calls[0].function(x)
    if not (x.isfinite().all() and y.isfinite().all()):
        return math.nan, "not finite"
    if math.isnan(affinity := measure_affinity(x, y)):
        return math.nan, "constant"
    return affinity, "few samples" if len(x) < FEW_SAMPLES else ""
