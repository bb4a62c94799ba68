"""Copying a model, so that nothing that a forward pass does can reach the original.

`copy.deepcopy` will not do. It refuses tensors that are kept from an earlier pass, and locks. It
always copies the weights. And a wrapped `forward` would go on calling the original's. So modules,
tensors, containers and code are copied here. Other attributes are shared.
"""

import copy
from collections import OrderedDict, deque
from collections.abc import Callable
from functools import partial
from types import CellType, FunctionType, MethodType, SimpleNamespace
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.parameter import is_lazy
from torch.utils.hooks import RemovableHandle

_PLAIN = (bool, int, float, str, type(None))
_TABLES = (dict, OrderedDict, set)
_CODE = (FunctionType, MethodType, partial)


def copy_model(model: nn.Module, weights: Callable[[Tensor], Tensor] = Tensor.clone) -> nn.Module:
    """A copy without parallel or compiled wrappers, whose parameters are `weights(original)`."""
    with torch.inference_mode(False), torch.no_grad():
        return _Copier(weights).copy(model)


def unwrapped(model: nn.Module) -> nn.Module:
    if type(model) in (nn.DataParallel, nn.parallel.DistributedDataParallel):
        return unwrapped(model.get_submodule("module"))
    is_compiled = "_orig_mod" in model._modules
    return unwrapped(model.get_submodule("_orig_mod")) if is_compiled else model


class _Copier:
    def __init__(self, weights: Callable[[Tensor], Tensor]):
        self.weights = weights
        self.copies: dict[int, Any] = {}

    def copy(self, value: Any) -> Any:
        if isinstance(value, _PLAIN):
            return value
        if id(value) not in self.copies:
            is_empty = type(value) in _TABLES and not value  # as most of a module's hooks are
            self.copies[id(value)] = value.copy() if is_empty else self._new(value)
        return self.copies[id(value)]

    def _new(self, value: Any) -> Any:
        if is_lazy(value):
            lazy: Any = type(value)
            return lazy(value.requires_grad, value.device, value.dtype)
        if isinstance(value, nn.Parameter):
            weights = value.clone() if value.is_inference() else value.detach()
            return nn.Parameter(self.weights(weights), value.requires_grad)
        if isinstance(value, Tensor):
            return value.detach().clone()
        if isinstance(value, torch.jit.ScriptModule | RemovableHandle):
            return copy.deepcopy(value, self.copies)
        if isinstance(value, nn.Module) and unwrapped(value) is not value:
            return self.copy(unwrapped(value))
        if isinstance(value, nn.Module | SimpleNamespace):
            base = object if isinstance(value, nn.Module) else SimpleNamespace
            new = self.copies[id(value)] = base.__new__(type(value))
            # Hooks come last, since they may refer to the other attributes.
            names = sorted(vars(value), key=lambda name: name.startswith("_"))
            vars(new).update({name: self.copy(vars(value)[name]) for name in names})
            vars(new).pop("_compiled_call_impl", None)
            return new
        if isinstance(value, _CODE):
            return self._rebound(value)
        return self._container(value)

    def _container(self, value: Any) -> Any:
        if type(value) is tuple:
            return tuple(map(self.copy, value))
        if not isinstance(value, dict | list | set | deque):
            return value
        new: Any = value.copy() if type(value) in (dict, OrderedDict) else copy.copy(value)
        self.copies[id(value)] = new
        if not isinstance(value, set):
            for key, item in value.items() if isinstance(value, dict) else enumerate(value):
                if isinstance(key, nn.Module):
                    new[self.copy(key)] = self.copy(new.pop(key))
                elif (copied := self.copy(item)) is not item:
                    new[key] = copied
        return new

    def _rebound(self, code: Any) -> Any:
        """A method, partial or closure that refers to the copy where it did to the original."""
        if isinstance(code, MethodType):
            return MethodType(self.copy(code.__func__), self._reference(code.__self__))
        if isinstance(code, partial):
            keywords = {name: self._reference(each) for name, each in code.keywords.items()}
            return partial(self.copy(code.func), *map(self._reference, code.args), **keywords)

        self.copies[id(code)] = code  # in case it calls itself
        cells = tuple(map(self._cell, code.__closure__ or ()))
        defaults = tuple(map(self._reference, code.__defaults__ or ()))
        used = {name: code.__globals__.get(name) for name in code.__code__.co_names}
        named = {name: value for name, value in used.items() if _is_model_part(value)}
        before = (code.__closure__ or ()) + (code.__defaults__ or ())
        if not named and list(map(id, cells + defaults)) == list(map(id, before)):
            return code
        # In a notebook, a wrapped method may be a global variable.
        names = code.__globals__
        scope = names | {k: self.copy(v) for k, v in named.items()} if named else names
        function = FunctionType(code.__code__, scope, code.__name__, defaults, cells)
        function.__kwdefaults__ = code.__kwdefaults__
        vars(function).update(vars(code))
        return function

    def _cell(self, cell: CellType) -> CellType:
        try:
            content = cell.cell_contents
        except ValueError:  # a variable that is not assigned yet
            return cell
        new = self._reference(content)
        return cell if new is content else CellType(new)

    def _reference(self, value: Any) -> Any:
        """What code refers to is copied only if it is the model's. A hook's own list is not."""
        is_part = isinstance(value, (nn.Module, nn.Parameter, *_CODE)) or id(value) in self.copies
        return self.copy(value) if is_part else value


def _is_model_part(value: Any) -> bool:
    return isinstance(value.__self__ if isinstance(value, MethodType) else value, nn.Module)
