"""Lowering a model's NLC by mixing its activations with a line (the NLC paper's section 5)."""

import math
import warnings
from collections import defaultdict

import torch
from scipy.optimize import brentq
from torch import Tensor, nn

from replication.errors import BadInput
from replication.metrics.samples import Samples, check_batch_size
from replication.networks.diluted import Diluted, dilute_calls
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
    diluted, buffers = _with_lines(model, inputs, batch_size)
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


def _with_lines(model: nn.Module, inputs: Inputs, size: int) -> tuple[nn.Module, list[Tensor]]:
    """A copy in which every activation that can be is diluted, and the buffers for the share."""
    by_module, called = defaultdict(list), set()
    with prepared(model, inputs) as ready, torch.no_grad():
        for rows in batches(torch.arange(len(ready.arguments)), min(size, WATCHED)):
            watcher = Watcher(batch := ready.batch(rows))
            ready.run(batch, lambda copy, _: watcher.watching(copy, ready.name))  # noqa: B023
            called |= watcher.called
            for call in watcher.calls:
                by_module[call.site.module].append(call)
    watcher.warn_of_unseen()
    share, copy = torch.zeros((), dtype=ready.dtype, device=ready.device), copy_model(model)
    earlier = set(copy.buffers())

    wrapped, hooked, left = set(), {}, []
    for name, calls in by_module.items():
        module, functions = copy.get_submodule(name), _functions_to_dilute(calls)
        if all(call.is_module and not call.gate for call in calls):
            wrapped.add(module)
        elif functions and not isinstance(module, torch.jit.ScriptModule):
            hooked[name] = functions
        if module not in wrapped:
            left += [c for c in calls if not c.gate and c.operations[0] not in hooked.get(name, ())]
    # An expert that no input reached is diluted like the others.
    roles = {v: (type(v), k.rpartition(".")[2]) for k, v in copy.named_modules()}
    usual = {roles[each] for each in wrapped}
    wrapped |= {v for k, v in copy.named_modules() if k not in called and roles[v] in usual}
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
