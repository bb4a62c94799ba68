"""Checkpoints as trainers save them load whole, or not at all."""

from argparse import Namespace

import numpy as np
import pytest
import timm
import torch
import torchvision
import transformers
from PIL import Image
from safetensors.torch import save_model
from torch import nn

from replication.errors import BadInput
from replication.networks.checkpoints import load_whole, read_checkpoint, state_for
from replication.networks.own import load_any_model


def tied():
    model = nn.Sequential(nn.Linear(3, 3), nn.BatchNorm1d(3), nn.Linear(3, 3))
    model[2].weight = model[0].weight
    return model


def under(prefix, state):
    return {prefix + key: value for key, value in state.items()}


def loaded_from(path):
    load_whole(model := tied(), state_for(model, read_checkpoint(path), "file"), "file")
    return model.state_dict()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "pack",
    [
        lambda state: under("module._orig_mod.", state),
        lambda state: {
            "args": Namespace(lr=np.float64(1)),
            "net": under("student.backbone.", state),
        },
        lambda state: {
            "run": {"weights": state, "optimiser": {"state": {0: {"m": torch.ones(3)}}}}
        },
        lambda state: {key.replace("1.", "1.module."): value for key, value in state.items()},
        lambda state: {
            k: v for k, v in state.items() if k not in ("0.weight", "1.num_batches_tracked")
        },
    ],
)
def test_wrapped_and_nested_weights_are_found(tmp_path, pack):
    state = tied().state_dict()
    torch.save(pack(state), tmp_path / "saved.pt")
    torch.testing.assert_close(loaded_from(tmp_path / "saved.pt"), state)


def test_safetensors_stores_tied_weights_once(tmp_path):
    save_model(model := tied(), tmp_path / "saved.safetensors")
    torch.testing.assert_close(loaded_from(tmp_path / "saved.safetensors"), model.state_dict())


@pytest.mark.parametrize(
    ("pack", "unused"),
    [
        (
            lambda state: {"ema": tied().state_dict(), "state_dict": state},
            "'state_dict' are used.*ema",
        ),
        (lambda state: under("net.", state) | {"loss.scale": torch.ones(1)}, "loss.scale are not"),
    ],
)
def test_what_is_left_out_is_named(tmp_path, pack, unused):
    state = tied().state_dict()
    torch.save(pack(state), tmp_path / "saved.pt")
    with pytest.warns(RuntimeWarning, match=unused):
        torch.testing.assert_close(loaded_from(tmp_path / "saved.pt"), state)


@pytest.mark.parametrize(
    ("pack", "message"),
    [
        (lambda state: {k: v for k, v in state.items() if k != "2.bias"}, "lacks 2.bias"),
        (lambda state: state | {"3.weight": torch.ones(1)}, "has no 3.weight"),
        (lambda state: state | {"2.bias": torch.ones(7)}, "size mismatch for 2.bias"),
        (lambda state: {"teacher": state, "student": state}, "teacher, student"),
        (lambda state: {"epoch": 3}, "no tensors"),
    ],
)
def test_part_of_a_checkpoint_is_never_loaded(tmp_path, pack, message):
    torch.save(pack(tied().state_dict()), tmp_path / "saved.pt")
    with pytest.raises(BadInput, match=message):
        loaded_from(tmp_path / "saved.pt")


@pytest.mark.filterwarnings("ignore:googlenet is built")
@pytest.mark.parametrize(
    ("name", "build"),
    [
        ("timm:test_resnet", lambda: timm.create_model("test_resnet", num_classes=5)),
        ("torchvision:squeezenet1_1", lambda: torchvision.models.squeezenet1_1(num_classes=5)),
        (
            "torchvision:googlenet",
            lambda: torchvision.models.GoogLeNet(
                5, False, transform_input=True, init_weights=False
            ),
        ),
    ],
)
def test_a_zoo_model_is_built_as_its_weights_were(tmp_path, monkeypatch, name, build):
    monkeypatch.setattr(nn.init, "trunc_normal_", lambda tensor, **_: tensor)  # which is slow
    saved, x = build().eval(), torch.randn(2, 3, 32, 32)
    torch.save(saved.state_dict(), tmp_path / "saved.pt")
    model = load_any_model(name, tmp_path / "saved.pt")
    torch.testing.assert_close(model.module(x), saved(x), rtol=0, atol=0)
    assert model.pretrained


def test_a_published_file_brings_its_own_preprocessing(tmp_path):
    weights = torchvision.models.MobileNet_V2_Weights.IMAGENET1K_V1  # which is not the default
    path = tmp_path / weights.url.rpartition("/")[2]
    torch.save(torchvision.models.mobilenet_v2().state_dict(), path)
    image = Image.effect_noise((300, 300), 60).convert("RGB")
    found = load_any_model("torchvision:mobilenet_v2", path).preprocess(image)
    assert torch.equal(found, weights.transforms()(image))


def test_a_tuned_transformers_model_loads_from_the_file_that_it_saved(tmp_path):
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2, "image_size": 32}
    for folder, classes in (("base", 9), ("tuned", 4)):
        config = transformers.ViTConfig(**sizes, num_labels=classes)
        (saved := transformers.ViTForImageClassification(config).eval()).save_pretrained(
            tmp_path / folder
        )
    transformers.ViTImageProcessor().save_pretrained(tmp_path / "base")
    model = load_any_model(f"hf:{tmp_path / 'base'}", tmp_path / "tuned" / "model.safetensors")
    x = torch.randn(2, 3, 32, 32)
    torch.testing.assert_close(model.module(x).logits, saved(x).logits)
