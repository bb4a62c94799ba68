"""Both metrics take an ordinary model as it comes, and leave it as they found it."""

import copy

import pytest
import torch
from torch import nn

from replication import nonlinearity_coefficient, nonlinearity_signature

METRICS = pytest.mark.parametrize(
    "measure",
    [
        lambda model, x: [nonlinearity_coefficient(model, x).nlc],
        lambda model, x: nonlinearity_signature(model, x).affinity.tolist(),
    ],
    ids=["nlc", "signature"],
)


def classifier():
    layers = [nn.ReLU(True), nn.Linear(5, 8), nn.BatchNorm1d(8), nn.SiLU(True), nn.Dropout(0.2)]
    return nn.Sequential(*layers, nn.Linear(8, 3))


@METRICS
@pytest.mark.parametrize("training", [True, False])
def test_nothing_changes(measure, training):
    model, x = classifier().train(training), torch.randn(33, 5)
    model(x.clone()).sum().backward()
    state, inputs = copy.deepcopy(model.state_dict()), x.clone()
    gradients = [each.grad.clone() for each in model.parameters()]
    random_state = torch.get_rng_state()

    measure(model, x)

    torch.testing.assert_close(model.state_dict(), state, rtol=0, atol=0)
    torch.testing.assert_close([each.grad for each in model.parameters()], gradients)
    assert torch.equal(x, inputs)
    assert torch.equal(torch.get_rng_state(), random_state)
    assert all(module.training == training for module in model.modules())
    assert not any(module._forward_hooks or module._forward_pre_hooks for module in model.modules())


@METRICS
@pytest.mark.parametrize("context", [torch.no_grad, torch.inference_mode])
def test_works_where_autograd_is_off(measure, context):
    model, x = classifier().eval(), torch.randn(33, 5)
    with context():
        found = measure(model, x.clone())
    assert found == measure(model, x)


class Wrapped(nn.Module):
    def __init__(self, model, wrap):
        super().__init__()
        self.model, self.wrap = model, wrap

    def forward(self, x):
        return self.wrap(self.model(x))


@METRICS
@pytest.mark.parametrize("wrap", [lambda y: (y, None), lambda y: {"logits": y, "other": 2 * y}])
def test_tuples_dicts_and_arrays(measure, wrap):
    model, x = classifier().eval(), torch.randn(33, 5)
    assert measure(Wrapped(model, wrap), x.double().numpy()) == measure(model, x)
