"""The NLC and its rivals after every operation of a network (appendix C.5)."""

import pandas as pd
import torch
from torch import Tensor

from replication.metrics.moments import Moments, partial_nlc
from replication.metrics.nlc import class_numbers, loss_gradient
from replication.networks.mlp import MLP
from replication.numerics import batches, gaussian_like, generator, quadratic_mean


def layerwise_metrics(
    network: MLP, inputs: Tensor, labels: Tensor | None = None, batch_size: int = 250
) -> pd.DataFrame:
    """A row for the input and for each operation l of a float64 `network`.

        nlc          NLC(l, L) = (Q‖g_l‖ / Q‖g_L‖) · Q S f_l / Q S f_L
        gvcs         Q g_l, the size of a component of the gradient
        correlation  1 − 1/DBC(l)², that of two independent inputs' representations

    g_l is the gradient of each input's output-scaled loss, or of a Gaussian probe.
    """
    passes = [
        [("input", batch), *network.operations(batch)]
        for batch in batches(inputs.double().clone().requires_grad_(), batch_size)
    ]
    names = [name for name, _ in passes[0]]
    signals = [[signal for _, signal in operations] for operations in passes]

    output = torch.cat([batch[-1] for batch in signals]).detach()
    last = Moments.of(output)
    if labels is None:
        probe = gaussian_like(output, generator("probe"))
    else:
        probe = loss_gradient(output / last.size, class_numbers(labels, *output.shape))
    probe = probe / last.size
    gradients = [
        torch.autograd.grad(batch[-1], batch, batch_probe)
        for batch, batch_probe in zip(signals, batches(probe, batch_size), strict=True)
    ]

    rows, probe_squares = [], float(probe.square().sum())
    for step, name in enumerate(names):
        f = torch.cat([batch[step] for batch in signals]).detach()
        g = torch.cat([batch[step] for batch in gradients])
        here = Moments.of(f)
        nlc = partial_nlc(here, last, float(g.square().sum()), probe_squares)
        correlation = float(1 - (here.spread / here.size) ** 2)
        rows.append((step, name, f.shape[1], nlc, float(quadratic_mean(g)), correlation))
    return pd.DataFrame(rows, columns=["step", "operation", "width", "nlc", "gvcs", "correlation"])
