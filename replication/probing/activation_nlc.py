"""The NLC layer by layer, for any model: from the output of each activation to the model's."""

import math
import warnings
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partial

import pandas as pd
import torch
from torch import Tensor, nn
from torch.autograd.graph import saved_tensors_hooks

from replication.errors import BadInput
from replication.metrics.moments import Moments, merged, partial_nlc, without_padding
from replication.metrics.nlc import largest_resolved_dbc
from replication.metrics.samples import Samples
from replication.probing.arguments import Arguments, Inputs
from replication.probing.capture import Site, Watcher
from replication.probing.elementwise import Function
from replication.probing.layouts import Layout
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
    """Show where the NLC comes from, with a row for each activation call.

    Parameters
    ----------
    model, inputs, labels, batch_size, memory
        As for `nonlinearity_coefficient`.

    Returns
    -------
    pandas.DataFrame
        `nlc` is from the activation's output to the model's. `factor` is the NLC of the activation
        alone, and `dbc` is the DBC of its output. Where a value is missing, `flag` says why.

    Examples
    --------
    >>> nlc_by_layer(nn.Sequential(nn.ReLU()), torch.randn(2000, 100)).factor.round(1).tolist()
    [1.2]
    """
    check_labels_match(inputs, labels)
    watchers: list[Watcher] = []

    def watch(copy: nn.Module, batch: Arguments) -> AbstractContextManager[None]:
        watchers[:] = [Watcher(batch, partial(_Signal, len(batch)), _Signal.link)]
        return watchers[0].watching(copy, passes.model_map.ready.name)

    layers: list[_Layer] = []
    last, probe_squares = None, 0.0
    with passes_through(model, inputs, batch_size, memory, copies=2) as passes:
        probe = choose_probe(passes, labels)
        for rows in passes.rows:
            output, squares, _ = passes.backward(rows, probe, watch)
            calls = watchers[0].calls
            if last is None:
                layers = [_Layer(call.site) for call in calls]
            if [call.site for call in calls] != [layer.site for layer in layers]:
                raise BadInput("the model's activations vary by batch; pass one batch of inputs")
            for layer, call in zip(layers, calls, strict=True):
                layer.add(call.measured)
            last = merged(last, Moments.of(output, passes.model_map.real_outputs(rows)))
            probe_squares += float(squares.sum())
    watchers[0].warn_of_unseen()
    if passes.no_gradient:
        warnings.warn(
            f"the nlc column is empty: {passes.no_gradient}", RuntimeWarning, stacklevel=2
        )

    assert last is not None
    most_bias = largest_resolved_dbc(passes.model_map.dtype)
    table = [
        {"layer": number, **vars(layer.site), **layer.summary(last, probe_squares, most_bias)}
        for number, layer in enumerate(layers, start=1)
    ]
    return pd.DataFrame(table, columns=COLUMNS)


class _Signal:
    """A tensor on one batch. If it is an activation's output, its gradient is measured too."""

    def __init__(self, count: int, signal: Tensor, layout: Layout, is_output: bool):
        self.layout, self.flag = layout, ""
        self.values = None if is_output else signal.detach().clone()
        self.before: Moments | None = None  # of the activation's input
        self.squares, self.slope_squares, self.has_gradient = 0.0, 0.0, False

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
        """Give an activation's output the moments of its input s, and Σ τ′(s)²."""
        after.flag = after.flag or before.flag
        if not after.flag and before.values is not None:
            # This runs inside the model's pass, perhaps under TorchScript or a checkpoint.
            unhooked = saved_tensors_hooks(Tensor.detach, Tensor.detach)
            autograd = torch._C.DispatchKey.AutogradFunctionality
            with (
                torch._C._SetExcludeDispatchKeyGuard(autograd, False),
                torch.enable_grad(),
                unhooked,
            ):
                x = before.values.detach().requires_grad_()
                if (y := function(x)).requires_grad:
                    after.slope_squares = after._squares(torch.autograd.grad(y.sum(), x)[0])
            after.before = before.moments
        return after

    def _receive(self, gradient: Tensor | None) -> None:
        if self.before is not None and gradient is not None:
            self.squares, self.has_gradient = self._squares(gradient), True

    def _squares(self, values: Tensor) -> float:
        return float(without_padding(self.layout.unfold(values), self.real).square().sum())


@dataclass
class _Layer:
    """Sums over the batches so far."""

    site: Site
    before: Moments | None = None
    after: Moments | None = None
    squares: float = 0.0
    slope_squares: float = 0.0
    has_gradient: bool = True
    flag: str = ""

    def add(self, signal: _Signal) -> None:
        self.flag = self.flag or signal.flag
        if not self.flag and signal.before is not None:
            self.before = merged(self.before, signal.before)
            self.after = merged(self.after, signal.moments)
            self.squares += signal.squares
            self.slope_squares += signal.slope_squares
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
