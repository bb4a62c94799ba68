"""The paper's title: do networks of high NLC fit their training set and fail on the test set?

The paper's protocol gives up on a run whose validation error does not fall, perhaps before it
could fit. So the new waveform-noise networks of high NLC are also trained for training error alone.
"""

from dataclasses import replace

import pandas as pd
import torch

from replication.datasets.dataset import Dataset
from replication.execution.tasks import Result, Task
from replication.networks.architecture import Architecture
from replication.studies.nlc import held_out, scale, training
from replication.studies.nlc.sample import (
    PARAMETERS,
    build,
)
from replication.studies.run import Run
from replication.training.problem import classification_error, make_problem
from replication.training.schedule import Schedule
from replication.training.search import StoppingRule, search_step_size

VERSION = 1
HIGH_NLC = 10
MOST_EPOCHS = 150
ERRORS = ["last_train_error", "last_test_error", "fitted_train_error", "fitted_test_error"]


def train_to_fit(
    architecture: Architecture,
    parameters: int,
    schedule: Schedule,
    rule: StoppingRule,
    seed: int,
    data: Dataset,
    device: torch.device,
) -> Result:
    """The paper's search, with the training set in the validation set's place."""
    network = build(architecture, parameters, seed, data, device)
    problem = make_problem(network, data.train, data.train, schedule, device=device, seed=seed)
    search = search_step_size(problem, rule)
    fitted = search.best.network(network)
    flops = search.epochs * training.epoch_flops(parameters, len(data.train), len(data.train))
    return {
        "fitted_train_error": classification_error(fitted, data.train, schedule.batch_size),
        "fitted_test_error": classification_error(fitted, data.test, schedule.batch_size),
        "cost": {"epochs": search.epochs, "flops": flops},
    }


def _to_fit(search: Task) -> Task:
    settings = {
        name: search.settings[name] for name in ("architecture", "parameters", "rule", "seed")
    }
    schedule = search.settings["schedule"]
    settings["schedule"] = replace(schedule, most_epochs=schedule.most_epochs or MOST_EPOCHS)
    return replace(
        search, study="overfitting", version=VERSION, function=train_to_fit, settings=settings
    )


def tasks(run: Run) -> list[Task]:
    """One task for each held-out waveform-noise network of high NLC whose search has finished."""
    waveform = [each for each in held_out.tasks(run) if each.labels["dataset"] == "waveform"]
    return [
        _to_fit(search)
        for search, result in run.finished(waveform)
        if result["nlc"] > HIGH_NLC and result["dbc"] <= training.EXCESSIVE_DBC
    ]


def results(run: Run, full_size: bool = False) -> pd.DataFrame:
    """The columns of `training.results`, for each network whose record has a last state.

    last_train_error, last_test_error      of the chosen run, before its first rewind
    fitted_train_error, fitted_test_error  of the search for training error, if it had one
    best_error                             the lowest test error of its `data`

    With `full_size`, the searches at the paper's size follow, if the run's own are smaller.
    """
    networks = pd.concat([training.results(run), held_out.results(run)], ignore_index=True)
    network = ["dataset", "number"]
    if wanted := tasks(run):
        networks = networks.merge(
            run.compute(wanted, __name__)[network + ERRORS[2:]], "left", network
        )
    if full_size and PARAMETERS(run) < scale.FULL_SIZE:
        networks = scale.named_apart(pd.concat([networks, scale.full_size(run)], ignore_index=True))
    best = networks.groupby("data").test_error.transform("min")
    networks = networks.assign(**networks.reindex(columns=ERRORS), best_error=best)
    return networks.dropna(subset=ERRORS[:2]).assign(changed=run.changes_to(__name__))
