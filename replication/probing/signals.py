"""Which of a model's arguments are its input f₀. Each is changed in turn, to see what it does."""

import torch
from torch import Tensor

from replication.errors import BadInput
from replication.metrics.samples import as_samples, warn
from replication.probing.arguments import LABELS
from replication.probing.models import Prepared, same
from replication.probing.padding import varies, without_masks

MOST_VARIED = 32  # samples on which an argument must do nothing, before it is left out of f₀
SWAMPS = 1e3  # a switch that moves the output this much more than the other inputs is a mask


def with_signals(ready: Prepared) -> Prepared:
    """Find the tensors that make up f₀: those that vary, move the output and are no masks."""
    varying = [name for name, each in ready.arguments.tensors.items() if varies(each)]
    sent = [name for name in varying if name not in ready.arguments.unsent]
    moving = [name for name in sent if len(sent) == 1 or _moves_the_output(ready, name)] or sent
    ready, masks = without_masks(ready, moving)
    arguments = ready.arguments
    tensors, real = arguments.tensors, arguments.real
    signals = [k for k in moving if k not in masks and varies(tensors[k], real.get(k))]
    if (last := arguments.may_be_labels) in signals:
        raise BadInput(f"the loader's last entry may be labels or {last}; let it yield dicts")
    expected = {*moving, *masks, *LABELS, last, f"entry {arguments.nesting.num_children}"}
    if not arguments.forward and (
        unused := [k for k in dict.fromkeys([*varying, *arguments.unsent]) if k not in expected]
    ):
        warn(f"the model does not use {', '.join(unused)}, so that is no part of its input")
    for name in signals:
        as_samples(arguments.tensors[name], name)
        ready = _real_if_it_can_be(ready, name)
    return ready.with_arguments(signals=tuple(signals) or arguments.signals)


def _with_other_values(ready: Prepared, name: str, rows: Tensor) -> Tensor | None:
    """The output for `rows`, if each has the argument `name` of a sample that differs in it."""
    tensor = ready.arguments.tensors[name]
    unlike = (tensor != tensor[0]).reshape(len(tensor), -1).any(1).cpu()
    others = torch.where(unlike, 0, unlike.int().argmax())
    return ready.output(rows, {name: tensor[others[rows]]})


def _moves_the_output(ready: Prepared, name: str) -> bool:
    count = len(ready.arguments)
    some = torch.linspace(0, count - 1, min(count, MOST_VARIED)).long()
    parts = [ready.trial] if ready.whole_batch else some.tensor_split(len(some) // len(ready.trial))
    return any(not same(ready.output(r), _with_other_values(ready, name, r), 0) for r in parts)


def refuse_masked_outputs(ready: Prepared) -> None:
    """Adding −10⁸ to the scores of forbidden actions, say, hides all that the model computes."""
    signals, tensors, rows = ready.arguments.signals, ready.arguments.tensors, ready.trial
    switches = [name for name in signals if len(tensors[name][rows].unique()) == 2]
    if len(signals) < 2 or not switches:
        return
    usual, moves = ready.output(rows), {}
    for name in signals:
        other = _with_other_values(ready, name, rows)
        if usual is None or other is None or usual.shape != other.shape:
            return
        moves[name] = float((other.double() - usual.double()).nan_to_num(0).abs().max())
    most = max(moves, key=moves.__getitem__)
    if most in switches and moves.pop(most) > SWAMPS * max(moves.values()):
        raise BadInput(
            f"{most} acts as a mask, and swamps the output; let forward= give the output before "
            "it is masked"
        )


def _real_if_it_can_be(ready: Prepared, name: str) -> Prepared:
    """An integer, such as a time step, is real if the model also responds to a fraction."""
    if ready.arguments.kinds[name].is_floating_point:
        return ready
    kind = torch.promote_types(ready.dtype or torch.float32, torch.float32)
    real, rows = ready.with_arguments(kinds=ready.arguments.kinds | {name: kind}), ready.trial
    if (output := real.output(rows)) is None or not same(output, ready.output(rows)):
        return ready
    whole = real.batch(rows).tensors[name]
    near, far = (real.output(rows, {name: whole + fraction}) for fraction in (0.125, 0.25))
    return ready if near is None or same(near, far, 0) else real
