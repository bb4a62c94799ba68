"""The NLC layer by layer, for any model: from the output of each activation to the model's."""

import math
from dataclasses import dataclass, field

import pandas as pd
import torch
from torch import Tensor, nn

from replication.errors import BadInput
from replication.metrics.capture import Site, watch_activations
from replication.metrics.inputs import Samples
from replication.metrics.nlc import LARGEST_RESOLVED_DBC, choose_probe, spread
from replication.metrics.passes import MEMORY, passes_through

COLUMNS = ["layer", "activation", "module", "nlc", "dbc", "flag"]


@dataclass
class _Layer:
    """Sums over the batches so far. The mean and the squared deviations merge by Chan's rule."""

    site: Site
    count: int = 0
    mean: Tensor = field(default_factory=lambda: torch.zeros(()))
    deviations: float = 0.0
    gradient: float = 0.0
    batch_first: bool = True

    def add_signal(self, signal: Tensor, rows: int) -> None:
        self.batch_first &= signal.shape[:1] == (rows,)
        if self.batch_first:
            mean, total = signal.mean(0), self.count + rows
            between = float((mean - self.mean).square().sum()) * self.count * rows / total
            self.deviations += float((signal - mean).square().sum()) + between
            self.mean, self.count = self.mean + (mean - self.mean) * (rows / total), total

    def add_gradient(self, gradient: Tensor) -> None:
        self.gradient += float(gradient.square().sum())

    def summary(self, probe_squares: float, output_spread: Tensor) -> dict[str, object]:
        if not self.batch_first:
            return {"flag": "first axis is not the batch"}
        variance = self.deviations / (self.count * self.mean.numel())
        dbc = float((1 + self.mean.square().mean() / variance).sqrt())
        if variance == 0 or dbc > LARGEST_RESOLVED_DBC:
            return {"flag": "constant"}
        nlc = float(math.sqrt(self.gradient * variance) / (probe_squares**0.5 * output_spread))
        return (
            {"nlc": nlc, "dbc": dbc, "flag": ""} if math.isfinite(nlc) else {"flag": "not finite"}
        )


def nlc_by_activation(
    model: nn.Module,
    inputs: Samples,
    labels: Samples | None = None,
    batch_size: int = 250,
    memory: float = MEMORY,
) -> pd.DataFrame:
    """NLC(l, L) = (Q‖g_l‖ / Q‖g_L‖) · Q S f_l / Q S f_L and DBC(l), after each activation call.

    Inside a residual branch g_l is that branch's share of the gradient, so the NLC may be below 1.
    """
    layers: list[_Layer] = []
    outputs: list[Tensor] = []
    calls, probe_squares = 0, 0.0

    def record(site: Site, signal: Tensor) -> None:
        nonlocal calls
        if not outputs:
            layers.append(_Layer(site))
        if calls >= len(layers) or layers[calls].site != site:
            raise BadInput("the model's activations vary by batch")
        layers[calls].add_signal(signal.detach(), len(rows))
        if signal.requires_grad:
            signal.register_hook(layers[calls].add_gradient)
        calls += 1

    with passes_through(model, inputs, batch_size, memory) as passes:
        probe = choose_probe(passes, labels)
        for rows in passes.rows:
            calls = 0
            with watch_activations(passes.model, after=record):
                output, squares, _ = passes.backward(rows, probe)
            outputs.append(output)
            probe_squares += float(squares.sum())

    output_spread = spread(torch.cat(outputs))
    table = [
        {"layer": number, **vars(layer.site), **layer.summary(probe_squares, output_spread)}
        for number, layer in enumerate(layers, start=1)
    ]
    return pd.DataFrame(table, columns=COLUMNS)
