"""Table 2: each nonlinearity alone, and in batchnorm networks of 2 and 49 layers."""

from collections.abc import Mapping

import pandas as pd
import torch

from replication.config.settings import Setting, Size
from replication.config.values import whole
from replication.execution.tasks import Task
from replication.metrics.approximability import linear_approximation_error, nlc_tau
from replication.networks.activations import NONLINEARITIES, Activation, Tau, function_of, name_of
from replication.networks.architecture import Architecture
from replication.numerics import Elementwise
from replication.studies.activations import ACTIVATIONS
from replication.studies.nlc import fixed_width
from replication.studies.run import Run

SHALLOW, DEEP = 2, 49
DEPTH = Size(DEEP, setting=Setting("depth", whole(3, 1000)))


def chosen(run: Run) -> tuple[Tau, ...]:
    return ACTIVATIONS(run) or tuple(NONLINEARITIES)


def functions(run: Run) -> dict[str, Elementwise]:
    """The table's activations, by name."""
    return {name_of(tau): function_of(tau) for tau in chosen(run)}


def tasks(run: Run) -> list[Task]:
    return [
        fixed_width.task(
            run, Architecture(depth, Activation(tau), "batch"), {"activation": name_of(tau)}
        )
        for depth in (DEPTH(run), SHALLOW)
        for tau in chosen(run)
    ]


def results(run: Run) -> pd.DataFrame:
    """A row for each activation, depth and initialisation.

    nlc, gsc, dbc, resolved, inputs   of the network
    nlc_tau, linear_error             of its activation alone
    """
    return run.compute(tasks(run), __name__).join(analytic(functions(run)), on="activation")


def analytic(functions: Mapping[str, Elementwise] = NONLINEARITIES) -> pd.DataFrame:
    """`nlc_tau` and `linear_error` by quadrature, indexed by nonlinearity."""
    rows = {
        name: {"nlc_tau": nlc_tau(tau), "linear_error": linear_approximation_error(tau)}
        for name, tau in functions.items()
    }
    return pd.DataFrame(rows).T


def exact(run: Run) -> pd.DataFrame:
    """`analytic`, for the run's activations."""
    return analytic(functions(run)).assign(changed=run.changes_to(__name__))


def table(measured: pd.DataFrame) -> pd.DataFrame:
    """The paper's five numeric rows. Those for networks are medians over initialisations."""
    alone = measured.groupby("activation", sort=False)[["nlc_tau", "linear_error"]].first()
    medians, deep = measured.groupby(["depth", "activation"]).nlc.median(), measured.depth.max()
    rows = {
        "NLC_τ(1)": alone.nlc_tau,
        f"batchnorm, L = {SHALLOW}": medians[SHALLOW],
        "linear approximation error": alone.linear_error,
        f"NLC_τ(1)^{deep - 1}": alone.nlc_tau ** (deep - 1),
        f"batchnorm, L = {deep}": medians[deep],
    }
    return pd.DataFrame(rows).T[list(alone.index)].rename_axis("metric").rename_axis(columns=None)


def curves(functions: Mapping[str, Elementwise] = NONLINEARITIES, reach: float = 2) -> pd.DataFrame:
    """A column for each function, indexed by s in [−reach, reach]."""
    s = torch.linspace(-reach, reach, 401, dtype=torch.float64)
    return pd.DataFrame({name: tau(s).numpy() for name, tau in functions.items()}, index=s.numpy())
