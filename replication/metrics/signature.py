"""The non-linearity signature: an affinity score for each activation call of a model."""

import math
from dataclasses import asdict

import pandas as pd
import torch
from torch import Tensor, nn

from replication.errors import BadInput
from replication.metrics.affinity import check_sample_count, measure_affinity
from replication.metrics.capture import Call, capture_activations
from replication.metrics.inputs import (
    Samples,
    as_samples,
    check_batch_size,
    device_of,
    unchanged_random_state,
)
from replication.numerics import batches, tf32


def nonlinearity_signature(model: nn.Module, inputs: Samples, batch_size: int = 32) -> pd.DataFrame:
    """ρ(r(X), σ(r(X))) for each activation σ that `model` calls on `inputs` (n, ...).

    X is the activation's input and r averages it over positions, in float64. There is a row for
    each call, in order:

        layer       1, 2, …
        activation  the function's name
        affinity    the score over all n inputs; NaN if `flag` says why there is none
        module      the module that made the call
        block       the innermost enclosing module with two or more weight layers, or ""
        position    1 for the first call in that block, 2 for the second…; 0 outside a block
        channels    the dimension d of r(X)
        flag        "", "constant", "not finite" or "first axis is not the batch"

    The model runs in the mode, dtype and device that it is in, and is left as it was found.
    `batch_size` only bounds memory, unless batchnorm is in train mode and uses batch statistics.
    """
    check_batch_size(batch_size)
    x = as_samples(inputs, "inputs")
    check_sample_count(len(x))
    parts = batches(x, batch_size)
    passes = [_calls(model, part) for part in parts]
    if not passes[0]:
        raise BadInput("the model called no known activation function, so it has no signature")
    if len({tuple(call.site for call in calls) for calls in passes}) > 1:
        raise BadInput(f"the model's activations vary by batch; pass batch_size={len(x)}")

    sizes = [len(part) for part in parts]
    rows = [
        {"layer": layer, **asdict(calls[0].site), **_score(calls, sizes)}
        for layer, calls in enumerate(zip(*passes, strict=True), start=1)
    ]
    columns = ["layer", "activation", "affinity", "module", "block", "position", "channels", "flag"]
    return pd.DataFrame(rows, columns=columns)


@torch.no_grad()
def _calls(model: nn.Module, batch: Tensor) -> list[Call]:
    device = device_of(model, batch)
    dtype = next(model.parameters(), batch).dtype if batch.is_floating_point() else batch.dtype
    batch = batch.to(device, dtype, copy=True)
    # Batchnorm in train mode writes its running statistics, so it is lent copies.
    buffers = {name: buffer.clone() for name, buffer in model.named_buffers()}
    with unchanged_random_state(device), tf32(False), capture_activations(model) as calls:
        torch.func.functional_call(model, buffers, batch)
    return calls


@torch.no_grad()
def _score(calls: tuple[Call, ...], sizes: list[int]) -> dict[str, object]:
    unscored = {"channels": calls[0].pooled[0].numel(), "affinity": math.nan}
    if [len(call.pooled) for call in calls] != sizes:
        return unscored | {"flag": "first axis is not the batch"}
    x = torch.cat([call.pooled for call in calls])
    y = calls[0].function(x)
    if not (x.isfinite().all() and y.isfinite().all()):
        return unscored | {"flag": "not finite"}
    affinity = measure_affinity(x, y)
    return unscored | {"affinity": affinity, "flag": "constant" if math.isnan(affinity) else ""}
