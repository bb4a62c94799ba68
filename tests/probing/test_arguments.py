"""Each input that moves the output counts, in the dtype that it needs. No other input does."""

import pytest
import torch
from torch import nn
from torch.nn import functional as F
from torch.utils.data import DataLoader, TensorDataset

from tests.probing.modules import Custom, Several, bent, function, nlc, numbers, refusal, scores

pytestmark = pytest.mark.filterwarnings("error")
COUNT = 60

# From categories below 6 to three real numbers.
ENTRIES = {
    "embedding": lambda m, k: m.table(k),
    "indexing": lambda m, k: m.table.weight[k],
    "a cast to long first": lambda m, k: m.table(k.long()),
    "one-hot": lambda m, k: F.one_hot(k % 3, 3).float(),
}


@pytest.mark.parametrize("entry", ENTRIES)
def test_each_category_counts_from_where_it_becomes_real(seed, entry):
    def joined(m, first, x, second):
        return torch.cat([x, ENTRIES[entry](m, first), m.other(second)], 1)

    body, tables = bent(8, 4), {"table": nn.Embedding(6, 3), "other": nn.Embedding(9, 3)}
    model = Several(lambda m, *given: m.body(joined(m, *given)), body=body, **tables)
    given = torch.randint(6, (COUNT,)), torch.randn(COUNT, 2), torch.randint(1, 9, (COUNT,))
    assert numbers(model, given) == pytest.approx(numbers(body, joined(model, *given)), rel=1e-5)


@pytest.mark.parametrize("top", [2, 500])
def test_a_whole_number_in_arithmetic_counts_as_the_real_one(seed, top):
    def steps(m, x, step):
        return m.body(torch.cat([x, (step[:, None] * torch.logspace(-2, 0, 4)).sin()], 1))

    model, x, step = (
        Several(steps, body=bent(7, 3)),
        torch.randn(COUNT, 3),
        torch.randint(top, (COUNT,)),
    )
    whole = step.bool() if top == 2 else step
    assert numbers(model, (x, whole)) == pytest.approx(numbers(model, (x, step.float())), rel=1e-5)


def test_whole_numbers_that_never_become_real_are_refused():
    model = Several(lambda m, x, column: m.body(x).gather(1, column), body=bent(3, 5))
    with refusal("input 2 holds whole numbers that move the output"):
        nlc(model, (torch.randn(COUNT, 3), torch.randint(5, (COUNT, 1))))


