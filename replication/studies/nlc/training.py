"""Sampled architectures, each trained at its own best step size (appendix C.3).

Variants repeat a sampled architecture, from the same initialisation, with one change.
"""

from collections.abc import Callable

import pandas as pd

from replication.config.settings import Setting, Size
from replication.config.values import number, one_of
from replication.errors import require_one_of
from replication.execution.tasks import Task
from replication.studies.nlc import other_families
from replication.studies.nlc.sample import (
    ALL_DATASETS,
    DATASETS,
    FAMILY,
    HOW_MANY,
    PARAMETERS,
    REPEATS,
    nth_architecture,
    paper_datasets,
    subset,
    traits,
)
from replication.studies.nlc.searching import (
    SEARCH_PATIENCE,
    VERSION,
    epoch_flops,
    train_architecture,
    typical_epochs,
    varied,
    with_outcomes,
)
from replication.studies.run import Run
from replication.training.optimisers import OPTIMISERS
from replication.training.schedule import Schedule
from replication.training.search import StoppingRule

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

DILUTED_ABOVE_NLC = 10
EXCESSIVE_DBC = 300  # where the paper's rule 2 begins


def task(run: Run, dataset: str, number: int, repeat: int = 0) -> Task:
    """The search for a data set's `number`-th architecture, as the paper samples it."""
    schedule, parameters = SCHEDULE(run), PARAMETERS(run)
    architecture, seed = nth_architecture(run, dataset, number, repeat)
    data = subset(run, dataset)
    place = {"dataset": dataset, "training_examples": data.train, "number": number}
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
        sources={"data": data},
        labels={"variant": "sampled", **place, "repeat": repeat, **traits(architecture)},
        flops=typical_epochs(schedule) * epoch_flops(parameters, data.train, data.validation),
        efficiency=0.6,
        tf32=run.tf32,
    )


def _sampled(run: Run) -> list[Task]:
    if family := FAMILY(run):
        return other_families.searches(run, family)
    counts = ARCHITECTURES(run)
    return [each for name in DATASETS(run) for each in _first(run, name, counts[name])]


def _first(run: Run, dataset: str, count: int) -> list[Task]:
    """The searches of the first `count` architectures, unless the settings leave them out."""
    count *= dataset in paper_datasets(run)
    return [task(run, dataset, n, repeat) for n in range(count) for repeat in range(REPEATS(run))]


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
        for each in finished_above(run, originals, "nlc", DILUTED_ABOVE_NLC)
    ]


def _high_bias_float64(run: Run) -> list[Task]:
    """Is it bias that stops these networks from training, or only float32's rounding of it?"""
    originals = finished_above(run, _high_bias(run), "dbc", EXCESSIVE_DBC)
    return [varied(each, "high bias, float64", dtype="float64") for each in originals]


def finished_above(run: Run, tasks: list[Task], metric: str, bound: float) -> list[Task]:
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
    """A row for each network of `variant`, or none if it has no networks.

    variant, dataset, training_examples, number, repeat, width, parameters
    depth, activation, dilution, normalisation, skip_strength
    nlc, gsc, dbc, resolved, weighted_nlc                  before training
    nlc_after, resolved_after, weighted_nlc_after          after it
    train_error, validation_error, test_error, step_size   of the best run, stopped early
    last_train_error, last_test_error                      of that run before its first rewind
    chance_error, at_chance, outcome, runs, epochs, diverged_runs, best_step_at_end, engine

    Another `family` has its networks' `traits` in place of the second line and the width, and
    adds `family`, `optimiser` and `failure`.
    """
    if variant in CHOSEN_FROM:
        results(run, CHOSEN_FROM[variant])
    return searched(run, tasks(run, variant), __name__)


def searched(run: Run, searches: list[Task], study: str) -> pd.DataFrame:
    """The columns of `results` for any `searches` of the module `study`, even if there are none."""
    if not searches:
        return results(run)[:0]
    networks = with_outcomes(run.compute(searches, study))
    if len(failed := networks[networks.outcome == "failed"]):
        run.say_once(f"{len(failed)} networks failed, the first with {failed.failure.iloc[0]}")
    return networks


def paired(run: Run, variant: str) -> pd.DataFrame:
    """A variant's rows, each with its original's NLC and test error as `original_…`."""
    if variant == "Adam":  # whose originals have SGD, whichever optimiser the run has
        searches = [varied(each, "SGD", optimiser="SGD") for each in _adam(run)]
        originals = searched(run, searches, __name__)
    else:
        originals = results(run)
    return beside(results(run, variant), originals)


def beside(networks: pd.DataFrame, originals: pd.DataFrame) -> pd.DataFrame:
    originals = originals[["dataset", "number", "repeat", "nlc", "test_error"]]
    originals = originals.rename(columns={"nlc": "original_nlc", "test_error": "original_error"})
    return networks.merge(originals, on=["dataset", "number", "repeat"])


def high_bias(run: Run) -> pd.DataFrame:
    return results(run, "high bias")


def high_bias_in_float64(run: Run) -> pd.DataFrame:
    return results(run, "high bias, float64")


def with_adam(run: Run) -> pd.DataFrame:
    return paired(run, "Adam")


def diluted(run: Run) -> pd.DataFrame:
    return paired(run, "diluted")
