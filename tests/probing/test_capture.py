"""What counts as one activation, and where its channels are."""

import math
import warnings

import pytest
import torch
from torch import nn
from torch.nn import functional as F

from replication import affinity_score, nonlinearity_signature
from tests.probing.modules import Custom, function


def score(signal, f, positions=()):
    pooled = signal.detach().double().mean(positions) if positions else signal.detach().double()
    return pytest.approx(affinity_score(pooled, f(pooled)), abs=1e-5)


def tanh_gelu(s):
    return 0.5 * s * (1 + torch.tanh(math.sqrt(2 / math.pi) * (s + 0.044715 * s**3)))


class SavingSwish(torch.autograd.Function):
    @staticmethod
    def forward(ctx, s):
        return s.mul(s.sigmoid())


WRITTEN_OUT = [
    ("gelu", tanh_gelu),
    ("gelu", lambda s: s * (1 + torch.erf(s / 2**0.5)) / 2),
    ("quick_gelu", lambda s: s * torch.sigmoid(1.702 * s)),
    ("silu", lambda s: s.mul_(s.sigmoid())),
    ("silu", lambda s: s / (1 + (-s).exp())),
    ("silu", SavingSwish.apply),
    ("mish", lambda s: s * s.float().exp().log1p().tanh().type_as(s)),
    ("squared_relu", lambda s: F.relu(s, inplace=True).square()),
    ("relu", lambda s: s.clamp(min=0)),
    ("relu", lambda s: torch.max(s, torch.zeros_like(s))),
    ("relu", lambda s: s * (s > 0)),
    ("leaky_relu", lambda s: torch.where(s > 0, s, s / 100)),
    ("hardswish", lambda s: s * F.relu6(s + 3) / 6),
    ("custom(sin)", lambda s: torch.sin(3 * s)),
    ("custom(tanh, abs)", lambda s: s.tanh().abs()),
]


@pytest.mark.parametrize(("name", "f"), WRITTEN_OUT)
@pytest.mark.parametrize("inline", [False, True])
def test_a_function_that_is_written_out_is_one_row(name, f, inline):
    first, last, x = nn.Conv1d(3, 6, 1), nn.Conv1d(6, 2, 1), 3 * torch.randn(40, 3, 2)
    model = nn.Sequential(first, function(f), last)
    if inline:
        model = Custom(lambda m, x: m.last(f(m.first(x))), first=first, last=last)
    table = nonlinearity_signature(model, x, 16)
    assert table.activation.tolist() == [name]
    assert table.affinity[0] == score(first(x), lambda s: f(s.clone()), 2)

    signal = first(x).detach()
    table = nonlinearity_signature(model, x, 16, order="activate first")
    expected = affinity_score(signal.mean(2), f(signal.clone()).mean(2))
    assert table.affinity[0] == pytest.approx(expected, abs=1e-4)


def test_a_module_that_does_nothing_else_is_scored_with_its_own_weights():
    def snake(alpha, s):
        return -(s + (alpha * s).sin() ** 2 / alpha)

    alpha, first, x = torch.rand(5, 1) + 1, nn.Conv1d(3, 5, 1), torch.randn(40, 3, 5)
    model = nn.Sequential(first, Custom(lambda m, s: snake(m.alpha, s), alpha=nn.Parameter(alpha)))
    assert nonlinearity_signature(model, x).affinity[0] == score(
        first(x), lambda s: snake(alpha.T, s), 2
    )
    assert nonlinearity_signature(model, x, axis="channels").flag[0] == "weights averaged away"


def test_norms_and_softmaxes_that_are_written_out_are_not_activations():
    def steps(m, x):
        x = m.linear(x).relu()
        x = x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-6)
        x = (x - x.mean(1, keepdim=True)) / (x.var(1, keepdim=True) + 1).sqrt()
        weights = (x - x.amax(-1, keepdim=True)).exp()
        return (m.scale.sigmoid() * (weights / weights.sum(-1, keepdim=True)) - 0.1).tanh()

    model = Custom(steps, linear=nn.Linear(3, 6), scale=nn.Parameter(torch.randn(6)))
    assert nonlinearity_signature(model, torch.randn(30, 4, 3)).activation.tolist() == [
        "relu",
        "tanh",
    ]


@pytest.mark.parametrize(
    ("unit", "name"),
    [
        (lambda x: F.silu(x[..., 4:]) * x[..., :4], "silu"),
        (lambda x: x[..., :4] * x[..., 4:].sigmoid().unsqueeze(1).squeeze(1), "sigmoid"),
        (F.glu, "sigmoid"),
    ],
)
def test_of_a_gated_unit_the_gate_is_scored_and_marked(unit, name):
    first, x = nn.Linear(3, 8), torch.randn(40, 5, 3)
    table = nonlinearity_signature(nn.Sequential(first, function(unit), nn.ReLU()), x)
    assert (table.activation.tolist(), table.gate.tolist()) == ([name, "relu"], [True, False])
    assert table.affinity[0] == score(first(x)[..., 4:], getattr(F, name), 1)


