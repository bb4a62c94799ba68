"""The NLC layer by layer, for any model: from the output of each activation to the model's."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

import pandas as pd
import torch
from torch import Tensor, nn

from replication.errors import BadInput
from replication.metrics.moments import Moments, merged, partial_nlc, without_padding
from replication.metrics.nlc import largest_resolved_dbc
from replication.metrics.samples import Samples
from replication.probing.arguments import Arguments, Inputs
from replication.probing.capture import Call, Watcher
from replication.probing.elementwise import Function
from replication.probing.layouts import Layout
from replication.probing.models import warn_of_idle_batchnorm
from replication.probing.nlc import check_labels_match, choose_probe
from replication.probing.passes import MEMORY, passes_through

COLUMNS = ["layer", "activation", "module", "nlc", "factor", "dbc", "flag"]


def nlc_by_layer(
    model: nn.Module,
    inputs: Inputs,
    labels: Samples | None = None,
    batch_size: int = 250,
    *,
    memory: float = MEMORY,
) -> pd.DataFrame:
    """Where the NLC comes from: a row for each activation call, as in `nonlinearity_signature`.

        nlc     NLC(l, L) = (Q‖g_l‖ / Q‖g_L‖) · Q S f_l / Q S f_L, from the activation's output on
        factor  NLC_τ = Q τ′(s) · Q S s / Q S τ(s), of the activation alone on its real input s
        dbc     DBC(l), of its output
        flag    "", or why there is no value

    In a wide, untrained network without skips, the NLC is about the product of the factors.
    Inside a residual branch g_l is that branch's share of the gradient, so `nlc` may be below 1.
    The arguments are those of `nonlinearity_coefficient`.

    >>> nlc_by_layer(nn.Sequential(nn.ReLU()), torch.randn(2000, 100)).factor.round(1).tolist()
    [1.2]
    """
    check_labels_match(inputs, labels)
    watchers: list[Watcher] = []

    @contextmanager
    def watch(batch: Arguments) -> Iterator[None]:
        watchers[:] = [Watcher(batch, partial(_Signal, len(batch)), _Signal.link)]
        with watchers[0].watching(passes.model_map.model, passes.model_map.name):
            yield

    layers: list[_Layer] = []
    last, probe_squares = None, 0.0
    with passes_through(model, inputs, batch_size, memory, copies=2) as passes:
        probe = choose_probe(passes, labels)
        for rows in passes.rows:
            output, squares, _ = passes.backward(rows, probe, watch)
            calls = watchers[0].calls
            if last is None:
                layers = [_Layer(call) for call in calls]
            if [call.site for call in calls] != [layer.call.site for layer in layers]:
                raise BadInput("the model's activations vary by batch")
            for layer, call in zip(layers, calls, strict=True):
                layer.add(call.measured)
            for call in calls:
                call.measured.release()
            last = merged(last, Moments.of(output, passes.model_map.real_outputs(rows)))
            probe_squares += float(squares.sum())
    watchers[0].warn_of_unseen()
    warn_of_idle_batchnorm(model)

    assert last is not None
    most_bias = largest_resolved_dbc(passes.model_map.dtype)
    table = [
        {"layer": number, **vars(layer.call.site), **layer.summary(last, probe_squares, most_bias)}
        for number, layer in enumerate(layers, start=1)
    ]
    return pd.DataFrame(table, columns=COLUMNS)


class _Signal:
    """A tensor on one batch. If it is an activation's output, its gradient is measured too."""

    before: "_Signal"

    def __init__(self, count: int, signal: Tensor, layout: Layout, is_output: bool):
        self.layout, self.flag = layout, ""
        self.values = None if is_output else signal.detach().clone()
        self.function: Function | None = None
        self.squares, self.has_gradient = 0.0, False

        unfolded = layout.unfold(signal.detach())
        if unfolded.shape[:1] != (count,):
            self.flag = "first axis is not the batch"
        elif layout.hides_padding(unfolded):
            self.flag = "padding"
        else:
            self.real = layout.real_entries(unfolded)
            self.moments = Moments.of(unfolded, self.real)
            if signal.requires_grad:
                signal.register_hook(self._receive)

    @staticmethod
    def link(function: Function, before: "_Signal", after: "_Signal") -> "_Signal":
        after.function, after.before = function, before
        return after

    def slope_squares(self) -> float:
        """Σ τ′(s)²."""
        assert self.function is not None
        assert self.before.values is not None
        x = self.before.values.requires_grad_()
        y = self.function(x)
        return self._squares(torch.autograd.grad(y.sum(), x)[0]) if y.requires_grad else 0.0

    def release(self) -> None:
        """Functions and their notes refer to each other, which would hold a batch too long."""
        self.function = self.values = self.before.values = None

    def _receive(self, gradient: Tensor | None) -> None:
        if self.function is not None and gradient is not None:
            self.squares, self.has_gradient = self._squares(gradient), True

    def _squares(self, values: Tensor) -> float:
        return float(without_padding(self.layout.unfold(values), self.real).square().sum())


@dataclass
class _Layer:
    """Sums over the batches so far."""

    call: Call
    before: Moments | None = None
    after: Moments | None = None
    squares: float = 0.0
    slope_squares: float = 0.0
    has_gradient: bool = True
    flag: str = ""

    def add(self, signal: _Signal) -> None:
        self.flag = self.flag or signal.flag
        if not self.flag:
            self.before = merged(self.before, signal.before.moments)
            self.after = merged(self.after, signal.moments)
            self.squares += signal.squares
            self.slope_squares += signal.slope_squares()
            self.has_gradient &= signal.has_gradient

    def summary(self, last: Moments, probe_squares: float, most_bias: float) -> dict[str, object]:
        if self.flag or self.before is None or self.after is None:
            return {"flag": self.flag}
        dbc = float(self.after.size / self.after.spread)
        if self.after.spread == 0 or dbc > most_bias:
            return {"flag": "constant"}
        factor = partial_nlc(self.before, self.after, self.slope_squares, float(self.after.entries))
        if not self.has_gradient:
            return {"factor": factor, "dbc": dbc, "flag": "no gradient"}
        nlc = partial_nlc(self.after, last, self.squares, probe_squares)
        values = {"nlc": nlc, "factor": factor, "dbc": dbc, "flag": ""}
        return values if math.isfinite(nlc) else {"flag": "not finite"}
