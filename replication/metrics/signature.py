"""The non-linearity signature: an affinity score for each activation call of a model."""

import math
from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass, field

import pandas as pd
import torch
from torch import Tensor, nn

from replication.errors import BadInput, require_one_of
from replication.metrics.affinity import check_sample_count, measure_affinity
from replication.metrics.capture import Call, Site, watch_activations
from replication.metrics.criteria import AUTHORS_CRITERIA, CRITERIA, near_zeros
from replication.metrics.inputs import Samples, as_samples, check_batch_size
from replication.metrics.models import device_of, naming_the_batch, own_randomness
from replication.metrics.pooling import Convention, pool
from replication.numerics import Elementwise, batches, tf32

FEW_SAMPLES = 16  # so few points are easy to match, and the score says little
COLUMNS = ["layer", "activation", "affinity", "module", "block", "position", "channels", "flag"]


def nonlinearity_signature(
    model: nn.Module,
    inputs: Samples,
    batch_size: int = 32,
    *,
    order: str = "pool first",
    axis: str = "positions",
    criteria: bool | str = False,
) -> pd.DataFrame:
    """ρ(r(X), σ(r(X))) for each activation σ that `model` calls on `inputs` (n, ...).

    X is the activation's input and r averages it over `axis` in float64: "positions", "channels"
    or "trailing" (all after the second). If `order` is "activate first", the score is
    ρ(r(X), r(σ(X))). There is a row for each call, in order:

        layer       1, 2, …
        activation  the function's name
        affinity    the score over all n inputs; NaN under the last three flags
        module      the module that made the call
        block       the innermost enclosing module with two or more weight layers, or ""
        position    1 for the first call in that block, 2 for the second…; 0 outside a block
        channels    the dimension d of r(X)
        flag        "", "few samples", "constant", "not finite" or "first axis is not the batch"

    `criteria` adds five rival measures of the same pair, `cka`, `norm`, `sparsity`, `entropy` and
    `r2`, and as `floor` the score of an output that is independent of the input. With
    "authors", the rivals follow the authors' code.

    The model runs in the mode, dtype and device that it is in, and is left as it was found.
    `batch_size` only bounds memory, unless batchnorm is in train mode and uses batch statistics.
    """
    conventions = {"": Convention(order, axis)}
    table = compare_signatures(model, inputs, conventions, {"": criteria}, batch_size)
    return table.drop(columns="convention")


def compare_signatures(
    model: nn.Module,
    inputs: Samples,
    conventions: Mapping[str, Convention],
    with_criteria: Collection[str] | Mapping[str, bool | str] = (),
    batch_size: int = 32,
) -> pd.DataFrame:
    """The signature under each named `convention`, from one pass over the inputs.

    `with_criteria` names the conventions that get criteria, or maps each to its `criteria`.
    """
    if not isinstance(with_criteria, Mapping):
        with_criteria = dict.fromkeys(with_criteria, True)
    for criteria in with_criteria.values():
        require_one_of("criteria", criteria, (False, True, "authors"))
    sparsity = "authors" in with_criteria.values()
    check_batch_size(batch_size)
    x = as_samples(inputs, "inputs")
    check_sample_count(len(x))
    parts, wanted = batches(x, batch_size), conventions.values()
    passes = [_pooled_calls(model, part, wanted, seed, sparsity) for seed, part in enumerate(parts)]
    if not passes[0]:
        raise BadInput("the model called no known activation function, so it has no signature")
    if len({tuple(call.site for call in calls) for calls in passes}) > 1:
        raise BadInput(f"the model's activations vary by batch; pass batch_size={len(x)}")

    # A first axis can match the batch by accident, but not two batches of different sizes.
    trial = x[[0, 1, 0]] if len(parts[0]) == 2 else x[:2]
    sizes = {call.site: call.count for call in _pooled_calls(model, trial, (), 0)}

    rows = []
    for name, convention in conventions.items():
        for layer, calls in enumerate(zip(*passes, strict=True), start=1):
            first = calls[0]
            found = [call.count for call in calls] + [sizes.get(first.site, len(trial))]
            if found == [len(part) for part in (*parts, trial)]:
                measured = _score(calls, convention, with_criteria.get(name, False))
            else:
                measured = {"flag": "first axis is not the batch"}
            place = {"layer": layer, "channels": first.inputs[first.axes[convention]][0].numel()}
            rows.append({"convention": name, **place, **asdict(first.site), **measured})
    return pd.DataFrame(
        rows, columns=["convention", *COLUMNS, *(CRITERIA if any(with_criteria.values()) else ())]
    )


