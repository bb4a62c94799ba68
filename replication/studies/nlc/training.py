"""Sampled architectures, each trained at its own best step size (appendix C.3).

Variants repeat a sampled architecture, from the same random draws, with one change.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import torch

from replication.config.settings import Setting, Size
from replication.config.values import number, one_of
from replication.datasets.dataset import Dataset
from replication.errors import require_one_of
from replication.execution.tasks import Result, Task
from replication.networks.architecture import Architecture, parameter_count
from replication.networks.mlp import MLP
from replication.numerics import float64_device
from replication.probing.nlc import measure_nonlinearity
from replication.studies.nlc.sample import (
    ALL_DATASETS,
    DATASETS,
    HOW_MANY,
    PARAMETERS,
    SPLITS,
    build,
    coefficients,
    draw,
    subset,
    traits,
    unresolved_last,
)
from replication.studies.run import Run
from replication.training.optimisers import OPTIMISERS
from replication.training.problem import classification_error, make_problem
from replication.training.schedule import Schedule
from replication.training.search import StoppingRule, search_step_size

ARCHITECTURES = Size(
    dict.fromkeys(ALL_DATASETS, 250),
    standard={"mnist": 60, "waveform": 100, "cifar10": 60},
    quick={"mnist": 30, "waveform": 30, "cifar10": 36},  # a dozen with an NLC to dilute
    smoke=dict.fromkeys(ALL_DATASETS, 4),
    setting=HOW_MANY,
    apply=dict.fromkeys,
)
HIGH_BIAS_ARCHITECTURES = Size(250, standard=60, quick=12, smoke=2, setting=HOW_MANY)
ADAM_ARCHITECTURES = Size(250, standard=100, quick=12, smoke=2, setting=HOW_MANY)
SCHEDULE = Size(
    Schedule(),
    quick=Schedule(first_patience=4, later_patience=2, divisions=3, most_epochs=60),
    smoke=Schedule(first_patience=2, later_patience=1, divisions=1, most_epochs=4),
)
OPTIMISER = Size("SGD", setting=Setting("optimiser", one_of(OPTIMISERS)))
DILUTION = Size(0.9, setting=Setting("dilution", number(0.01, 0.999)))

VERSION = 1
SEARCH_PATIENCE = {"mnist": 2, "waveform": 4, "cifar10": 2}
DILUTED_ABOVE_NLC = 10
EXCESSIVE_DBC = 300  # where the paper's rule 2 begins
CHANCE_MARGIN = 0.05  # a network must beat always guessing one class by this much to have trained
# Columns that older records lack.
OPTIONAL = ("last_train_error", "last_test_error", "weighted_nlc", "weighted_nlc_after", "engine")
WEIGHTED_INPUTS = 1000  # of the training set, for the covariance-weighted NLC
TYPICAL_RUNS = 8  # of a search; with the next, for estimates where none like it is recorded
TYPICAL_OVERRUN = 1.5  # epochs of a run, over the fewest that the schedule allows


def train_architecture(
    architecture: Architecture,
    parameters: int,
    schedule: Schedule,
    rule: StoppingRule,
    optimiser: str,
    dtype: str,
    seed: int,
    data: Dataset,
    device: torch.device,
    batched: bool = False,
) -> Result:
    """Search for the step size in `dtype`; measure before and after in float64.

    The `last_` errors are those of the best run's last state before it was first rewound, which
    early stopping has not chosen. Every other value is that of the early-stopped network.
    """
    network = build(architecture, parameters, seed, data, device)
    batch_size = network.widest_batch(schedule.batch_size)
    before = measure_nonlinearity(network, data.train.inputs, data.train.labels, batch_size)

    device = float64_device(device) if dtype == "float64" else device
    problem = make_problem(
        network,
        data.train,
        data.validation,
        schedule,
        optimiser,
        getattr(torch, dtype),
        device,
        seed,
    )
    search = search_step_size(problem, rule, batched=batched)
    trained = search.best.network(network)
    after = measure_nonlinearity(trained, data.train.inputs, data.train.labels, batch_size)

    last = search.best.unrewound_network(network)

    def weighted_nlc(model: MLP) -> float:
        inputs = data.train.inputs[:WEIGHTED_INPUTS]
        return measure_nonlinearity(model, inputs, None, batch_size, covariance_weighted=True).nlc

    runs, count = [run.progress for run in search.runs], parameter_count(network.widths)
    return {
        "width": network.widths[1],
        "parameters": count,
        **coefficients(before),
        "nlc_after": after.nlc,
        "resolved_after": after.resolved,
        "train_error": classification_error(trained, data.train, schedule.batch_size),
        "validation_error": search.best.progress.error,
        "test_error": classification_error(trained, data.test, schedule.batch_size),
        "last_train_error": classification_error(last, data.train, schedule.batch_size),
        "last_test_error": classification_error(last, data.test, schedule.batch_size),
        "weighted_nlc": weighted_nlc(network),
        "weighted_nlc_after": weighted_nlc(trained),
        "engine": search.engine,
        "chance_error": 1 - int(data.test.labels.bincount().max()) / len(data.test),
        "step_size": search.best.progress.step_size,
        "run_step_sizes": [float(f"{run.step_size:.6g}") for run in runs],
        "run_errors": [run.error for run in runs],
        "run_epochs": [run.epochs for run in runs],
        "run_diverged": [run.diverged for run in runs],
        "cost": {
            "epochs": search.epochs,
            "flops": search.epochs * epoch_flops(count, len(data.train), len(data.validation)),
        },
    }


def epoch_flops(parameters: int, train: int, validation: int) -> int:
    """Three products with each weight matrix for a training example, one for validation."""
    return 2 * parameters * (3 * train + validation)


def task(run: Run, dataset: str, number: int) -> Task:
    """The search for a data set's `number`-th architecture, as sampled."""
    schedule, parameters = SCHEDULE(run), PARAMETERS(run)
    architecture, seed = draw(run, dataset, number)
    fewest_epochs = schedule.first_patience + schedule.divisions * schedule.later_patience
    epochs = TYPICAL_RUNS * TYPICAL_OVERRUN * fewest_epochs
    settings = {
        "architecture": architecture,
        "parameters": parameters,
        "schedule": schedule,
        "rule": StoppingRule(SEARCH_PATIENCE[dataset]),
        "optimiser": OPTIMISER(run),
        "dtype": "float32",
        "seed": seed,
    }
    return Task(
        "training",
        VERSION,
        train_architecture,
        settings,
        sources={"data": subset(run, dataset)},
        labels={"variant": "sampled", "dataset": dataset, "number": number, **traits(architecture)},
        flops=epochs * epoch_flops(parameters, *SPLITS(run)[dataset][:2]),
        efficiency=0.6,
        tf32=run.tf32,
    )


