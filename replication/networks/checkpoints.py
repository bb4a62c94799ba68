"""Loading weights as trainers really save them, whole or not at all."""

import pickle
import warnings
from argparse import Namespace
from collections import Counter, OrderedDict
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from replication.errors import BadInput

# Where a file holds several sets of weights, such as a moving average too, the first of these wins.
USUAL_NAMES = ("state_dict", "model_state_dict", "model")
_WRAPPERS = ("module", "_orig_mod")  # DataParallel and torch.compile, at any depth
# Trainers keep their flags and their best score beside the weights. Loading these runs no code.
_SCALAR = np.float64(0).__reduce__()[0]
_PLAIN_VALUES: list[Any] = [Namespace, _SCALAR, (_SCALAR, "numpy.core.multiarray.scalar"), np.dtype]
_PLAIN_VALUES += [type(np.dtype(kind)) for kind in ("float32", "float64", "int64")]

# A tensor's place: the keys of the dicts around it, and its own key.
Checkpoint = dict[tuple[str, str], Any]


def read_checkpoint(path: Path) -> Checkpoint:
    """From safetensors, or from `torch.save` if it holds nothing but tensors and plain values."""
    if not path.is_file():
        raise BadInput(f"{path} is not a file")
    try:
        if path.suffix.lower() == ".safetensors":
            content = load_file(path)
        else:
            with torch.serialization.safe_globals(_PLAIN_VALUES):
                content = torch.load(path, map_location="cpu", weights_only=True)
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
    if not isinstance(content, Mapping):
        raise BadInput(f"{path} holds a {type(content).__name__}, not a state dict")
    return dict(_tensors(content, ""))


def state_for(module: nn.Module, checkpoint: Checkpoint, source: str) -> dict[str, Any]:
    """The part of `checkpoint` that is meant for `module`, under the module's own keys.

    It is found under the prefix that gives the most of those keys, in whichever nested dict.
    """
    own = {_bare(key): key for key in module.state_dict()}
    matches: Counter[tuple[str, str]] = Counter()
    for place, key in checkpoint:
        parts = _bare(key).split(".")
        for cut in range(len(parts)):
            if ".".join(parts[cut:]) in own:
                matches[place, "".join(f"{part}." for part in parts[:cut])] += 1
    if not matches:
        found = _some(key for _, key in checkpoint) or "no tensors"
        raise BadInput(f"{source}: it has {found}, and the model has {_some(own) or 'none'}")

    place, prefix = _choose([k for k, n in matches.items() if n == max(matches.values())], source)
    beside = {_bare(key): value for (where, key), value in checkpoint.items() if where == place}
    if others := [key for key in beside if not key.startswith(prefix)]:
        message = f"the weights under {prefix!r} are used, and {_some(others)} are not"
        warnings.warn(message, RuntimeWarning, stacklevel=2)
    inside = {k.removeprefix(prefix): v for k, v in beside.items() if k.startswith(prefix)}
    return {own.get(key, key): value for key, value in inside.items()}


def load_whole(module: nn.Module, state: Mapping[str, Any], source: str) -> None:
    """Load `state`, which may hold tied weights once. Anything else missing or left over is an
    error, and `module` is then not to be used."""
    own = module.state_dict(keep_vars=True)
    stored = {id(own[key]): value for key, value in state.items() if key in own}
    whole: Any = OrderedDict({key: stored[id(v)] for key, v in own.items() if id(v) in stored})
    whole.update(state)
    whole._metadata = getattr(own, "_metadata", {})  # the versions of the layers
    try:
        missing, extra = module.load_state_dict(whole, strict=False)
    except RuntimeError as error:
        lines = [line.strip() for line in str(error).splitlines()]
        raise BadInput(f"{source}: {lines[min(1, len(lines) - 1)]}") from error
    missing = [key for key in missing if not key.endswith("num_batches_tracked")]
    faults = [f"it lacks {_some(missing)}"] if missing else []
    if extra:
        faults.append(f"the model has no {_some(extra)}")
    if faults:
        raise BadInput(f"{source}: {', and '.join(faults)}")


def resize_heads(module: nn.Module, state: Mapping[str, Any]) -> None:
    """Give a classifier's output layers the number of classes that `state` has for them."""
    layers = {k: v for k, v in module.named_modules() if isinstance(v, nn.Linear | nn.Conv2d)}
    classes = len(list(layers.values())[-1].weight) if layers else 0
    for name, layer in layers.items():
        saved = state.get(f"{name}.weight")
        if saved is None or len(layer.weight) != classes or len(saved) == classes:
            continue
        if saved.shape[1:] == layer.weight.shape[1:]:
            layer.weight = nn.Parameter(layer.weight.new_empty(saved.shape))
            if layer.bias is not None:
                layer.bias = nn.Parameter(layer.bias.new_empty(len(saved)))


def _tensors(content: Mapping[Any, Any], place: str) -> Iterator[tuple[tuple[str, str], Any]]:
    for key, value in content.items():
        if isinstance(value, Tensor) or str(key).endswith("_extra_state"):
            yield (place, str(key)), value
        elif isinstance(value, Mapping):
            yield from _tensors(value, f"{place}{key}.")


def _bare(key: str) -> str:
    return ".".join(part for part in key.split(".") if part not in _WRAPPERS)


def _choose(candidates: list[tuple[str, str]], source: str) -> tuple[str, str]:
    names = {each: "".join(each).rstrip(".") for each in candidates}

    def rank(candidate: tuple[str, str]) -> list[int]:
        parts = filter(None, names[candidate].split("."))
        return [USUAL_NAMES.index(p) if p in USUAL_NAMES else len(USUAL_NAMES) for p in parts]

    best, *others = sorted(candidates, key=rank)
    if others and rank(others[0]) == rank(best):
        raise BadInput(
            f"{source} alone: it has weights under {_some(names.values())}; save one set"
        )
    if others:
        unused = _some(names[each] for each in others)
        message = f"the weights under {names[best]!r} are used, and not those under {unused}"
        warnings.warn(message, RuntimeWarning, stacklevel=3)
    return best


def _some(names: Iterable[str]) -> str:
    names = list(names)
    return ", ".join(names[:3]) + (f" and {len(names) - 3} more" if len(names) > 3 else "")
