"""Ours: how well several measures of an untrained network predict its test error.

Each rival gets its best form on the benchmark's first sample, and is judged on other networks.
"""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
import torch

from replication.datasets.dataset import Dataset
from replication.estimates import percentile_interval, resampled, spearman
from replication.execution.tasks import Result, Task
from replication.metrics import zero_cost
from replication.metrics.affinity import measure_affinity
from replication.metrics.layerwise import layerwise_metrics
from replication.networks.architecture import Architecture
from replication.studies.bridge.benchmark import SAMPLES
from replication.studies.nlc import scale, training
from replication.studies.nlc.sample import build
from replication.studies.run import Run

VERSION = 1
BATCH_SIZE = 250
NLC, BOTH_RULES = "NLC", "NLC with rule 2"
FIXED = (NLC, BOTH_RULES, "|log GSC|")  # their theory gives their form
NEW = "new networks"
ALL, TRAINED = "all networks", "networks that train"


def measure_rivals(
    architecture: Architecture, parameters: int, seed: int, data: Dataset, device: torch.device
) -> Result:
    """On one batch, for the very network that the training study starts from."""
    network = build(architecture, parameters, seed, data, device)
    inputs = data.train.inputs[:BATCH_SIZE].to(network.projection)
    layers = layerwise_metrics(network, inputs, data.train.labels[:BATCH_SIZE])
    with torch.no_grad():
        steps = pairwise(network.operations(inputs))
        pairs = [(x, y) for (_, x), (name, y) in steps if name == "activation"]
    scores = pd.Series([measure_affinity(x, y) if y.isfinite().all() else np.nan for x, y in pairs])
    return {
        "mean_affinity": float(scores.mean()),
        "min_affinity": float(scores.min()),
        "unscored_layers": int(scores.isna().sum()),
        "input_gvcs": float(layers.gvcs.iloc[0]),
        "output_correlation": float(layers.correlation.iloc[-1]),
    }


def measure_zero_cost(
    architecture: Architecture, parameters: int, seed: int, data: Dataset, device: torch.device
) -> Result:
    """On one batch, but for ZiCo, which compares several."""
    network = build(architecture, parameters, seed, data, device)
    count = zero_cost.ZICO_BATCHES * BATCH_SIZE
    inputs = data.train.inputs[:count].to(network.projection)
    labels = data.train.labels[:count].to(inputs.device)
    batch = inputs[:BATCH_SIZE], labels[:BATCH_SIZE]
    return {
        "grad_norm": zero_cost.grad_norm(network, *batch),
        "snip": zero_cost.snip(network, *batch),
        "synflow": zero_cost.synflow(network),
        "jacobian_covariance": zero_cost.jacobian_covariance(network, batch[0]),
        "zico": zero_cost.zico(network, inputs, labels),
    }


MEASUREMENTS: dict[str, Callable[..., Result]] = {
    "predictors": measure_rivals,
    "zero_cost": measure_zero_cost,
}


def _searches(run: Run, full_size: bool) -> list[Task]:
    """The full-size sample joins once it is whole."""
    large = SAMPLES["full size"](run) if full_size else []
    large = large if len(large) == scale.FULL_COUNT else []
    return [*SAMPLES["first"](run), *SAMPLES["new"](run), *large]


def _task(study: str, search: Task) -> Task:
    settings = {name: search.settings[name] for name in ("architecture", "parameters", "seed")}
    labels = {name: search.labels[name] for name in ("dataset", "number")}
    flops = 40 * settings["parameters"] * BATCH_SIZE
    return Task(study, VERSION, MEASUREMENTS[study], settings, search.sources, labels, flops)


def tasks(run: Run) -> list[Task]:
    return [_task(study, each) for each in _searches(run, True) for study in MEASUREMENTS]


def results(run: Run, full_size: bool = False) -> pd.DataFrame:
    """The columns of `training.results` and of the two measurements above.

    `variant` is "sampled" for the first sample, and "new" or "full size" for the others.
    """
    searches = _searches(run, full_size)
    networks = training.searched(run, searches, __name__)
    for study in MEASUREMENTS:
        rivals = run.compute([_task(study, each) for each in searches], __name__)
        networks = networks.join(rivals[rivals.columns.difference(networks.columns, sort=False)])
    return scale.named_apart(networks)


def with_full_size(run: Run) -> pd.DataFrame:
    return results(run, full_size=True)


