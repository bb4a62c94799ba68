from urllib.error import URLError

import pytest
import torch
import transformers
from PIL import Image

from replication.errors import BadInput, Unavailable
from replication.networks import zoo
from replication.networks.zoo import load_model

WHITE = Image.new("RGB", (300, 260), "white")


@pytest.mark.parametrize(
    ("name", "side", "red"),
    [("torchvision:squeezenet1_1", 224, (1 - 0.485) / 0.229), ("timm:test_vit", 160, 1.0)],
)
def test_each_model_has_its_own_preprocessing(name, side, red):
    model = load_model(name, pretrained=False)
    pixels = model.preprocess(WHITE)
    assert pixels.shape == (3, side, side)
    assert float(pixels[0, 0, 0]) == pytest.approx(red)
    assert not model.module.training
    assert model.label == f"{name} (untrained)"


def test_a_transformers_model_loads_with_its_weights_and_processor(tmp_path):
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2, "image_size": 32}
    saved = transformers.ViTForImageClassification(transformers.ViTConfig(**sizes)).eval()
    saved.save_pretrained(tmp_path)
    transformers.ViTImageProcessor(size={"height": 32, "width": 32}).save_pretrained(tmp_path)

    model = load_model(f"hf:{tmp_path}")
    pixels = model.preprocess(WHITE)[None]
    torch.testing.assert_close(pixels, torch.ones(1, 3, 32, 32))
    torch.testing.assert_close(model.module(pixels).logits, saved(pixels).logits)


@pytest.mark.parametrize("pretrained", [True, False])
def test_a_model_that_is_stored_in_bfloat16_loads_in_float32(tmp_path, pretrained):
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2, "image_size": 32}
    saved = transformers.ViTModel(transformers.ViTConfig(**sizes)).bfloat16()
    saved.save_pretrained(tmp_path)
    transformers.ViTImageProcessor(size={"height": 32, "width": 32}).save_pretrained(tmp_path)

    model = load_model(f"hf:{tmp_path}", pretrained)
    assert model.module(model.preprocess(WHITE)[None])[0].dtype == torch.float32
    narrow = zoo.ImageModel("narrow", saved, model.preprocess, pretrained=True)
    assert len({narrow.fingerprint, model.fingerprint}) == 2


def test_untrained_weights_follow_the_seed_and_spare_the_global_one():
    before = torch.get_rng_state()
    a, b, c = (load_model("timm:test_vit", False, seed).module.head.weight for seed in (1, 1, 2))
    assert torch.equal(a, b)
    assert not torch.equal(a, c)
    assert torch.equal(before, torch.get_rng_state())


def test_a_failed_download_is_never_replaced_quietly(monkeypatch):
    def offline(*_, **__):
        raise URLError("no route")

    monkeypatch.setattr(zoo, "fetch_checkpoint", offline)
    with pytest.raises(Unavailable, match=r"squeezenet1_1.*no route"):
        load_model("torchvision:squeezenet1_1")


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("resnet18", "torchvision:NAME"),
        ("keras:resnet18", "torchvision, timm, hf"),
        ("torchvision:resnet19", "resnet18"),
        ("timm:resnet19", "no model"),
    ],
)
def test_unknown_names(name, message):
    with pytest.raises(BadInput, match=message):
        load_model(name)
