"""Padding is left out, however the model is told of it. Nothing else is taken for padding."""

import pytest
import torch
from torch import nn
from torch.nn import functional as F
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from replication import nonlinearity_coefficient
from tests.probing.modules import Custom, Several, bent, nlc, numbers, refusal, scores

COUNT, LONGEST = 40, 7


def sequences(width=LONGEST, noisy=False):
    """The same samples at any `width`, with zeros or noise as padding."""
    stream = torch.Generator().manual_seed(torch.initial_seed())
    real = torch.arange(width) < torch.randint(2, LONGEST + 1, (COUNT, 1), generator=stream)
    x = F.pad(torch.randn(COUNT, LONGEST, 4, generator=stream), (0, 0, 0, width - LONGEST))
    return x.where(real[..., None], 5 * torch.randn_like(x) if noisy else 0), real


# From the real positions to an argument, and back.
SPELLINGS = {
    "true at padding": (lambda real: ~real, lambda given, _: ~given),
    "a column of floats": (
        lambda real: real[..., None].float(),
        lambda given, _: given[..., 0] > 0,
    ),
    "additive": (lambda real: real[:, None, None].log(), lambda given, _: given[:, 0, 0] == 0),
    "pairs": (lambda real: real[:, None] & real[..., None], lambda given, _: given[:, 0]),
    "lengths": (lambda real: real.sum(1), lambda given, size: torch.arange(size) < given[:, None]),
}


def attending(read, pooled=False):
    def steps(m, x, given):
        real = read(given, x.shape[1])
        y = m.layer(x, src_key_padding_mask=~real)
        return (y * real[..., None]).sum(1) if pooled else y

    torch.manual_seed(torch.initial_seed())
    return Several(steps, layer=nn.TransformerEncoderLayer(4, 2, 9, batch_first=True))


@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.parametrize(("pooled", "noisy"), [(False, True), (True, False)])
def test_neither_the_spelling_nor_the_padding_changes_a_number(spelling, pooled, noisy):
    expected = numbers(attending(lambda given, _: given, pooled), sequences())
    (write, read), (x, real) = SPELLINGS[spelling], sequences(12, noisy)
    assert numbers(attending(read, pooled), (x, write(real))) == pytest.approx(expected, rel=1e-4)


def test_packed_sequences_that_are_sorted_and_given_a_list_of_lengths(seed):
    def steps(m, x, lengths):
        packed = pack_padded_sequence(x, lengths, batch_first=True)
        return pad_packed_sequence(m.memory(packed)[0], batch_first=True)[0]

    model, (x, real) = Several(steps, memory=nn.LSTM(4, 5)), sequences(11)
    lengths, order = real.sum(1).sort(descending=True)
    result = nonlinearity_coefficient(model, (x[order], lengths.tolist()), batch_size=9)
    y = model(x[order], lengths).detach()
    columns = [y[lengths > place, place] for place in range(LONGEST)]
    size, spread = torch.cat(columns), torch.cat([each - each.mean(0) for each in columns])
    assert result.dbc == pytest.approx(float(size.norm() / spread.norm()), rel=1e-5)


def test_a_model_that_finds_the_padding_from_the_ids(seed):
    inner, (_, real) = attending(lambda given, _: given), sequences(10)
    parts = {"inner": inner, "embed": nn.Embedding(20, 4)}
    model = Custom(lambda m, ids: m.inner(m.embed(ids), ids != 0), **parts)
    ids = torch.randint(1, 20, real.shape) * real
    assert numbers(model, ids) == pytest.approx(numbers(inner, (model.embed(ids), real)), rel=1e-5)


def convolving(norm):
    def steps(m, x, real):
        return m.body(x * real[:, None])

    return Several(steps, body=nn.Sequential(nn.Conv1d(4, 6, 2, stride=2), norm, nn.Tanh()))


def test_frames_that_are_fewer_than_the_positions(seed):
    model, found = convolving(nn.Identity()), []
    for x, real in (sequences(8), sequences(30)):
        found.append(nonlinearity_coefficient(model, (x.mT, real)))
    assert (found[0].nlc, found[0].dbc) == pytest.approx((found[1].nlc, found[1].dbc))


def test_padding_that_changes_the_output_is_refused():
    def steps(m, x, real):
        return (m.norm(x.mT).tanh() * real[:, None]).sum(2)

    with refusal("in spite of input 2, the padding changes the output"):
        nlc(Several(steps, norm=nn.GroupNorm(1, 4)), sequences(12))


def test_two_padded_sequences_of_an_affine_map_have_a_weighted_nlc_near_one(seed):
    def steps(m, a, in_a, b, in_b):
        return m.mix(torch.cat([(a * in_a[..., None]).sum(1), (b * in_b[..., None]).sum(1)], 1))

    x = torch.randn(2, 1500, 8, 3)
    real = torch.arange(8) < torch.randint(1, 9, (2, 1500, 1))
    found = nlc(Several(steps, mix=nn.Linear(6, 9)), (x[0], real[0], x[1], real[1]), weighted=True)
    assert found == pytest.approx(1, abs=0.03)


def test_a_feature_that_looks_like_a_mask_or_lengths_hides_nothing(seed):
    """The model is causal, so later entries never move earlier outputs."""
    body, (x, flags) = bent(5, 3), sequences(noisy=True)
    plain = Custom(lambda m, joint: m.body(joint).cumsum(1), body=body)
    for given in (flags, flags.sum(1, keepdim=True)):

        def joined(x, given):
            return torch.cat([x, given[..., None].expand(-1, LONGEST, 1).to(x.dtype)], 2)

        model = Several(lambda m, x, given: m.plain(joined(x, given)), plain=plain)
        assert scores(model, (x, given)) == pytest.approx(scores(plain, joined(x, given)))
        assert nlc(model, (x, given), True) == pytest.approx(nlc(plain, joined(x, given), True))


def test_a_signal_that_is_added_to_padded_tokens_is_padded_too(seed):
    def steps(m, context, x, real):
        return ((m.first(context)[:, None] + m.second(x)).tanh() * real[..., None]).sum(1)

    model = Several(steps, first=nn.Linear(2, 5), second=nn.Linear(4, 5))
    context = torch.randn(COUNT, 2)
    narrow, wide = (numbers(model, (context, *sequences(width))) for width in (LONGEST, 15))
    assert narrow == pytest.approx(wide, rel=1e-5)


def test_a_mask_over_the_pixels_of_an_image(seed):
    model = Several(
        lambda m, x, real: (m.conv(x).tanh() * real[:, None]).sum((2, 3)), conv=nn.Conv2d(2, 3, 1)
    )
    rows, columns = torch.arange(5) < torch.randint(1, 6, (2, COUNT, 1))
    given = torch.randn(COUNT, 2, 5, 5), rows[..., None] & columns[:, None]
    larger = tuple(F.pad(each, (0, 3, 0, 6)) for each in given)
    assert nlc(model, larger) == pytest.approx(nlc(model, given))
