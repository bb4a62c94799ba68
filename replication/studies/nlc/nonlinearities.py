"""Table 2: each nonlinearity alone, and in batchnorm networks of 2 and 49 layers."""

import pandas as pd
import torch

from replication.metrics.approximability import linear_approximation_error, nlc_tau
from replication.networks.activations import NONLINEARITIES, Activation
from replication.networks.architecture import Architecture
from replication.numerics import Elementwise
from replication.runtime.run import Run
from replication.runtime.tasks import Task
from replication.studies.nlc import fixed_width

SHALLOW, DEEP = 2, 49


def tasks(run: Run) -> list[Task]:
    return [
        fixed_width.task(run, Architecture(depth, Activation(name), "batch"), {"activation": name})
        for depth in (DEEP, SHALLOW)
        for name in NONLINEARITIES
    ]


def results(run: Run) -> pd.DataFrame:
    """A row for each nonlinearity, depth and initialisation."""
    return run.compute(tasks(run))


def analytic() -> pd.DataFrame:
    """`nlc_tau` and `linear_error` by quadrature, indexed by nonlinearity."""
    rows = {
        name: {"nlc_tau": nlc_tau(tau), "linear_error": linear_approximation_error(tau)}
        for name, tau in NONLINEARITIES.items()
    }
    return pd.DataFrame(rows).T


def table(measured: pd.DataFrame) -> pd.DataFrame:
    """The paper's five numeric rows. Those for networks are medians over initialisations."""
    exact, medians = analytic(), measured.groupby(["depth", "activation"]).nlc.median()
    rows = {
        "NLC_τ(1)": exact.nlc_tau,
        f"batchnorm, L = {SHALLOW}": medians[SHALLOW],
        "linear approximation error": exact.linear_error,
        f"NLC_τ(1)^{DEEP - 1}": exact.nlc_tau ** (DEEP - 1),
        f"batchnorm, L = {DEEP}": medians[DEEP],
    }
    return (
        pd.DataFrame(rows).T[list(NONLINEARITIES)].rename_axis("metric").rename_axis(columns=None)
    )


def curves(functions: dict[str, Elementwise] = NONLINEARITIES, reach: float = 2) -> pd.DataFrame:
    """A column for each function, indexed by s in [−reach, reach]."""
    s = torch.linspace(-reach, reach, 401, dtype=torch.float64)
    return pd.DataFrame({name: tau(s).numpy() for name, tau in functions.items()}, index=s.numpy())
