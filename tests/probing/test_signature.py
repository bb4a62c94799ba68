import pytest
import torch
import torchvision
from torch import nn
from torch.nn import functional as F

from benchmarks.baselines import dense_affinity
from replication import nonlinearity_signature
from replication.errors import BadInput


def by_hand(signal, positions, function):
    pooled = signal.detach().double().mean(positions)
    return pytest.approx(dense_affinity(pooled.numpy(), function(pooled).numpy()), abs=1e-6)


@pytest.mark.parametrize(
    ("layer", "shape", "positions"),
    [
        (lambda: nn.Conv2d(3, 6, 3), (50, 3, 5, 5), (2, 3)),
        (lambda: nn.Conv1d(3, 6, 1), (50, 3, 6), 2),  # as many positions as channels
        (lambda: nn.Linear(3, 6), (50, 6, 3), 1),
        (lambda: nn.Linear(3, 6), (50, 6, 6, 3), (1, 2)),
    ],
)
@pytest.mark.parametrize("activation", [nn.ReLU, nn.SiLU, nn.Hardswish])
def test_pools_positions_and_then_activates_even_in_place(layer, shape, positions, activation):
    first, x = layer(), 3 * torch.randn(shape)
    table = nonlinearity_signature(nn.Sequential(first, activation(inplace=True)), x, batch_size=16)
    assert table.affinity.tolist() == [by_hand(first(x), positions, activation())]


@pytest.mark.parametrize(
    ("layer", "shape", "axis", "averaged"),
    [
        (lambda: nn.Conv2d(3, 6, 1), (50, 3, 4, 5), "positions", (2, 3)),
        (lambda: nn.Conv2d(3, 6, 1), (50, 3, 4, 5), "channels", 1),
        (lambda: nn.Conv2d(3, 6, 1), (50, 3, 4, 5), "trailing", (2, 3)),
        (lambda: nn.Linear(3, 6), (50, 7, 3), "positions", 1),
        (lambda: nn.Linear(3, 6), (50, 7, 3), "channels", 2),
        (lambda: nn.Linear(3, 6), (50, 7, 3), "trailing", 2),
        (lambda: nn.Linear(3, 6), (50, 4, 5, 3), "trailing", (2, 3)),
    ],
)
@pytest.mark.parametrize("order", ["pool first", "activate first"])
def test_each_order_and_axis(layer, shape, axis, averaged, order):
    first, x = layer(), 3 * torch.randn(shape)
    model = nn.Sequential(first, nn.SiLU(inplace=True))
    table = nonlinearity_signature(model, x, 16, order=order, axis=axis)

    signal = first(x).detach().double()
    before = signal.mean(averaged).flatten(1)
    after = F.silu(before) if order == "pool first" else F.silu(signal).mean(averaged).flatten(1)
    assert table.affinity[0] == pytest.approx(
        dense_affinity(before.numpy(), after.numpy()), abs=1e-5
    )
    assert table.channels[0] == before.shape[1]


def test_a_convention_that_cannot_be_followed_gives_no_score():
    prelu, x = nn.PReLU(4), torch.randn(20, 4, 2, 2)  # as many positions as slopes
    prelu.weight.data = torch.rand(4)
    assert nonlinearity_signature(prelu, x, axis="channels").flag[0] == "weights averaged away"
    with pytest.raises(BadInput, match="positions, channels, trailing"):
        nonlinearity_signature(prelu, x, axis="height")
    assert nonlinearity_signature(nn.PReLU(), x, axis="channels").flag[0] == ""


def test_criteria_come_on_request_and_are_empty_where_there_is_no_score():
    model, x = nn.Sequential(nn.Tanh(), nn.Threshold(9, 0)), torch.randn(30, 5)
    plain, full = nonlinearity_signature(model, x), nonlinearity_signature(model, x, criteria=True)
    extra = full.drop(columns=plain.columns)
    assert list(extra) == ["cka", "norm", "sparsity", "entropy", "r2", "floor"]
    assert extra.norm[0] == pytest.approx(float((x.tanh() - x).norm()))
    assert extra.isna().all(axis=1).tolist() == [False, True]
    assert full[plain.columns].equals(plain)