class Optional(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = bent(5, 3)

    def forward(self, x, y=None, scale=1.0):
        y = x.new_zeros(len(x), 2) if y is None else y
        return self.body(scale * torch.cat([x, y], 1))


@pytest.mark.parametrize("name", ["mask", "position_ids", "target", "decoder_mask"])
def test_a_name_changes_nothing(seed, name):
    inner, x = Optional(), torch.randn(COUNT, 5)
    model = Several(lambda m, **given: m.inner(given["x"], given[name]), inner=inner)
    assert numbers(model, {"x": x[:, :3], name: x[:, 3:]}) == pytest.approx(numbers(inner.body, x))


def test_every_way_to_pass_two_inputs_gives_the_same_numbers(seed):
    model, x, labels = Optional(), torch.randn(COUNT, 5), torch.randint(1, 3, (COUNT,))
    a, b, expected = x[:, :3], x[:, 3:], pytest.approx(numbers(model.body, x))
    assert numbers(model, {"x": a, "y": b, "labels": labels}) == expected
    assert (
        numbers(model, DataLoader(TensorDataset(a, b, torch.ones(COUNT, 1), labels), 7)) == expected
    )
    nested = Several(lambda m, x, extra: m.inner(x, extra["more"][0]), inner=model)
    assert numbers(nested, (a, {"more": [b.numpy()], "note": "text"})) == expected
    whole = Custom(lambda m, batch: m.inner(batch["left"], batch["right"]), inner=model)
    assert numbers(whole, {"left": a, "right": b}) == expected


@pytest.mark.parametrize(
    "scale", [3, 3.0, torch.tensor(3.0), torch.full((5,), 3.0), torch.full((COUNT, 1), 3.0)]
)
def test_what_is_the_same_for_all_samples_is_passed_on_and_is_no_input(scale):
    model, x = Optional(), torch.randn(COUNT, 3)
    expected = numbers(Custom(lambda m, x: m.inner(3 * x), inner=model), x)
    assert numbers(model, (x, None, scale)) == pytest.approx(expected)


def test_labels_that_only_give_a_loss_are_no_input(seed):
    def steps(m, x, labels):
        return F.mse_loss(m.body(x), labels), m.body(x)

    model, x = Several(steps, body=bent(3, 2)), torch.randn(COUNT, 3)
    assert nlc(model, {"x": x, "labels": 50 * torch.randn(COUNT, 2)}) == nlc(model.body, x)


def test_nothing_is_dropped_in_silence():
    model, x, y = Optional(), torch.randn(COUNT, 3), torch.randn(COUNT, 2)
    with refusal("no argument context"):
        nlc(nn.TransformerEncoderLayer(2, 1), {"src": y[:, None], "context": y})
    with refusal("last entry may be labels or y"):
        nlc(model, DataLoader(TensorDataset(x, y), 9))
    deaf = Several(lambda m, x, **_: m.inner(x), inner=model)
    with pytest.warns(RuntimeWarning, match="does not use context"):
        assert nlc(deaf, {"x": x, "context": 9 * y}) == nlc(model, x)


@pytest.mark.parametrize(
    ("narrow", "wide", "origin"),
    [
        (torch.float16, torch.float32, 1e4),
        (torch.bfloat16, torch.float32, 500),
        (torch.float32, torch.float64, 2e9),
    ],
)
def test_an_argument_keeps_the_digits_that_the_model_would_keep(seed, narrow, wide, origin):
    def joined(x, time):
        return torch.cat([x, (time - origin).to(x.dtype)], 1)

    body, x = bent(4, 3).to(narrow), torch.randn(COUNT, 2)
    model, time = (
        Several(lambda m, *given: m.body(joined(*given)), body=body),
        origin + x.roll(1, 0).to(wide),
    )
    assert scores(model, (x, time)) == scores(body, joined(x.to(narrow), time))


def test_a_complex_output_counts_as_two_real_ones(seed):
    body, x = bent(4, 6), torch.randn(COUNT, 4)
    model = nn.Sequential(body, function(lambda y: torch.complex(y[:, ::2], -y[:, 1::2]).conj()))
    assert numbers(model, x) == pytest.approx(numbers(body, x))


def test_a_model_that_float64_would_change_stays_in_float32():
    """Without an `eps`, this norm takes the rounding error of its dtype."""
    x, fixed = 1e-4 * torch.randn(COUNT, 3), nn.RMSNorm(3, eps=torch.finfo().eps)
    with pytest.warns(RuntimeWarning, match="float32, since in float64 the model computes another"):
        assert nlc(nn.RMSNorm(3), x) == pytest.approx(nlc(fixed, x), rel=1e-4)


def test_a_signal_that_only_float64_keeps_is_measured_in_float64():
    shift = function(lambda x: (x + 1e9) - 1e9)
    assert nlc(shift, torch.randn(COUNT, 3)) == pytest.approx(1, rel=1e-5)


@pytest.mark.parametrize("kind", [torch.int64, torch.float32])
def test_categories_that_are_only_compared_get_no_number(kind):
    def steps(m, x, category):
        return m.body(torch.cat([x, category[:, None] == torch.arange(4)], 1))

    with refusal("jumps" if kind.is_floating_point else "input 2 holds whole numbers"):
        nlc(
            Several(steps, body=bent(6, 3)),
            (torch.randn(COUNT, 2), torch.randint(4, (COUNT,)).to(kind)),
        )


@pytest.mark.parametrize("tokens", [4, 5])
def test_time_first_embeddings_and_one_number_for_each_sample(tokens):
    parts = {"table": nn.Embedding(9, 3), "out": nn.Linear(3, 1)}
    model = Custom(lambda m, ids: m.out(m.table(ids.T).sum(0))[:, 0], **parts)
    assert nlc(model, torch.randint(9, (COUNT, tokens)), weighted=True) == pytest.approx(1)
