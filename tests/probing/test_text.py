"""Token ids, masks and padding."""

import pytest
import torch
import transformers
from torch import nn
from torch.nn import functional as F
from torch.utils.data import DataLoader

from replication import nlc_by_layer, nonlinearity_coefficient, nonlinearity_signature
from replication.errors import BadInput
from tests.probing.modules import Custom

SIZES = {
    "hidden_size": 8,
    "intermediate_size": 12,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
}
COMMON = {"vocab_size": 30, "pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}


def texts(count=24):
    return [torch.randint(3, 30, (int(length),)) for length in torch.randint(2, 7, (count,))]


def padded(rows, left=0, right=0, side="right"):
    ids = F.pad(nn.utils.rnn.pad_sequence(rows, True, padding_side=side), (left, right))
    return {"input_ids": ids, "attention_mask": (ids != 0).long(), "labels": ids[:, 0]}


def numbers(model, inputs):
    found = [nonlinearity_coefficient(model, inputs, covariance_weighted=w) for w in (False, True)]
    layers = nlc_by_layer(model, inputs, batch_size=10).query("flag != 'no gradient'")
    scores = nonlinearity_signature(model, inputs, 10).affinity
    return [found[0].dbc, *(each.nlc for each in found), *layers.nlc, *layers.factor, *scores]


class LastColumn(nn.Module):
    """Made for padding on the left."""

    def __init__(self):
        super().__init__()
        self.embedding, self.head = nn.Embedding(30, 4), nn.Linear(4, 3)

    def forward(self, ids, mask):
        x = self.embedding(ids) * mask[..., None]
        return self.head(x.sum(1) + x[:, -1]).tanh()


@pytest.mark.parametrize("kind", ["BertModel", "GPT2Model", "LlamaForSequenceClassification", ""])
def test_more_padding_on_either_side_changes_nothing(kind):
    build, rows = getattr(transformers, kind, None), texts()
    model = (build(build.config_class(**SIZES, **COMMON)) if build else LastColumn()).eval()
    expected = pytest.approx(
        numbers(model, padded(rows, side="right" if kind else "left")), rel=1e-4
    )
    assert numbers(model, padded(rows, left=2, right=3 if kind else 0, side="left")) == expected
    if kind == "GPT2Model":
        assert numbers(model, DataLoader(rows, 5, collate_fn=padded)) == expected


def test_the_padded_nlc_is_the_formula_over_real_tokens():
    embedding, batch = nn.Embedding(30, 40).double(), padded(texts(600))
    x, real = embedding(batch["input_ids"]).detach(), batch["attention_mask"].bool()

    def spread(signal):
        columns = [signal[real[:, t], t] for t in range(real.shape[1])]
        return torch.cat([each - each.mean(0) for each in columns]).square().mean().sqrt()

    expected = float((x[real] > 0).double().mean().sqrt() * spread(x) / spread(x.relu()))
    model = nn.Sequential(embedding, nn.ReLU())
    assert nonlinearity_coefficient(model, batch).nlc == pytest.approx(expected, rel=0.01)
    assert nlc_by_layer(model, batch).factor[0] == pytest.approx(expected, rel=0.01)
    affine = nn.Sequential(embedding, nn.Linear(40, 3).double())
    found = nonlinearity_coefficient(affine, batch, covariance_weighted=True)
    assert found.nlc == pytest.approx(1, abs=0.01)


def test_wide_signals_are_summed_in_pieces_to_the_same_numbers(monkeypatch):
    model, batch = nn.Sequential(nn.Embedding(30, 8), nn.Tanh(), nn.Linear(8, 9)), padded(texts())
    expected = numbers(model, batch)
    monkeypatch.setattr("replication.metrics.moments.PIECE", 20)
    assert numbers(model, batch) == pytest.approx(expected, rel=1e-10)


def test_a_model_that_reads_the_last_column_keeps_its_padding_on_the_left():
    model, batch = LastColumn(), padded(texts(), side="left")
    output = model(batch["input_ids"], batch["attention_mask"]).detach()
    expected = (output.square().mean() / output.var(0, correction=0).mean()).sqrt()
    assert nonlinearity_coefficient(model, batch).dbc == pytest.approx(float(expected))


def test_each_embedding_of_the_ids_is_part_of_the_input_and_positions_are_not():
    def embed(m, ids):
        return torch.cat([m.first(ids[:, 0]), m.second(ids[:, 1])], 1)

    parts = {name: nn.Embedding(9, 3) for name in ("first", "second")}
    rest = Custom(lambda m, x: (x + m.place(torch.arange(1))).tanh(), place=nn.Embedding(1, 6))
    model, ids = nn.Sequential(Custom(embed, **parts), rest), torch.randint(9, (60, 2))
    assert numbers(model, ids) == pytest.approx(numbers(rest, model[0](ids)))


def test_a_pooling_that_keeps_the_tokens_cannot_leave_the_padding_out():
    model = transformers.BertModel(transformers.BertConfig(**SIZES, **COMMON)).eval()
    table = nonlinearity_signature(model, padded(texts()), axis="trailing")
    assert table.flag.tolist() == ["padding", ""]
    with pytest.raises(BadInput, match="row 1 of attention_mask is all padding"):
        nonlinearity_signature(model, padded([*texts(1), torch.zeros(2).long(), *texts()]))


@pytest.mark.filterwarnings("ignore:the inputs fit only")
def test_of_two_towers_the_one_that_fits_is_measured():
    vision = SIZES | {"image_size": 8, "patch_size": 4}
    config = transformers.CLIPConfig(text_config=SIZES | COMMON, vision_config=vision)
    model, batch = transformers.CLIPModel(config).eval(), padded(texts())
    for name, inputs in (("text_model", batch), ("vision_model", torch.randn(20, 3, 8, 8))):
        assert numbers(model, inputs) == numbers(model.get_submodule(name), inputs)
        assert nonlinearity_signature(model, inputs).module.str.startswith(name).all()


def test_without_decoder_inputs_the_encoder_is_measured_and_that_is_said():
    config = transformers.T5Config(d_model=8, d_ff=12, d_kv=4, num_layers=1, num_heads=2, **COMMON)
    model, batch = transformers.T5Model(config).eval(), padded(texts())
    with pytest.warns(RuntimeWarning, match="fit only 'encoder'"):
        assert len(nonlinearity_signature(model, DataLoader(texts(), 5, collate_fn=padded))) == 1
    both = batch | {f"decoder_{name}": value for name, value in padded(texts()).items()}
    assert nonlinearity_signature(model, both).flag.tolist() == ["", ""]