def varied(original: Task, variant: str, **changes: Any) -> Task:
    """`original` with some of its settings changed."""
    settings = original.settings | changes
    labels = original.labels | {"variant": variant} | traits(settings["architecture"])
    flops = original.flops * settings["parameters"] / original.settings["parameters"]
    return replace(original, settings=settings, labels=labels, flops=flops)


def _sampled(run: Run) -> list[Task]:
    counts = ARCHITECTURES(run)
    return [each for name in DATASETS(run) for each in _first(run, name, counts[name])]


def _first(run: Run, dataset: str, count: int) -> list[Task]:
    """The first `count` searches on a data set, unless the settings leave that data set out."""
    return [task(run, dataset, n) for n in range(count) if dataset in DATASETS(run)]


def _adam(run: Run) -> list[Task]:
    originals = _first(run, "waveform", ADAM_ARCHITECTURES(run))
    return [varied(each, "Adam", optimiser="Adam") for each in originals]


def _high_bias(run: Run) -> list[Task]:
    originals = _first(run, "cifar10", HIGH_BIAS_ARCHITECTURES(run))
    return [
        varied(each, "high bias", architecture=each.settings["architecture"].with_high_bias())
        for each in originals
    ]


def _diluted(run: Run) -> list[Task]:
    """On CIFAR-10, as in the paper; without it, on the last of the chosen data sets."""
    dataset, dilution = DATASETS(run)[-1], DILUTION(run)
    originals = _first(run, dataset, ARCHITECTURES(run)[dataset])
    return [
        varied(each, "diluted", architecture=each.settings["architecture"].diluted(dilution))
        for each in _finished_above(run, originals, "nlc", DILUTED_ABOVE_NLC)
    ]


