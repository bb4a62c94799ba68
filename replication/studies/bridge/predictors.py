"""Ours: how well several measures of an untrained network predict its test error."""

from itertools import pairwise

import numpy as np
import pandas as pd
import torch

from replication.datasets.dataset import Dataset
from replication.estimates import bootstrap, spearman
from replication.metrics.affinity import measure_affinity
from replication.metrics.layerwise import layerwise_metrics
from replication.networks.architecture import Architecture
from replication.runtime.profiles import DATASETS
from replication.runtime.run import Run
from replication.runtime.tasks import Result, Task
from replication.studies.nlc import training
from replication.studies.nlc.sample import build, draw

VERSION = 1
BATCH_SIZE = 250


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


def tasks(run: Run) -> list[Task]:
    parameters = run.profile.parameters

    def task(dataset: str, number: int) -> Task:
        architecture, seed = draw(run, dataset, number)
        return Task(
            "predictors",
            VERSION,
            measure_rivals,
            {"architecture": architecture, "parameters": parameters, "seed": seed},
            sources={"data": run.subset(dataset)},
            labels={"dataset": dataset, "number": number},
            flops=40 * parameters * BATCH_SIZE,
        )

    return [task(name, n) for name in DATASETS for n in range(run.profile.architectures[name])]


def results(run: Run) -> pd.DataFrame:
    """The sampled networks' rows, with the rival measures."""
    rivals = run.compute(tasks(run)).drop(columns=["data", "stand_in", "recorded"])
    return training.results(run).merge(rivals, on=["dataset", "number"])


def oriented(networks: pd.DataFrame) -> pd.DataFrame:
    """A column for each predictor, turned so that its own theory expects a higher error."""
    return pd.DataFrame(
        {
            "NLC": networks.nlc,
            "1 − mean affinity": 1 - networks.mean_affinity,
            "1 − minimum affinity": 1 - networks.min_affinity,
            "GVCS": networks.input_gvcs,
            "|log GVCS|": np.abs(np.log(networks.input_gvcs)),  # vanishing is as bad as exploding
            "depth": networks.depth,
            "correlation": networks.output_correlation,
        }
    )


def ranking(networks: pd.DataFrame) -> pd.DataFrame:
    """Each predictor's rank correlation with test error, and the NLC's `lead` over it.

    Both have 95% intervals. The lead's comes from resampling the two on the same networks.
    """

    def lead(rival: np.ndarray, nlc: np.ndarray, error: np.ndarray) -> float:
        return spearman(nlc, error) - spearman(rival, error)

    rows = []
    for (data, stand_in, recorded), group in networks.groupby(
        ["data", "stand_in", "recorded"], sort=False
    ):
        for name, values in oriented(group).items():
            ahead = bootstrap(lead, values, group.nlc, group.test_error)
            rows.append(
                {"data": data, "predictor": name}
                | bootstrap(spearman, values, group.test_error)._asdict()
                | {"lead": ahead.value, "lead_low": ahead.low, "lead_high": ahead.high}
                | {"stand_in": stand_in, "recorded": recorded}
            )
    return pd.DataFrame(rows)
