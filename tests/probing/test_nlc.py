import math
from functools import partial
from queue import SimpleQueue

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional as F

import replication
from replication.errors import BadInput
from replication.metrics.layerwise import layerwise_metrics
from replication.networks.activations import Activation
from replication.networks.architecture import Architecture
from replication.networks.mlp import MLP
from replication.numerics import generator
from replication.probing.activation_nlc import nlc_by_layer
from tests.probing.modules import emptied

# The references here are of the paper's form, unless a test asks for the other.
nonlinearity_coefficient = partial(replication.nonlinearity_coefficient, covariance_weighted=False)


def network(normalisation="none", name="tanh", skip=0.0):
    architecture = Architecture(3, Activation(name, shift=0.2), normalisation, 1.1, 0.05, skip)
    return MLP(architecture, [6, 16, 16, 4], generator("nlc"))


def noise(*shape):
    return torch.randn(shape, dtype=torch.float64)


def size(values):
    return float(values.detach().square().mean().sqrt())


def spread(values):
    return float(values.var(0, correction=0).mean().sqrt())


@pytest.mark.parametrize(("normalisation", "skip"), [("none", 0), ("batch", 1), ("layer", 0.5)])
def test_matches_the_exact_jacobian(normalisation, skip):
    model, x, y = network(normalisation, skip=skip), noise(40, 6) + 0.5, torch.randint(4, (40,))
    jacobian = torch.autograd.functional.jacobian(model, x).reshape(40 * 4, 40 * 6)
    output = model(x).detach().requires_grad_()
    F.cross_entropy(output / size(output), y).backward()
    g, output = output.grad.flatten(), output.detach()

    gain = float((g @ jacobian).norm() / g.norm())
    result = nonlinearity_coefficient(model, x, y)
    assert result.nlc == pytest.approx(gain * spread(x) / spread(output), rel=1e-9)
    assert result.gsc == pytest.approx(gain * size(x) / size(output), rel=1e-9)
    assert result.dbc == pytest.approx(size(output) / spread(output), rel=1e-9)

    # The same batch 500 times over, each time with another probe, estimates the Frobenius norm.
    frobenius = float(jacobian.norm()) / math.sqrt(40 * 4) * spread(x) / spread(output)
    probed = nonlinearity_coefficient(model, x.repeat(500, 1), batch_size=40)
    assert probed.nlc == pytest.approx(frobenius, rel=0.02)


def test_one_relu_has_its_closed_form():
    result = nonlinearity_coefficient(nn.ReLU(inplace=True), noise(2000, 50))
    assert result.nlc == pytest.approx(math.sqrt(math.pi / (math.pi - 1)), rel=0.01)


@pytest.mark.parametrize("seed", range(5))
def test_unmoved_by_scaling_and_shifting_either_end(seed):
    torch.manual_seed(seed)
    model, x = network(), noise(100, 6)
    a, b, c, d = (10 ** (6 * torch.rand(4, dtype=torch.float64) - 3)).tolist()
    disguised = nn.Sequential(Affine(1 / a, -b / a), model, Affine(-c, d))
    expected = nonlinearity_coefficient(model, x).nlc
    assert nonlinearity_coefficient(disguised, a * x + b).nlc == pytest.approx(expected, rel=1e-6)


class Affine(nn.Module):
    def __init__(self, scale, shift):
        super().__init__()
        self.scale, self.shift = scale, shift

    def forward(self, x):
        return self.scale * x + self.shift


def test_a_float32_model_with_a_huge_bias_is_still_resolved():
    result = nonlinearity_coefficient(Affine(1, 1e9), torch.randn(500, 10))
    assert result.nlc == pytest.approx(1, rel=1e-6)
    assert result.resolved


@pytest.mark.parametrize("model", [Affine(1, 1e15), Affine(0, 1), Affine(math.nan, 0)])
def test_what_float64_cannot_resolve_is_flagged(model):
    with pytest.warns(RuntimeWarning, match="unresolved"):
        result = nonlinearity_coefficient(model, noise(50, 3))
    assert not result.resolved
    assert math.isnan(result.nlc)