def _high_bias_float64(run: Run) -> list[Task]:
    """Is it bias that stops these networks from training, or only float32's rounding of it?"""
    originals = _finished_above(run, _high_bias(run), "dbc", EXCESSIVE_DBC)
    return [varied(each, "high bias, float64", dtype="float64") for each in originals]


def _finished_above(run: Run, tasks: list[Task], metric: str, bound: float) -> list[Task]:
    return [each for each, result in run.finished(tasks) if result[metric] > bound]


VARIANTS: dict[str, Callable[[Run], list[Task]]] = {
    "sampled": _sampled,
    "Adam": _adam,
    "high bias": _high_bias,
    "diluted": _diluted,
    "high bias, float64": _high_bias_float64,
}
CHOSEN_FROM = {"diluted": "sampled", "high bias, float64": "high bias"}


def tasks(run: Run, variant: str | None = None) -> list[Task]:
    """The searches of one variant, or of all. A variant that is chosen by the results of another
    has searches only for the results that are finished."""
    if variant is not None:
        require_one_of("variant", variant, VARIANTS)
    return [each for name in VARIANTS if variant in (name, None) for each in VARIANTS[name](run)]


def results(run: Run, variant: str = "sampled") -> pd.DataFrame:
    """A row for each architecture of `variant`, or none if it has no architectures.

    variant, dataset, number, width, parameters
    depth, activation, dilution, normalisation, skip_strength
    nlc, gsc, dbc, resolved, weighted_nlc                  before training
    nlc_after, resolved_after, weighted_nlc_after          after it
    train_error, validation_error, test_error, step_size   of the best run, stopped early
    last_train_error, last_test_error                      of that run before its first rewind
    chance_error, at_chance, outcome, runs, epochs, diverged_runs, best_step_at_end, engine
    """
    if variant in CHOSEN_FROM:
        results(run, CHOSEN_FROM[variant])
    return searched(run, tasks(run, variant), __name__)


def searched(run: Run, searches: list[Task], study: str) -> pd.DataFrame:
    """The columns of `results` for any `searches` of the module `study`, even if there are none."""
    return with_outcomes(run.compute(searches, study)) if searches else results(run)[:0]


def margin(chance_error: Any) -> Any:
    """By how much a network must beat chance: less where one class is most of the data."""
    return np.minimum(CHANCE_MARGIN, chance_error / 5)


def with_outcomes(frame: pd.DataFrame) -> pd.DataFrame:
    """Sum up each search. Its `outcome` is trained, at chance, diverged or unresolved."""
    at_chance = frame.test_error >= frame.chance_error - margin(frame.chance_error)
    outcome = at_chance.map({True: "at chance", False: "trained"})
    outcome[at_chance & frame.run_diverged.map(all)] = "diverged"
    outcome[~frame.resolved] = "unresolved"
    best_rung = frame.run_errors.map(lambda errors: errors.index(min(errors)))
    return (
        unresolved_last(frame)
        .assign(
            **{name: np.nan for name in OPTIONAL if name not in frame},
            at_chance=at_chance,
            outcome=outcome,
            runs=frame.run_errors.map(len),
            epochs=frame.run_epochs.map(sum),
            diverged_runs=frame.run_diverged.map(sum),
            best_step_at_end=(best_rung == 0) | (best_rung == frame.run_errors.map(len) - 1),
        )
        .drop(columns=["run_step_sizes", "run_errors", "run_epochs", "run_diverged"])
    )


def paired(run: Run, variant: str) -> pd.DataFrame:
    """A variant's rows, each with its original's NLC and test error as `original_…`."""
    if variant == "Adam":  # whose originals have SGD, whichever optimiser the run has
        originals = run.compute([varied(each, "SGD", optimiser="SGD") for each in _adam(run)])
    else:
        originals = results(run)
    originals = originals.reindex(columns=["dataset", "number", "nlc", "test_error"])
    originals = originals.rename(columns={"nlc": "original_nlc", "test_error": "original_error"})
    return results(run, variant).merge(originals, on=["dataset", "number"])


def high_bias(run: Run) -> pd.DataFrame:
    return results(run, "high bias")


def high_bias_in_float64(run: Run) -> pd.DataFrame:
    return results(run, "high bias, float64")


def with_adam(run: Run) -> pd.DataFrame:
    return paired(run, "Adam")


def diluted(run: Run) -> pd.DataFrame:
    return paired(run, "diluted")
