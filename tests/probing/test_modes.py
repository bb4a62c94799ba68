"""A measurement is of a function: no mode, noise or memory of earlier passes decides it."""

import numpy as np
import pytest
import torch
from timm.layers import DropPath
from torch import nn
from torch.nn import functional as F
from torchvision.ops import StochasticDepth

from replication import dilute, nlc_by_layer
from tests.probing.modules import Custom, bent, function, nlc, numbers, refusal, scores

NOISE = {
    "dropout": lambda: nn.AlphaDropout(0.4),
    "functional": lambda: Custom(lambda m, x: F.dropout(x, 0.4, m.training)),
    "stochastic depth": lambda: StochasticDepth(0.4, "row"),
    "drop path": lambda: DropPath(0.4),
    "numpy": lambda: Custom(lambda m, x: x * np.random.default_rng().random() if m.training else x),
}


@pytest.mark.parametrize("noise", NOISE)
def test_the_noise_of_training_is_off_in_either_mode(seed, noise):
    first, last, x = bent(4, 6), bent(6, 3), torch.randn(50, 4)
    model, expected = nn.Sequential(first, NOISE[noise](), last), numbers(first + last, x)
    assert numbers(model.train(), x) == numbers(model.eval(), x) == expected


@pytest.mark.parametrize("measure", [nlc, scores])
@pytest.mark.parametrize("noise", [F.dropout, lambda x: x + np.random.default_rng().random()])
def test_noise_that_no_mode_turns_off_is_refused_and_named(measure, noise):
    with refusal("module '1' differs for the same input"):
        measure(nn.Sequential(bent(4, 6), function(noise), bent(6, 3)), torch.randn(50, 4))


class OwnNorm(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.register_buffer("centre", torch.zeros(width))
        self.register_buffer("square", torch.ones(width))

    def forward(self, x):
        centre, square = self.centre, self.square
        if self.training:
            square, centre = torch.var_mean(x, 0, correction=0)
            self.centre, self.square = centre.detach(), square.detach()
        return (x - centre) / (square + 1e-5).sqrt()


@pytest.mark.parametrize(
    "norm", [nn.BatchNorm1d, nn.SyncBatchNorm, OwnNorm, lambda _: nn.LazyBatchNorm1d()]
)
def test_untrained_batchnorm_uses_the_batch_in_either_mode(seed, norm):
    first, last, x = nn.Linear(4, 6), bent(6, 3), 3 + 5 * torch.randn(64, 4)
    always = nn.BatchNorm1d(6, track_running_stats=False)
    expected = pytest.approx(numbers(nn.Sequential(first, always, last), x), rel=1e-4)
    model = nn.Sequential(first, norm(6), nn.Dropout(), last)
    assert numbers(model.train(), x) == expected
    assert numbers(model.eval(), x) == expected
    assert not model[1].training


def in_a_list(m, x):
    m.past.append(x.detach().mean())
    return x + 9 * sum(m.past[:-1])


def in_a_buffer(m, x):
    return x * m.calls.add_(1)


def in_a_weight(m, x):
    m.gain.data.mul_(3)
    return x * m.gain / 3


def after_a_while(m, x):
    m.seen += 1
    return x if m.seen < 9 else 5 * x


@pytest.mark.parametrize("remember", [in_a_list, in_a_buffer, in_a_weight, after_a_while])
def test_each_pass_starts_from_the_state_that_the_model_has(seed, remember):
    state = {"past": [], "calls": nn.Buffer(torch.zeros(())), "gain": nn.Parameter(torch.ones(()))}
    memory, body, x = Custom(remember, seen=0, **state), bent(4, 3), torch.randn(60, 4)
    model = nn.Sequential(memory, body)
    assert nlc(model, x, batch_size=6) == pytest.approx(nlc(body, x))
    assert scores(model, x, batch_size=6) == pytest.approx(scores(body, x), abs=1e-5)
    factors = [nlc_by_layer(each, x, batch_size=6).factor[0] for each in (model, body)]
    assert factors[0] == pytest.approx(factors[1])
    assert (memory.past, memory.calls, memory.gain, memory.seen) == ([], 0, 1, 0)


@pytest.mark.parametrize("activation", [nn.Tanh, lambda: function(lambda x: x.tanh().flip(1))])
def test_dilution_reaches_experts_that_few_inputs_reach(seed, activation):
    def route(m, x):
        chosen, output = torch.bucketize(x[:, 0].contiguous(), m.edges).long(), torch.zeros_like(x)
        for number in chosen.unique().tolist():
            output[chosen == number] = m.experts[number](x[chosen == number])
        return output

    experts = nn.ModuleList(bent(4, 4) for _ in range(4))
    for each in experts:
        each[1] = activation()
    x = torch.randn(150, 4).clamp(-3, 3)
    x[77, 0] = 5  # the only input for the third expert, which is unlike the rest
    experts[2][1] = nn.Sigmoid()  # and the fourth gets no input
    model = Custom(route, experts=experts, edges=torch.tensor([0.0, 4.0, 9.0]))
    mild = dilute(model, x, target=0.9 * nlc(model, x))
    changed = [not torch.allclose(a(x), b(x)) for a, b in zip(experts, mild.experts, strict=True)]
    assert changed == [True] * 4
