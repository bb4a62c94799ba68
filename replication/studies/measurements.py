"""All that the scorecard judges, gathered from the studies."""

from types import ModuleType
from typing import Any

import pandas as pd

from replication.studies.affinity import (
    activation_maps,
    deviations,
    gaussian_inputs,
    history,
    on_a_line,
    residual,
    second_batch,
    signatures,
    small_zoo,
    theorems,
)
from replication.studies.bridge import predictors
from replication.studies.nlc import (
    collapse,
    confounders,
    deep_relu,
    engines,
    follow_ups,
    held_out,
    informative_region,
    layerwise,
    lipschitz,
    nonlinearities,
    overfitting,
    principal_dimensions,
    relu_depth,
    sampler_frequencies,
    scale,
    training,
    transfer,
)
from replication.studies.run import Run


def results(run: Run) -> dict[str, Any]:
    """The fields of `claims.scorecard.Measurements`."""

    def unstored(study: ModuleType, frame: pd.DataFrame) -> pd.DataFrame:
        return frame.assign(changed=run.changes_to(study.__name__))

    return {
        "table1": relu_depth.results(run),
        "table2": nonlinearities.results(run),
        "analytic": unstored(nonlinearities, nonlinearities.analytic()),
        "sampler": unstored(sampler_frequencies, sampler_frequencies.results(run)),
        "principal_dimensions": principal_dimensions.results(run),
        "region": informative_region.results(run),
        "transfer": transfer.results(run),
        "layerwise": layerwise.results(run),
        "confounders": confounders.results(run),
        "sampled": training.results(run),
        "high_bias": training.results(run, "high bias"),
        "high_bias_float64": training.results(run, "high bias, float64"),
        "adam": training.paired(run, "Adam"),
        "diluted": training.paired(run, "diluted"),
        "follow_ups": follow_ups.results(run),
        "full_size": scale.full_size(run),
        "engines": engines.results(run),
        "by_size": scale.results(run),
        "held_out": held_out.results(run),
        "overfitting": overfitting.results(run),
        "collapse": collapse.results(run),
        "deep_relu": deep_relu.results(run),
        "lipschitz": unstored(lipschitz, lipschitz.results(run.seed)),
        "predictors": predictors.results(run),
        "theorems": unstored(theorems, theorems.results(run.seed)),
        "polynomials": unstored(on_a_line, on_a_line.polynomials(run.profile.powers)),
        "relu_domains": unstored(on_a_line, on_a_line.relu_domains()),
        "activation_maps": activation_maps.results(run),
        "pooling": gaussian_inputs.pooling(run),
        "shrinkage": gaussian_inputs.shrinkage(run),
        "batch_sizes": small_zoo.by_batch_size(run),
        "trainings": small_zoo.by_training(run),
        "imagenet_zoo": signatures.results(run),
        "small_zoo": small_zoo.results(run),
        "deviations": deviations.results(run),
        "history": history.results(run),
        "criteria": second_batch.results(run),
        "residual": residual.results(run),
    }