def measures(networks: pd.DataFrame) -> pd.DataFrame:
    """A column for each predictor. Those that span orders of magnitude are logarithms.

    A column of the reader's own joins them if its name begins with `predictor_`. A network that
    float64 cannot resolve has no value in any.
    """
    n, own = networks, networks.filter(regex="^predictor_")
    with np.errstate(divide="ignore", invalid="ignore"):
        columns = {
            NLC: n.nlc,
            BOTH_RULES: n.nlc.where(n.dbc <= training.EXCESSIVE_DBC),
            "|log GSC|": np.abs(np.log(n.gsc)),
            "GVCS": np.log(n.input_gvcs),
            "Σ(1 − affinity)": (1 - n.mean_affinity) * (n.depth - 1),
            "mean affinity": n.mean_affinity,
            "minimum affinity": n.min_affinity,
            "depth": n.depth,
            "correlation": n.output_correlation,
            "grad-norm": np.log(n.grad_norm),
            "SNIP": np.log(n.snip),
            "SynFlow": np.log(n.synflow),
            "Jacobian covariance": -np.log(-n.jacobian_covariance),
            "ZiCo": n.zico,
        }
    table = pd.DataFrame(columns).join(own.rename(columns=lambda name: name.partition("_")[2]))
    return table.astype(float).where(n.resolved, axis=0)


def scores(networks: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Each predictor turned so that higher means a worse network, and its form on each data set.

    The form is "lower", "higher" or "nearer its centre" is better: whichever ranks the first
    sample's errors best. The centre is the median over that sample's best quarter. A network with
    no value is the worst.
    """
    table, forms = measures(networks), {}
    for dataset, rows in networks.groupby("dataset", sort=False):
        first = rows.test_error[rows.variant == "sampled"]
        best = first.index[first <= first.quantile(0.25)]
        forms[dataset] = dict.fromkeys(table, "lower")
        for name in table.columns.drop(list(FIXED)):
            values = table[name][rows.index]
            centre = values[best].dropna().quantile(0.5, "lower")
            candidates = {
                "lower": values,
                "higher": -values,
                "nearer its centre": (values - centre).abs(),
            }
            fits = {form: spearman(each[first.index], first) for form, each in candidates.items()}
            forms[dataset][name] = form = pd.Series(fits).fillna(-1).idxmax()
            table.loc[rows.index, name] = candidates[form]
    return table.fillna(np.inf), pd.DataFrame(forms)


def ranking(networks: pd.DataFrame) -> pd.DataFrame:
    """Each predictor's rank correlation with test error, and the NLC's lead over it.

    data                       a data set's first sample, which `chose_forms` and so flatters the
                               rivals; the full-size sample; or "new networks", pooled by their
                               percentiles on their own data set
    among                      all networks, or those that train
    held_out                   how many of its architectures had no part in that choice, at any size
    predictor, form
    value, low, high, n        the correlation
    lead, lead_low, lead_high  the NLC's less this one's, resampled on the same networks
    """
    table, forms = scores(networks)
    table["error"], rows = networks.test_error, []
    for among, chosen in ((ALL, networks), (TRAINED, networks[~networks.at_chance])):
        new = chosen[chosen.variant == "new"]
        for data, group in chosen.drop(new.index).groupby("data", sort=False):
            form, first = forms[group.dataset.iloc[0]], group.variant.iloc[0] == "sampled"
            rows += [
                {"data": data, "among": among, "chose_forms": first, "form": form[row["predictor"]]}
                | row
                | {"held_out": 0 if first else _unseen(group, networks)}
                for row in _correlations(table.loc[group.index])
            ]
        groups = table.loc[new.index].groupby(new.dataset)
        if (groups.error.nunique() > 1).any():  # else they have no order to predict
            percentiles = (groups.rank() - 0.5).div(groups.error.transform("size"), axis=0)
            rows += [
                {"data": NEW, "among": among, "chose_forms": False} | row | {"held_out": len(new)}
                for row in _correlations(percentiles)
            ]
    return pd.DataFrame(rows).assign(**networks.filter(["stand_in", "recorded", "changed"]).max())


def _unseen(group: pd.DataFrame, networks: pd.DataFrame) -> int:
    first = networks[(networks.variant == "sampled") & networks.dataset.isin(group.dataset)]
    return int((~group.number.isin(first.number)).sum())


def _correlations(table: pd.DataFrame) -> list[dict[str, Any]]:
    draws = {name: resampled(spearman, table[name], table.error) for name in table.columns[:-1]}
    return [
        {"predictor": name, **percentile_interval(values, len(table))._asdict()}
        | {"lead": lead.value, "lead_low": lead.low, "lead_high": lead.high}
        for name, values in draws.items()
        for lead in [percentile_interval(draws[NLC] - values, len(table))]
    ]
