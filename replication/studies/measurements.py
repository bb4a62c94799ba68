"""All that the scorecard judges, gathered from the studies."""

from typing import Any

from replication.runtime.run import Run
from replication.studies.affinity import (
    activation_maps,
    deviations,
    gaussian_inputs,
    on_a_line,
    signatures,
    small_zoo,
    theorems,
)
from replication.studies.nlc import (
    confounders,
    follow_ups,
    informative_region,
    layerwise,
    nonlinearities,
    principal_dimensions,
    relu_depth,
    sampler_frequencies,
    training,
    transfer,
)


def results(run: Run) -> dict[str, Any]:
    """The fields of `claims.scorecard.Measurements`."""
    return {
        "table1": relu_depth.results(run),
        "table2": nonlinearities.results(run),
        "analytic": nonlinearities.analytic(),
        "sampler": sampler_frequencies.results(run),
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
        "theorems": theorems.results(run.seed),
        "polynomials": on_a_line.polynomials(),
        "relu_domains": on_a_line.relu_domains(),
        "activation_maps": activation_maps.results(run),
        "pooling": gaussian_inputs.pooling(run),
        "shrinkage": gaussian_inputs.shrinkage(run),
        "batch_sizes": small_zoo.by_batch_size(run),
        "trainings": small_zoo.by_training(run),
        "imagenet_zoo": signatures.results(run),
        "small_zoo": small_zoo.results(run),
        "deviations": deviations.results(run),
    }