@dataclass
class _Pooled:
    """One call on one batch of `count` samples. Conventions that average the same `axes` share
    their pooled `inputs` and `outputs`."""

    site: Site
    function: Elementwise
    count: int
    axes: dict[Convention, tuple[int, ...]]
    inputs: dict[tuple[int, ...], Tensor]
    outputs: dict[tuple[int, ...], Tensor] = field(default_factory=dict)
    entries: int = 0
    zeros_gained: int = 0

    @classmethod
    def before(cls, call: Call, conventions: Collection[Convention]) -> "_Pooled":
        signal = torch.atleast_1d(call.signal)
        axes = {each: each.averaged_axes(signal.ndim, call.channel_axis) for each in conventions}
        pooled_first = (axes[each] for each in conventions if each.order == "pool first")
        if call.site.activation == "prelu" and any(1 in each for each in pooled_first):
            _require_one_slope(call)
        inputs = {each: pool(signal, each) for each in set(axes.values())}
        return cls(call.site, call.function, len(signal), axes, inputs)

    def after(self, output: Tensor) -> None:
        needed = {axes for each, axes in self.axes.items() if each.order == "activate first"}
        self.outputs = {axes: pool(output, axes) for axes in needed}


def _require_one_slope(call: Call) -> None:
    """PReLU's slopes belong to axis 1, so they cannot be applied once it is averaged away."""
    slopes = call.function(-torch.ones_like(call.signal[:1]))
    if slopes.min() != slopes.max():
        raise BadInput("this pooling averages PReLU's slopes away; use order='activate first'")


@torch.no_grad()
def _pooled_calls(
    model: nn.Module,
    batch: Tensor,
    conventions: Collection[Convention],
    seed: int,
    sparsity: bool = False,
) -> list[_Pooled]:
    """Pooled as they pass, so that memory does not grow with n × height × width."""
    device = device_of(model, batch)
    takes_tokens = any(isinstance(module, nn.Embedding) for module in model.modules())
    keeps_dtype = takes_tokens and not batch.is_floating_point()
    batch = batch.to(
        device, (batch if keeps_dtype else next(model.parameters(), batch)).dtype, copy=True
    )
    # Batchnorm in train mode writes its running statistics, so it is lent copies.
    buffers = {name: buffer.clone() for name, buffer in model.named_buffers()}
    calls: list[_Pooled] = []

    def before(call: Call) -> None:
        calls.append(_Pooled.before(call, conventions))
        if sparsity:
            calls[-1].entries = call.signal.numel()
            calls[-1].zeros_gained -= int(near_zeros(call.signal).count_nonzero())

    def after(_: Site, output: Tensor) -> None:
        calls[-1].after(output)
        if sparsity:
            calls[-1].zeros_gained += int(near_zeros(output).count_nonzero())

    with (
        own_randomness(device, seed),
        tf32(False),
        naming_the_batch(batch),
        watch_activations(model, before, after),
    ):
        torch.func.functional_call(model, buffers, batch)
    return calls


@torch.no_grad()
def _score(
    calls: tuple[_Pooled, ...], convention: Convention, criteria: bool | str
) -> dict[str, object]:
    axes = calls[0].axes[convention]
    x = torch.cat([call.inputs[axes] for call in calls])
    if convention.order == "activate first":
        y = torch.cat([call.outputs[axes] for call in calls])
    else:
        with own_randomness(x.device):  # RReLU draws its slopes
            y = calls[0].function(x)
    if not (x.isfinite().all() and y.isfinite().all()):
        return {"flag": "not finite"}
    if math.isnan(affinity := measure_affinity(x, y)):
        return {"flag": "constant"}
    x, y = x.reshape(len(x), -1), y.reshape(len(y), -1)
    formulas = AUTHORS_CRITERIA if criteria == "authors" else CRITERIA
    rivals = {name: measure(x, y) for name, measure in formulas.items() if criteria}
    if criteria == "authors":
        gained = sum(call.zeros_gained for call in calls)
        rivals["sparsity"] = abs(gained) / sum(call.entries for call in calls)
    return {"affinity": affinity, "flag": "few samples" if len(x) < FEW_SAMPLES else "", **rivals}
