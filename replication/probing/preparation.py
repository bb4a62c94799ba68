"""Getting a user's model ready to be measured. Trials on a few samples settle each question."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import chain

import torch
from torch import Tensor, nn
from torch.nn.parameter import is_lazy

from replication.errors import BadInput
from replication.metrics.samples import warn
from replication.numerics import Elementwise, tf32
from replication.probing.arguments import Forward, Inputs, readings
from replication.probing.calls import WAY_OUT, Found, first_that_runs, parts_of
from replication.probing.copies import Copier, unwrapped
from replication.probing.distributed import keep_statistics_local, without_collectives
from replication.probing.inputs import read_inputs
from replication.probing.models import ModelFailed, Prepared, first_to_differ, same
from replication.probing.operations import WritesToWeights, read_only
from replication.probing.signals import with_signals
from replication.probing.surroundings import Surroundings


@contextmanager
def prepared(
    model: nn.Module,
    inputs: Inputs,
    forward: Forward | None = None,
    batch_size: int = 250,
    *,
    needs_output: bool = True,
) -> Iterator[Prepared]:
    """A copy of `model` that is a function of its inputs, with the role of each input known."""
    if not isinstance(model, nn.Module):
        raise BadInput(f"the model must be a torch.nn.Module, not {type(model).__name__}")
    if forward is not None and not callable(forward):
        raise BadInput(f"forward must be a function of a model and a batch, as in {WAY_OUT}")
    with (
        torch.inference_mode(False),
        torch.autocast("cpu", enabled=False),
        torch.autocast("cuda", enabled=False),
        tf32(False),  # for the backward passes too
        without_collectives(model),
    ):
        model, inputs = unwrapped(model), read_inputs(inputs)
        with (surroundings := Surroundings(model, forward, inputs)).kept():
            find = partial(_as_a_function, model, inputs, forward, batch_size, surroundings)
            try:
                ready, outputs = find(Tensor.detach)
            except WritesToWeights:  # as an embedding with `max_norm` does, or an adapter's `eval`
                ready, outputs = find(Tensor.clone)
            if needs_output and not ready.is_ours:
                _say_which_output(outputs)
            yield ready if ready.is_ours else with_signals(ready)


@torch.no_grad()
def _as_a_function(
    model: nn.Module,
    inputs: Inputs,
    forward: Forward | None,
    batch_size: int,
    surroundings: Surroundings,
    weights: Elementwise,
) -> Found:
    """With `Tensor.detach` the copy shares the weights, and stops before it writes to one."""
    copier = Copier(weights, surroundings.shared)
    copy = copier(model)
    keep_statistics_local(copy)
    in_training = {module for module in copy.modules() if getattr(module, "training", False)}

    def candidates() -> Iterator[Prepared]:
        for name, part in ({"": copy} if forward else parts_of(copy)).items():
            for arguments in readings(part, inputs, forward, is_part=bool(name)):
                arguments = arguments.copied(copier)
                surroundings.shared += copier.generators  # so that passes differ in their noise
                yield Prepared(part, name, arguments, surroundings, weights)

    with read_only(copier.parameters if weights is Tensor.detach else ()):
        _to_eval_mode(copy)
        ready, _ = found = first_that_runs(candidates(), batch_size)
        if ready.is_ours:
            return found
        if any(map(is_lazy, chain(copy.parameters(), copy.buffers()))):
            ready.call(ready.batch(ready.trial).copied(Copier(Tensor.detach, [*copy.modules()])))
        for module in _with_statistics(ready):
            buffers = [each for each in module.buffers(False) if each.is_floating_point()]
            is_untrained = all((each == 0).all() or (each == 1).all() for each in buffers)
            module.training = is_untrained or module in in_training
        _refuse_noise(ready)
    return found


def _to_eval_mode(copy: nn.Module) -> None:
    """By the model's own `eval`, which may fold an adapter in. Then no dropout stays on."""
    with suppress(NotImplementedError):  # an exported model has one mode
        copy.eval()
    for module in copy.modules():
        module.training = False


def _refuse_noise(ready: Prepared) -> None:
    passes = [partial(ready.run, ready.batch(ready.trial), seed=n % 2) for n in range(4)]
    tolerance = 0 if ready.device.type == "cpu" else 1e-3  # a GPU may add in any order
    if not same(passes[0](), passes[1](), tolerance):
        raise BadInput(
            f"the output of {first_to_differ(passes[2:], tolerance)} differs for the same input, "
            "even in eval mode; turn off the noise at or before it, or let forward= avoid it"
        )


def _say_which_output(outputs: list[str]) -> None:
    if not outputs:
        raise BadInput(
            f"the model returns no real numbers with an axis of samples; choose some by {WAY_OUT}"
        )
    if others := outputs[1:]:
        rest = ", ".join(others[:2]) + (f" or {len(others) - 2} more" if others[2:] else "")
        warn(f"{outputs[0]} is measured, and not {rest}; to choose, pass {WAY_OUT}")


def _with_statistics(ready: Prepared) -> list[nn.Module]:
    """Batchnorm, and every other module that updates its buffers in train mode only."""
    modules = dict(ready.model.named_modules())
    usual = [name for name, each in modules.items() if hasattr(each, "running_var")]
    others = [k for k, v in modules.items() if list(v.buffers(False)) and k not in usual]
    after = []
    for training in (False, True) if others else ():
        fresh = ready.copy()
        copied = dict(fresh.model.named_modules())
        for name in others:
            copied[name].training = training
        with suppress(ModelFailed):  # some models need labels in train mode
            fresh.call(fresh.batch(ready.trial))
            after.append({k: [b.to_dense() for b in copied[k].buffers(False)] for k in others})
    changed = [k for k in others if after[1:] and not all(map(same, after[0][k], after[1][k]))]
    return [modules[name] for name in usual + changed]