class Mixed(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear, self.shared, self.prelu = nn.Linear(4, 4), nn.LeakyReLU(0.3), nn.PReLU(4)

    def forward(self, x):
        x = self.shared(self.linear(self.shared(x)))
        x = self.prelu(F.gelu(x, approximate="tanh") - 0.2)
        return torch.sigmoid(input=x) * x.tanh_()


def test_sees_functional_reused_and_gating_calls_with_their_arguments():
    x = torch.randn(40, 4)
    table = nonlinearity_signature(Mixed(), x)
    assert table.layer.tolist() == [1, 2, 3, 4, 5]
    assert (
        " ".join(table.activation) == "leaky_relu leaky_relu gelu prelu custom(sigmoid, tanh, mul)"
    )
    assert table.affinity[0] == by_hand(x[..., None], 2, nn.LeakyReLU(0.3))


@pytest.mark.parametrize(
    ("name", "calls"), [("resnet18", 17), ("resnet50", 49), ("googlenet", 57), ("swin_t", 12)]
)
def test_counts_the_calls_of_real_architectures(name, calls):
    options = {"init_weights": False, "aux_logits": False} if name == "googlenet" else {}
    model = torchvision.models.get_model(name, **options).eval()
    table = nonlinearity_signature(model, torch.randn(4, 3, 64, 64))
    assert len(table) == calls
    if name == "resnet50":
        assert table.position.tolist() == [0] + [1, 2, 3] * 16
        assert table.block[4] == "layer1.1"


def test_the_fast_path_of_a_transformer_layer_hides_nothing():
    layer = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True).eval()
    table = nonlinearity_signature(layer, torch.randn(20, 5, 8))
    assert (table.activation.tolist(), table.channels.tolist()) == (["relu"], [16])


def test_what_cannot_be_scored_is_flagged():
    x = torch.rand(10, 3) + 1
    assert nonlinearity_signature(nn.Tanh(), x).flag.tolist() == ["few samples"]
    assert nonlinearity_signature(nn.ReLU(), -x).flag.tolist() == ["constant"]
    overflowing = nn.Sequential(nn.Threshold(5, torch.inf), nn.ReLU())
    assert nonlinearity_signature(overflowing, x).flag.tolist() == ["not finite"] * 2
    flattening = nn.Sequential(nn.Flatten(0), nn.Tanh())
    assert nonlinearity_signature(flattening, x).flag.tolist() == ["first axis is not the batch"]


def test_a_model_without_activations_is_an_error():
    with pytest.raises(BadInput, match="no known activation"):
        nonlinearity_signature(nn.Linear(3, 3), torch.randn(5, 3))


class TimeFirst(nn.Module):
    def forward(self, x):
        return x.transpose(0, 1).relu()


def test_a_time_axis_as_long_as_the_batch_is_not_taken_for_it():
    table = nonlinearity_signature(TimeFirst(), torch.randn(64, 32, 3), batch_size=32)
    assert table.flag.tolist() == ["first axis is not the batch"]


@pytest.mark.parametrize("seed", range(3))
def test_unmoved_by_batch_size_sample_order_and_memory_format(seed):
    torch.manual_seed(seed)
    model = nn.Sequential(nn.Conv2d(3, 8, 3), nn.GELU(), nn.Conv2d(8, 8, 1), nn.ReLU())
    x = torch.randn(41, 3, 6, 6)
    expected = pytest.approx(nonlinearity_signature(model, x, 41).affinity.tolist(), abs=1e-5)
    assert nonlinearity_signature(model, x[torch.randperm(41)], 7).affinity.tolist() == expected
    last = torch.channels_last
    table = nonlinearity_signature(model.to(memory_format=last), x.to(memory_format=last))
    assert table.affinity.tolist() == expected
