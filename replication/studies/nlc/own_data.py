"""Figure 2 for a user's own classification data."""

import warnings
from dataclasses import replace
from itertools import count, islice

import pandas as pd

from replication.datasets.dataset import Dataset
from replication.datasets.user_data import OwnData
from replication.errors import BadInput
from replication.execution.tasks import Task
from replication.networks.architecture import Architecture, parameter_count
from replication.studies.nlc import searching, training
from replication.studies.nlc.sample import (
    PARAMETERS,
)
from replication.studies.run import Run

NARROWEST = 4  # hidden neurons; with fewer, the width decides the error and the NLC does not
NARROW = 8


def results(
    run: Run, data: OwnData, architectures: int, parameters: int | None = None
) -> pd.DataFrame:
    """A row for each architecture, with the columns of `training.results`.

    `parameters` is the budget of each network, and by default the run's.
    """
    wanted = searches(run, data, architectures, parameters or PARAMETERS(run))
    return searching.with_outcomes(run.compute(wanted, training.__name__))


def searches(run: Run, data: OwnData, architectures: int, parameters: int) -> list[Task]:
    """The searches of waveform-noise, which is a table too, moved to `data`.

    Architectures that are degenerate on `data` are passed over.
    """
    run.sources.refresh()
    dataset = run.sources.load(data)
    stream = (training.task(run, "waveform", number) for number in count())
    sound = (each for each in stream if not is_degenerate(each.settings["architecture"], dataset))
    resized = (searching.varied(each, "sampled", parameters=parameters) for each in sound)
    tasks = [
        replace(each, sources={"data": data}, labels=each.labels | {"dataset": "own"})
        for each in islice(resized, architectures)
    ]
    deepest = max((each.settings["architecture"] for each in tasks), key=lambda each: each.depth)
    _check_budget(deepest, dataset, parameters)
    return tasks


def is_degenerate(architecture: Architecture, data: Dataset) -> bool:
    """Layer norm keeps only the sign of two outputs' difference, or of a single input."""
    if architecture.normalisation != "layer":
        return False
    return data.classes == 2 or int(data.train.inputs.any(0).sum()) == 1


def _check_budget(deepest: Architecture, data: Dataset, parameters: int) -> None:
    width = deepest.widths_for_budget(data.features, data.classes, parameters)[1]
    needed = parameter_count(deepest.widths(data.features, 2 * NARROW, data.classes))
    message = (
        f"{parameters:,} parameters leave hidden layers {width} wide, with {data.features:,} "
        f"features and {data.classes:,} classes; --parameter-count {needed} makes them {2 * NARROW}"
    )
    if width < NARROWEST:
        raise BadInput(f"{message}, and the least is {NARROWEST}")
    if width < NARROW:
        warnings.warn(message, stacklevel=2)