def test_layerwise_starts_at_the_nlc_and_ends_at_one():
    model, x, y = network("batch"), noise(60, 6), torch.randint(4, (60,))
    table = layerwise_metrics(model, x, y, batch_size=30)
    assert table.nlc.iloc[0] == pytest.approx(nonlinearity_coefficient(model, x, y, 30).nlc)
    assert table.nlc.iloc[-1] == pytest.approx(1)

    x.requires_grad_()
    output = torch.cat([model(half) for half in x.split(30)])
    F.cross_entropy(output / size(output), y, reduction="sum").backward()
    assert table.gvcs.iloc[0] == pytest.approx(size(x.grad))


def test_correlation_is_that_of_two_independent_inputs():
    x = noise(4000, 6) + 2
    cosine = float((x[:2000] * x[2000:]).mean() / x.square().mean())
    assert layerwise_metrics(network(), x).correlation[0] == pytest.approx(cosine, abs=0.01)


@pytest.mark.parametrize(
    ("inputs", "labels", "message"),
    [
        (torch.ones(1, 6), None, "at least 2 samples"),
        (torch.ones(9, 6), None, "all the same"),
        (torch.tensor([[0.0] * 6, [math.nan] * 6]), None, "row 1"),
        (torch.eye(6), torch.zeros(5), "6 labels"),
        (torch.eye(6), torch.full((6,), 4), "class numbers"),
        (torch.eye(6), torch.full((6,), 0.5), "class numbers"),
    ],
)
def test_bad_input_is_named(inputs, labels, message):
    with pytest.raises(BadInput, match=message):
        nonlinearity_coefficient(network(), inputs, labels)


def correlated(count):
    return noise(count, 6) @ noise(6, 6) + 3


def test_the_covariance_weighted_nlc_is_one_for_an_affine_map_on_correlated_inputs():
    model, x = nn.Sequential(nn.Linear(6, 9), nn.Linear(9, 2)), correlated(30)
    assert replication.nonlinearity_coefficient(model, x).nlc == pytest.approx(1)
    assert nonlinearity_coefficient(model, x).nlc != pytest.approx(1, abs=0.02)


@pytest.mark.parametrize("attention", [False, True])
def test_the_covariance_weighted_nlc_matches_the_exact_jacobian(attention):
    model, x = network("layer"), correlated(400)
    if attention:
        encoder = nn.TransformerEncoderLayer(8, 2, 8, batch_first=True)
        model = nn.Sequential(nn.Unflatten(1, (3, 2)), nn.Linear(2, 8), encoder, nn.Flatten())
        model = model.double().eval()
    jacobians = torch.autograd.functional.jacobian(lambda x: model(x).sum(0), x).transpose(0, 1)
    along = ((jacobians @ x.T.cov(correction=0)) * jacobians).sum((1, 2)).mean()
    expected = float((along / model(x).detach().var(0, correction=0).sum()).sqrt())
    found = nonlinearity_coefficient(model, x.repeat(30, 1), covariance_weighted=True)
    assert found.nlc == pytest.approx(expected, rel=0.03)


@pytest.mark.parametrize("seed", range(3))
def test_the_covariance_weighted_nlc_ignores_any_change_of_input_coordinates(seed):
    torch.manual_seed(seed)
    model, x, mix = network(), noise(50, 6), nn.Linear(6, 6).double().requires_grad_(False)
    unmixed = torch.linalg.solve(mix.weight, (x - mix.bias).T).T
    found = nonlinearity_coefficient(nn.Sequential(mix, model), unmixed, covariance_weighted=True)
    assert found.nlc == pytest.approx(
        nonlinearity_coefficient(model, x, covariance_weighted=True).nlc
    )


@pytest.mark.parametrize("weighted", [False, True])
def test_standard_errors_match_the_spread_over_fresh_inputs(weighted):
    model = network(name="ReLU")
    results = [
        nonlinearity_coefficient(
            model, noise(200, 6), torch.randint(4, (200,)), covariance_weighted=weighted
        )
        for _ in range(80)
    ]
    for name in ("nlc", "gsc", "dbc"):
        stated = np.mean([getattr(each, f"{name}_error") for each in results])
        assert stated == pytest.approx(np.std([getattr(each, name) for each in results]), rel=0.3)


