"""The faster rules of forward mode, against the Jacobian that backward passes give."""

import pytest
import torch
from torch import nn
from torch.nn import functional as F
from torch.utils.checkpoint import checkpoint

from replication.probing.forward_mode import forward_pass
from replication.probing.model_map import ModelMap
from replication.probing.preparation import prepared


class Calling(nn.Module):
    def __init__(self, call):
        super().__init__()
        self.call, self.conv, self.norm = call, nn.Conv1d(4, 4, 3), nn.BatchNorm1d(4)
        for each in (self.norm.weight, self.norm.bias, self.norm.running_var):
            nn.init.uniform_(each, 0.5, 2)

    def forward(self, x):
        return self.call(self, x).tanh()


CALLS = {
    "modules, in place": lambda m, x: m.norm(m.conv(x)).add_(1).relu_(),
    "options by position": lambda m, x: F.conv1d(x, m.conv.weight, m.conv.bias, 2, 1),
    "options by name": lambda m, x: F.conv1d(x, m.conv.weight, bias=m.conv.bias, stride=2),
    "all by name": lambda m, x: F.conv1d(input=x, weight=m.conv.weight, bias=m.conv.bias),
    "a weight that moves": lambda m, x: F.linear(x, x.mean(0), m.conv.bias),
    "a bias that moves": lambda m, x: F.linear(x[..., :4], m.conv.weight[..., 0], x[0, :, 0]),
    "a constant input": lambda m, x: x[..., :4] * F.linear(m.conv.bias, m.conv.weight[..., 0]),
    "a checkpoint": lambda m, x: checkpoint(m.norm, m.conv(x), use_reentrant=False),
    "vmap": lambda m, x: torch.vmap(m.conv)(x),
}


@pytest.mark.parametrize("training", [False, True])
@pytest.mark.parametrize("name", CALLS)
def test_the_derivative_along_a_direction_is_the_jacobian_times_it(name, training):
    model, x = Calling(CALLS[name]).train(training), torch.randn(6, 4, 5)
    rows, u = torch.arange(6), torch.randn(6, 20, dtype=torch.float64)
    with prepared(model, x) as ready:
        model_map = ModelMap(ready, torch.float64)
        signal = model_map.signal(rows)
        jacobian = torch.autograd.functional.jacobian(lambda s: model_map(s, rows), signal)
        output, slopes = forward_pass(model_map, signal, rows, u)
        torch.testing.assert_close(output, model_map(signal, rows))
    torch.testing.assert_close(slopes, torch.tensordot(jacobian, u))
