"""Lowering a model's NLC by mixing its activations with a line (the NLC paper's section 5)."""

import math
import re
from collections import defaultdict

import torch
from scipy.optimize import brentq
from torch import Tensor, nn

from replication.errors import BadInput
from replication.metrics.samples import Samples, check_batch_size, warn
from replication.networks.diluted import dilute_in_place
from replication.numerics import batches
from replication.probing.arguments import Inputs, read_inputs
from replication.probing.capture import Call, Watcher
from replication.probing.copies import copy_model
from replication.probing.nlc import check_labels_match, measure_nonlinearity
from replication.probing.operations import ACTIVATIONS
from replication.probing.passes import MEMORY
from replication.probing.preparation import prepared

SHARES = (0.0, 0.25, 0.5, 0.75, 0.9, 1.0)  # tried in turn, since the NLC need not fall steadily
TOLERANCE = 2e-4  # of the share
HUGE = 1e3
WATCHED = 32  # samples in a pass that looks for activations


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
    """Lower a model's NLC, by turning each activation τ(s) into (1 − λ)·τ(s) + λ·s.

    Parameters
    ----------
    model, inputs, labels, batch_size, covariance_weighted, memory
        As for `nonlinearity_coefficient`.
    target : float
        The NLC to reach. If no λ reaches it, there is a warning, and the best λ is used.

    Returns
    -------
    torch.nn.Module
        A copy that trains and saves like any module. Its buffers called `linear_share` hold λ.

    Examples
    --------
    >>> round(float(dilute(nn.ReLU(), torch.randn(2000, 100), target=1.05).linear_share), 1)
    0.4
    """
    if not 0 < target < math.inf:
        raise BadInput(f"target must be a positive number, not {target}")
    check_labels_match(inputs, labels)
    check_batch_size(batch_size)
    inputs = read_inputs(inputs)
    diluted, buffers = _with_lines(model, inputs, min(batch_size, WATCHED))
    tried: dict[float, float] = {}

    def excess(share: float) -> float:
        """log(NLC / target), where an NLC that cannot be resolved counts as huge."""
        if share not in tried:
            for buffer in buffers:
                buffer.fill_(share)
            options = (labels, batch_size, covariance_weighted, memory)
            found = measure_nonlinearity(diluted, inputs, *options)
            tried[share] = math.log(found.nlc / target) if found.resolved and found.nlc else HUGE
        return tried[share]

    enough = next((step for step, share in enumerate(SHARES) if excess(share) <= 0), None)
    if enough is None:
        share = min(SHARES, key=excess)
        lowest = math.nan if excess(share) == HUGE else target * math.exp(excess(share))
        warn(
            f"the target of {target:g} is out of reach: the lowest NLC is {lowest:.3g}, with a "
            f"share of {share:g}. The rest is from normalisation, attention, gates or the inputs"
        )
    elif enough == 0:
        share = 0.0
    else:
        brentq(excess, SHARES[enough - 1], SHARES[enough], xtol=TOLERANCE)
        share = min(each for each, found in tried.items() if found <= 0)
    for buffer in buffers:
        buffer.fill_(share)
    return diluted


def _with_lines(model: nn.Module, inputs: Inputs, size: int) -> tuple[nn.Module, list[Tensor]]:
    """A copy in which every activation that can be is diluted, and the buffers for the share."""
    by_module, called = defaultdict(list), set()
    with prepared(model, inputs) as ready, torch.no_grad():
        for rows in batches(torch.arange(len(ready.arguments)), size):
            ready.run(ready.batch(rows), (watcher := Watcher(ready)).watching)
            called |= watcher.called
            for call in watcher.calls:
                by_module[call.site.module].append(call)

    copy, wrapped, hooked, left = copy_model(model), set(), {}, []
    # An expert that no input reached is diluted like one that differs only in its number.
    roles = {k: (type(v), re.sub(r"\d+", "", k)) for k, v in copy.named_modules()}
    usual = {roles[name]: calls for name, calls in by_module.items()}
    by_module |= {k: usual[role] for k, role in roles.items() if k not in called and role in usual}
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
        warn(f"activations in {places} are left as they are; make each a module of its own")
    share = torch.zeros((), dtype=ready.dtype, device=ready.device)
    return dilute_in_place(copy, wrapped, {k: hooked.get(k, set()) for k in by_module}, share)


def _functions_to_dilute(calls: list[Call]) -> set[str]:
    """The functions that a module calls only as whole activations, never as parts or gates."""
    parts = {op for c in calls if c.gate or len(c.operations) > 1 for op in c.operations}
    return {call.operations[0] for call in calls} & ACTIVATIONS - parts
