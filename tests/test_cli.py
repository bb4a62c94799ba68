"""The commands for a user's own model and data."""

import sys

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image
from safetensors.torch import save_file
from torch import nn

from replication import nonlinearity_signature
from replication.cli import main
from replication.datasets import stand_ins
from replication.networks.zoo import load_model

FACTORIES = """
from collections import OrderedDict
from torch import nn

def small():
    layers = {"first": nn.Linear(40, 30), "norm": nn.BatchNorm1d(30), "=act|_$": nn.ReLU()}
    return nn.Sequential(OrderedDict(layers | {"last": nn.Linear(30, 3)}))

def linear():
    return nn.Linear(40, 3)

def number():
    return 3
"""
TABLE = "$cost^$ of_waves.csv"


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    (tmp_path / "my_models.py").write_text(FACTORIES)
    waves = stand_ins.waveform(300).train
    frame = pd.DataFrame(waves.inputs.numpy()).add_prefix("x")
    frame.assign(Kind=np.array(["a", "b", "c"])[waves.labels]).to_csv(TABLE, index=False)
    np.save("waves.npy", waves.inputs.numpy())
    (tmp_path / "my photos" / "été").mkdir(parents=True)
    for number, crop in enumerate(stand_ins.crops(16)):
        Image.fromarray(crop[:64, :64]).save(f"my photos/été/{number}.PNG")


def test_signature_gives_what_the_library_gives(command, tmp_path):
    arguments = ["timm:test_resnet", "--untrained", "--images", "my photos", "--out", "out"]
    reply = command("signature", *arguments, "--json")
    model = load_model("timm:test_resnet", pretrained=False)
    images = [model.preprocess(Image.open(path)) for path in tmp_path.glob("my photos/*/*")]
    expected = nonlinearity_signature(model.module, torch.stack(images)).affinity.tolist()
    expected = pytest.approx(expected, abs=1e-4, nan_ok=True)
    assert pd.read_csv("out/signature.csv").affinity.tolist() == expected
    assert (reply["model"], reply["images"]) == ("timm:test_resnet (untrained)", 16)
    assert (tmp_path / "out" / "signature.png").exists()


def test_nlc_says_how_it_measured_and_keeps_names_as_text(command, tmp_path):
    arguments = ["--data", TABLE, "--label", "kind", "--train-mode", "--out", "out"]
    printed = command("nlc", "my_models:small", *arguments)
    for words in ("batch statistics over 250", "standard error", "Rule 2", "untrained, fully"):
        assert words in printed
    assert "'=act|_$" in (tmp_path / "out/nlc_layers.csv").read_text()
    assert r"=act\|\_\$" in (tmp_path / "out/nlc_layers.md").read_text(encoding="utf-8")
    assert r"\$cost\textasciicircum{}\$ of\_waves" in (tmp_path / "out/nlc_layers.tex").read_text()


def test_nlc_of_an_affine_map_and_of_an_image_model(command):
    reply = command(
        "nlc", "my_models:linear", "--data", "waves.npy", "--covariance-weighted", "--json"
    )
    assert (reply["nlc"], reply["layers"]) == (pytest.approx(1), [])
    reply = command("nlc", "timm:test_vit", "--untrained", "--data", "my photos", "--json")
    assert [layer["activation"] for layer in reply["layers"]] == ["gelu"] * 6


@pytest.mark.parametrize("name", ["w.safetensors", "w.pt"])
def test_weights_are_used(command, name):
    state = {"weight": torch.eye(3, 40), "bias": torch.full((3,), 1000.0)}
    (save_file if name.endswith("safetensors") else torch.save)(state, name)
    reply = command(
        "nlc",
        "my_models:linear",
        "--data",
        "waves.npy",
        "--count",
        "300",
        "--weights",
        name,
        "--json",
    )
    outputs = np.load("waves.npy")[:, :3] + 1000
    assert reply["dbc"] == pytest.approx(np.sqrt((outputs**2).mean() / outputs.var(0).mean()))
    assert "past the 300" in reply["reading"][1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("nlc resnet18 --data waves.npy", "package.module:factory"),
        ("nlc absent:model --data waves.npy", "No module named 'absent'"),
        ("nlc my_models:number --data waves.npy", "not a torch.nn.Module"),
        ("nlc my_models:small --data absent.csv", "absent.csv is not a file"),
        ("nlc my_models:small --data waves.npy --weights whole.pt", "pickled objects"),
        ("nlc my_models:small --data waves.npy --weights my_models.py", "damaged"),
        ("nlc my_models:small --data waves.npy --weights other.pt", "does not fit"),
        ("nlc timm:test_vit --untrained --data waves.npy", "inputs of shape (4, 40)"),
        ("signature timm:test_vit --untrained --images out --out out", "holds 0 images"),
        ("signature timm:test_vit --images . --count 99999", "n² memory"),
        ("signature timm:test_vit --images . --out waves.npy", "File exists"),
        ("study --data waves.npy", "--label"),
        ("figures --profile fast", "smoke, quick, standard, paper"),
    ],
)
def test_bad_input_ends_in_one_clear_line(arguments, message):
    torch.save(nn.Linear(2, 2), "whole.pt")
    torch.save(nn.Linear(2, 2).state_dict(), "other.pt")
    with pytest.raises(SystemExit) as stopped:
        main(arguments.split())
    assert message in stopped.value.code
    assert "\n" not in stopped.value.code