def sizes_seen_by(model):
    sizes = SimpleQueue()  # a list would be copied with the model
    model.register_forward_hook(lambda _, inputs, __: sizes.put(len(inputs[0])))
    return sizes


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("labels", [None, torch.arange(100) % 4])
def test_a_tight_memory_bound_splits_batches_and_changes_nothing(labels):
    model, x = network("layer"), noise(100, 6)
    expected, sizes = nonlinearity_coefficient(model, x, labels), sizes_seen_by(model)
    found = nonlinearity_coefficient(model, x, labels, memory=1e4)
    assert max(emptied(sizes)) < 20
    assert (found.nlc, found.batch_statistics) == (pytest.approx(expected.nlc, rel=1e-12), 0)


@pytest.mark.parametrize("weighted", [False, True])
def test_a_batch_that_has_statistics_is_never_split(weighted):
    model, x = network("batch"), noise(2000, 6)
    measure = partial(nonlinearity_coefficient, model, x, batch_size=100)
    expected, found = (measure(covariance_weighted=weighted, memory=each) for each in (1e9, 2e4))
    assert found.batch_statistics == expected.batch_statistics == 100
    assert found.nlc == pytest.approx(expected.nlc, rel=1e-5 if weighted else 0.05)


def test_what_needs_a_backward_pass_that_does_not_fit_says_so():
    model, x = network("batch"), noise(100, 6)
    with pytest.raises(BadInput, match="raise `memory`"):
        nonlinearity_coefficient(model, x, torch.randint(4, (100,)), memory=2e4)
    with pytest.warns(RuntimeWarning, match="nlc column is empty"):
        table = nlc_by_layer(model, x, memory=2e4)
    assert table.nlc.isna().all()
    assert table.factor.tolist() == pytest.approx(nlc_by_layer(model, x).factor.tolist())


def test_the_nlc_by_layer_matches_whole_tensors():
    model, x, y = network("layer", "ReLU"), noise(90, 6), torch.randint(4, (90,))
    expected = layerwise_metrics(model, x, y).query("operation == 'activation'")
    found = nlc_by_layer(model, x, y, batch_size=20)
    assert found.nlc.tolist() == pytest.approx(expected.nlc.tolist())
    assert found.dbc.tolist() == pytest.approx(((1 - expected.correlation) ** -0.5).tolist())


def test_the_nlc_by_layer_survives_in_place_calls_and_flags_a_dead_layer():
    first, last, x = nn.Linear(4, 5), nn.Linear(5, 2), noise(30, 3, 4)
    tables = [nlc_by_layer(nn.Sequential(first, nn.SiLU(each), last), x) for each in (False, True)]
    assert tables[0].nlc[0] == tables[1].nlc[0] > 0
    assert nlc_by_layer(nn.ReLU(), -x.abs()).flag.tolist() == ["constant"]
    swamped = nlc_by_layer(nn.Sequential(nn.Tanh(), Affine(1, 1e15)), x)
    assert (swamped.flag[0], swamped.nlc.isna()[0], swamped.factor[0] > 1) == ("unresolved", 1, 1)


def test_a_probe_of_signs_gives_the_frobenius_norm_at_any_batch_size(monkeypatch):
    monkeypatch.setattr("replication.metrics.nlc.LONGEST_GAUSSIAN", 12)
    model, x = nn.Linear(30, 13, bias=False).double(), noise(2000, 30)
    nn.init.uniform_(model.weight)  # alike in sign, so that a probe with a mean would show
    expected = model.weight.norm() * x.norm() / math.sqrt(30) / model(x).norm()
    found, in_parts = (nonlinearity_coefficient(model, x, batch_size=n) for n in (2000, 7))
    assert found.gsc == pytest.approx(expected.item(), abs=3 * found.gsc_error)
    assert found.gsc_error < 0.03
    assert in_parts.gsc == pytest.approx(found.gsc, rel=1e-12)
