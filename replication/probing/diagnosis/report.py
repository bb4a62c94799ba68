"""`diagnose`: the faults of a model that will not train, as a table."""

import pandas as pd
from torch import nn

from replication.probing.arguments import Inputs
from replication.probing.diagnosis import sharpness, signal
from replication.probing.diagnosis.advice import Finding
from replication.probing.diagnosis.steps import Step
from replication.probing.diagnosis.tracing import trace

WORST_FIRST = ("collapse", "explosion", "high NLC", "dead units")


def diagnose(model: nn.Module, inputs: Inputs, *, batch_size: int = 64) -> pd.DataFrame:
    """Find why `model` will not train, and say what to change.

    Parameters
    ----------
    model : nn.Module
        A copy of it runs, so the model is left as it was.
    inputs : tensor, tuple, dict or DataLoader
        As for `nonlinearity_coefficient`. A hundred real training inputs are enough.
    batch_size : int
        How many inputs run at a time. Batchnorm takes its statistics over so many.

    Returns
    -------
    DataFrame
        A row for each finding, worst first, and no row for a healthy model. `module` is a name
        from `model.named_modules()`, and `advice` names a change that can be made. `problem` and
        `value` are one of these:

        - "high NLC": how many times this place multiplies the covariance-weighted NLC.
        - "collapse": the output's DBC, or 1 / spread of a signal that fades to 0.
        - "dead units": the share of the layer's units that never respond.
        - "explosion": the output's spread.
        - "not finite": NaN.

    Examples
    --------
    >>> import torch
    >>> model = nn.Sequential(nn.Linear(8, 32), nn.ReLU(), nn.Linear(32, 2))
    >>> inputs = torch.randn(200, 8)
    >>> diagnose(model, inputs).empty
    True
    >>> _ = nn.init.constant_(model[0].bias, -10)
    >>> found = diagnose(model, inputs)
    >>> found[["module", "problem", "value"]]
      module     problem  value
    0      1  dead units    1.0
    1      1    collapse    inf
    >>> found.advice[0].partition("flat. ")[2]
    'To cure it, set `0.bias` to 0.'
    """
    rows = findings(trace(model, inputs, batch_size))
    kinds = {"module": str, "problem": str, "value": float, "advice": str}
    return pd.DataFrame(rows, columns=list(Finding._fields)).astype(kinds)


def findings(steps: list[Step]) -> list[Finding]:
    """Worst first. Dead units come before a collapse that they cause."""
    if steps[-1].has_nan:
        return [signal.not_finite(steps[-1])]
    path = signal.main_path(steps[-1])
    found, onset, last = list(signal.explosion(signal.logits(path))), None, path[-1]
    if collapse := signal.collapse(signal.logits(path), steps):
        onset, finding = collapse
        found.append(finding)
        last = path[max(path.index(onset) - 1, 0)]  # after it, rounding hides the NLC
    found += [*sharpness.high_nlc(last, steps), *signal.dead_units(steps, onset)]

    def rank(finding: Finding) -> tuple[int, float]:
        is_fatal = collapse and finding.problem == "dead units"
        return -1 if is_fatal else WORST_FIRST.index(finding.problem), -finding.value

    return sorted(found, key=rank)
