"""Lowering a model's NLC by mixing its activations with a line (the NLC paper's section 5)."""

import math
import warnings
from collections import defaultdict

import torch
from scipy.optimize import brentq
from torch import Tensor, nn

from replication.errors import BadInput
from replication.metrics.samples import Samples
from replication.networks.diluted import Diluted, dilute_calls
from replication.probing.arguments import Inputs, read_once
from replication.probing.capture import Call, Watcher
from replication.probing.copies import copy_model
from replication.probing.models import prepared, run, warn_of_idle_batchnorm
from replication.probing.nlc import check_labels_match, measure_nonlinearity
from replication.probing.operations import ACTIVATIONS
from replication.probing.passes import MEMORY, TRIAL_SIZE

SHARES = (0.0, 0.25, 0.5, 0.75, 0.9, 1.0)  # tried in turn, since the NLC need not fall steadily
TOLERANCE = 2e-4  # of the share
HUGE = 1e3


def dilute(
    model: nn.Module,
    inputs: Inputs,
    target: float = 2.0,
    *,
    labels: Samples | None = None,
    batch_size: int = 250,
    covariance_weighted: bool = False,
    memory: float = MEMORY,
) -> nn.Module:
    """A copy of `model` whose NLC on `inputs` is `target`, or as it was if that is lower.

    Each activation τ(s) becomes (1 − λ)·τ(s) + λ·s, with one share λ for all. The copy trains and
    saves like any module, and holds λ in buffers called `linear_share`. Gates are left alone. If
    no λ reaches the target, there is a warning, and the copy has the lowest NLC that was found.

    The other arguments are those of `nonlinearity_coefficient`.
    """
    if not 0 < target < math.inf:
        raise BadInput(f"target must be a positive number, not {target}")
    check_labels_match(inputs, labels)
    inputs = read_once(model, inputs) if isinstance(model, nn.Module) else inputs
    diluted, buffers = _with_lines(model, inputs)
    warn_of_idle_batchnorm(model)

    tried: dict[float, float] = {}

    def set_share(share: float) -> None:
        for buffer in buffers:
            buffer.fill_(share)

    def excess(share: float) -> float:
        """log(NLC / target), where an NLC that cannot be resolved counts as huge."""
        if share not in tried:
            set_share(share)
            options = (labels, batch_size, covariance_weighted, memory)
            found = measure_nonlinearity(diluted, inputs, *options)
            tried[share] = math.log(found.nlc / target) if found.resolved and found.nlc else HUGE
        return tried[share]

    enough = next((step for step, share in enumerate(SHARES) if excess(share) <= 0), None)
    if enough is None:
        share = min(SHARES, key=excess)
        lowest = (
            "unresolved" if excess(share) == HUGE else f"{target * math.exp(excess(share)):.3g}"
        )
        warnings.warn(
            f"the target of {target:g} is out of reach: the lowest NLC is {lowest}, at a linear "
            f"share of {share:g}. Dilution leaves what comes from normalisation, attention, gates, "
            "pooling or correlated inputs",
            RuntimeWarning,
            stacklevel=2,
        )
    elif enough == 0:
        share = 0.0
    else:
        brentq(excess, SHARES[enough - 1], SHARES[enough], xtol=TOLERANCE)
        share = min(each for each, found in tried.items() if found <= 0)
    set_share(share)
    return diluted


def _with_lines(model: nn.Module, inputs: Inputs) -> tuple[nn.Module, list[Tensor]]:
    """A copy in which every activation that can be is diluted, and the buffers for the share."""
    with prepared(model, inputs, TRIAL_SIZE) as ready, torch.no_grad():
        batch = ready.batch(torch.arange(len(ready.arguments))[:TRIAL_SIZE])
        with (watcher := Watcher(batch)).watching(ready.model, ready.name):
            run(ready.model, batch, seed=0)
    watcher.warn_of_unseen()
    share = torch.zeros((), dtype=ready.dtype, device=ready.device)
    copy, by_module = copy_model(model), defaultdict(list)
    earlier = set(copy.buffers())
    for call in watcher.calls:
        by_module[call.site.module].append(call)

    wrapped, hooked, left = set(), {}, []
    for name, calls in by_module.items():
        module, functions = copy.get_submodule(name), _functions_to_dilute(calls)
        if all(call.is_module and not call.gate for call in calls):
            wrapped.add(module)
        elif functions and not isinstance(module, torch.jit.ScriptModule):
            hooked[name] = functions
        if module not in wrapped:
            left += [c for c in calls if not c.gate and c.operations[0] not in hooked.get(name, ())]
    if left:
        places = ", ".join(dict.fromkeys(call.site.module or "the model" for call in left))
        message = f"activations in {places} are left as they are; make each a module of its own"
        warnings.warn(message, RuntimeWarning, stacklevel=3)

    for name in by_module:
        if any(f"{name}.".startswith(f"{outer}.") or not outer for outer in hooked):
            dilute_calls(copy.get_submodule(name), hooked.get(name, ()), share)
    for parent in list(copy.modules()):
        if isinstance(parent, nn.TransformerEncoderLayer):
            parent.activation_relu_or_gelu = 0  # or its fast path would apply the plain function
        for name, child in list(parent._modules.items()):
            if child is not None and child in wrapped:
                setattr(parent, name, Diluted(child, share))
    copy = Diluted(copy, share) if copy in wrapped else copy
    return copy, [buffer for buffer in copy.buffers() if buffer not in earlier]


def _functions_to_dilute(calls: list[Call]) -> set[str]:
    """Those that one module calls, each time as a whole activation and never as a part or gate."""
    parts = {
        op for call in calls if call.gate or len(call.operations) > 1 for op in call.operations
    }
    return {call.operations[0] for call in calls} & ACTIVATIONS - parts