# From (n, 6, 6, 6) with channels second, so that no size gives the axis away.
MOVES = [
    (lambda x: x.permute(0, 2, 3, 1).contiguous(), 3),
    (lambda x: x.movedim(1, 2), 2),
    (lambda x: x.flatten(2).mT, 2),
    (lambda x: x.transpose(1, 3).reshape(len(x), 36, 6), 2),
    (lambda x: x.transpose(1, 2)[:, 0], 1),
    (lambda x: x.transpose(1, 2).mean(1), 1),
    (lambda x: torch.stack([x, x * x.mean()], 1), 2),
    (lambda x: torch.einsum("nchw->nhcw", x), 2),
    (lambda x: torch.einsum("nchw,dc->nhdw", x, torch.eye(6) + 1), 2),
    (lambda x: x.permute(0, 2, 3, 1) @ (torch.eye(6) + 1), 3),
    (lambda x: F.avg_pool2d(torch.cat([x, x.roll(1, 2)], 1), 2), 1),
]


@pytest.mark.parametrize(("move", "channels"), MOVES)
def test_the_channel_axis_follows_the_tensor_past_a_side_branch(move, channels):
    def steps(m, x):
        signal = move(m.conv(x))
        m.side(x)
        return F.elu(signal)

    model, x = (
        Custom(steps, conv=nn.Conv2d(2, 6, 1), side=nn.Linear(6, 3)),
        torch.randn(30, 2, 6, 6),
    )
    signal, row = move(model.conv(x)), nonlinearity_signature(model, x).iloc[-1]
    assert (row.flag, row.channels) == ("", signal.shape[channels])
    assert row.affinity == score(signal, F.elu, [a for a in range(1, signal.ndim) if a != channels])


def test_a_guessed_axis_is_flagged_and_the_user_can_say():
    model = nn.Sequential(
        nn.Linear(3, 20), nn.Unflatten(1, (4, 5)), nn.ReLU(), nn.Linear(5, 7), nn.Tanh()
    )
    x = torch.randn(30, 3)

    def rows(**options):
        table = nonlinearity_signature(model, x, **options)
        return list(zip(table.channels, table.flag, strict=True))

    assert rows() == [(5, "channels guessed"), (7, "")]
    assert rows(channel_axis=1) == [(4, ""), (7, "")]
    assert rows(channel_axis={"4": 1}) == [(5, "channels guessed"), (4, "")]
    with pytest.raises(ValueError, match="not a module"):
        rows(channel_axis={"relu": 1})


def test_tokens_that_are_folded_into_the_batch_are_unfolded():
    first, x = nn.Linear(3, 6), torch.randn(30, 5, 3)
    table = nonlinearity_signature(nn.Sequential(nn.Flatten(0, 1), first, nn.ReLU()), x)
    assert table.affinity[0] == score(first(x), F.relu, 1)


@pytest.mark.filterwarnings("ignore:.*torch.jit")
@pytest.mark.parametrize("kind", ["traced part", "scripted whole", "scripted function", "numpy"])
def test_parts_that_python_does_not_see_are_listed(kind):
    x = torch.randn(40, 3, 4)
    plain = nn.Sequential(nn.Conv1d(3, 5, 1), nn.SiLU(True), nn.Conv1d(5, 6, 1), nn.Tanh())
    model = {
        "traced part": lambda: nn.Sequential(torch.jit.trace(plain[:2], x), plain[2:]),
        "scripted whole": lambda: torch.jit.script(plain),
        "scripted function": lambda: nn.Sequential(
            plain[0], function(torch.jit.trace(lambda s: s * s.sigmoid(), x)), plain[2:]
        ),
        "numpy": lambda: nn.Sequential(function(lambda s: torch.from_numpy(s.numpy())), plain),
    }[kind]()
    found, expected = (nonlinearity_signature(each, x, 8) for each in (model, plain))
    assert found.activation.tolist() == ["silu", "tanh"]
    assert found.affinity.tolist() == pytest.approx(expected.affinity.tolist(), abs=1e-5)


def test_a_recurrent_layer_is_named_as_unseen():
    model = Custom(lambda m, x: m.memory(x)[0].relu(), memory=nn.GRU(3, 4, batch_first=True))
    with pytest.warns(RuntimeWarning, match="'memory' are unseen"):
        assert len(nonlinearity_signature(model, torch.randn(20, 5, 3))) == 1
    with warnings.catch_warnings(action="error"):
        nonlinearity_signature(nn.ReLU(), torch.randn(20, 5))
