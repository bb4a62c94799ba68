"""A user's model, named on the command line: one from the zoo, or `package.module:factory`."""

import importlib
import pickle
import sys
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from replication.errors import BadInput
from replication.networks.zoo import LOADERS, ImageModel, load_model


def load_any_model(name: str, weights: Path | None = None, untrained: bool = False) -> ImageModel:
    """The model in eval mode. A factory's model gets ImageNet's usual preprocessing for images."""
    if name.partition(":")[0] in LOADERS:
        model = load_model(name, pretrained=not (untrained or weights))
    else:
        from torchvision.models import ResNet18_Weights

        model = ImageModel(
            name, _call_factory(name).eval(), ResNet18_Weights.DEFAULT.transforms(), True
        )
    if weights is None:
        return model
    try:
        model.module.load_state_dict(read_weights(weights))
    except RuntimeError as error:
        raise BadInput(f"{weights} does not fit {name}: {str(error)[:400]}") from error
    return replace(model, pretrained=True)


def read_weights(path: Path) -> Mapping[str, Tensor]:
    """A state dict from safetensors, or from `torch.save` if it holds nothing but tensors."""
    if not path.is_file():
        raise BadInput(f"{path} is not a file")
    try:
        if path.suffix.lower() == ".safetensors":
            return load_file(path)
        state = torch.load(path, map_location="cpu", weights_only=True)
    except (
        SafetensorError,
        pickle.UnpicklingError,
        RuntimeError,
        EOFError,
        KeyError,
        IndexError,
    ) as error:
        raise BadInput(
            f"{path} is damaged, or holds pickled objects, which are never loaded; save "
            "model.state_dict() with safetensors or torch.save"
        ) from error
    if not isinstance(state, Mapping):
        raise BadInput(f"{path} holds a {type(state).__name__}, not a state dict")
    # Training checkpoints keep the weights under one of these names.
    nested = (state.get(key) for key in ("state_dict", "model_state_dict", "model"))
    return next((each for each in nested if isinstance(each, Mapping)), state)


def _call_factory(name: str) -> nn.Module:
    module_name, _, factory = name.partition(":")
    if not factory or not all(map(str.isidentifier, module_name.split("."))):
        forms = "torchvision:NAME, timm:NAME, hf:REPO or package.module:factory"
        raise BadInput(f"{name!r} is not of the form {forms}")
    sys.path.append(str(Path.cwd()))  # which an installed command does not search by itself
    try:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(0)
            model = getattr(importlib.import_module(module_name), factory)()
    except Exception as error:  # it is the user's code, and may raise anything
        raise BadInput(f"calling {name}() failed: {type(error).__name__}: {error}") from error
    if not isinstance(model, nn.Module):
        raise BadInput(f"{name}() returned a {type(model).__name__}, not a torch.nn.Module")
    return model
