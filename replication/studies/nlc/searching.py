"""One step-size search (appendix C.3) as a task: its work, its record, and its row in a table."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import nn

from replication.datasets.dataset import Dataset, Split
from replication.errors import is_out_of_memory
from replication.execution.tasks import Result, Task
from replication.networks.architecture import Architecture, parameter_count
from replication.networks.families.family import BuiltInNetwork, OwnNetwork, traits_of
from replication.networks.mlp import MLP
from replication.numerics import float64_device
from replication.own_code import cause
from replication.probing.nlc import measure_nonlinearity
from replication.studies.nlc.sample import build, coefficients, traits, unresolved_last
from replication.training.problem import (
    Network,
    Problem,
    classification_error,
    make_problem,
    widest_batch,
)
from replication.training.schedule import Schedule
from replication.training.search import Search, StoppingRule, search_step_size
from replication.training.shared_card import trainer_and_device
from replication.training.trainer import train

VERSION = 1
SEARCH_PATIENCE = {"mnist": 2, "waveform": 4, "cifar10": 2}
CHANCE_MARGIN = 0.05  # a network must beat always guessing one class by this much to have trained
WEIGHTED_INPUTS = 1000  # of the training set, for the covariance-weighted NLC
FAMILY_INPUTS = 250  # on which another family's networks are measured, since float64 is slow there
TYPICAL_RUNS = 8  # of a search; with the next, for estimates where none like it is recorded
TYPICAL_OVERRUN = 1.5  # epochs of a run, over the fewest that the schedule allows

RUNS = ["run_step_sizes", "run_errors", "run_epochs", "run_diverged"]
# Columns that older records lack, that another family may lack, and that a failed network lacks.
OPTIONAL = ("last_train_error", "last_test_error", "weighted_nlc", "weighted_nlc_after", "engine")
TRAITS = ("width", "activation", "dilution", "normalisation", "skip_strength")  # of the paper's
MEASURED = ("nlc", "gsc", "dbc", "nlc_after", "train_error", "validation_error", "test_error")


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
    """The search for one of the paper's networks, which is measured on its whole training set."""
    search = partial(search_step_size, rule=rule, batched=batched)
    if not batched:
        trainer, device = trainer_and_device(
            architecture, data.classes, schedule, optimiser, dtype, device
        )
        search = partial(search, trainer=trainer)
    network = build(architecture, parameters, seed, data, device)
    device = float64_device(device) if dtype == "float64" else device
    result = _search(network, data, data.train, schedule, search, optimiser, dtype, seed, device)
    count = parameter_count(network.widths)
    flops = result["cost"]["epochs"] * epoch_flops(count, len(data.train), len(data.validation))
    result["cost"]["flops"] = flops
    return {"width": network.widths[1], "parameters": count} | result


def train_family_network(
    member: BuiltInNetwork | OwnNetwork,
    schedule: Schedule,
    rule: StoppingRule,
    optimiser: str,
    seed: int,
    data: Dataset,
    device: torch.device,
) -> Result:
    """The search for a network of another family. If its code raises, that is its `failure`."""
    network = member.build(seed, data.shape, data.classes).to(device)
    count = sum(each.numel() for each in network.parameters() if not nn.parameter.is_lazy(each))
    known = {"traits": traits_of(network), "parameters": count, "optimiser": optimiser}
    measured = data.train.take(range(min(FAMILY_INPUTS, len(data.train))))
    try:
        search = partial(search_step_size, rule=rule)
        result = _search(
            network, data, measured, schedule, search, optimiser, "float32", seed, device
        )
    except Exception as error:  # it may be the reader's code, and raise anything
        if is_out_of_memory(error):  # which says something of the machine, and not of the network
            raise
        result = dict.fromkeys((*MEASURED, "step_size"), math.nan) | {each: [] for each in RUNS}
        result |= {"resolved": False, "resolved_after": False, "chance_error": _chance(data.test)}
        return known | result | {"failure": cause(error)}
    return known | result | {"failure": ""}


def _search(
    network: nn.Module,
    data: Dataset,
    measured: Split,
    schedule: Schedule,
    run_search: Callable[[Problem], Search],
    optimiser: str,
    dtype: str,
    seed: int,
    device: torch.device,
) -> Result:
    """Search for the step size in `dtype`; measure before and after in float64.

    The `last_` errors are those of the best run's last state before it was first rewound, which
    early stopping has not chosen. Every other value is that of the early-stopped network.
    """
    batch_size = widest_batch(network, schedule.batch_size)
    before = measure_nonlinearity(network, measured.inputs, measured.labels, batch_size)

    kind = getattr(torch, dtype)
    problem = make_problem(
        network, data.train, data.validation, schedule, optimiser, kind, device, seed
    )
    search = run_search(problem)
    trained, last = search.best.network(network), search.best.unrewound_network(network)
    after = measure_nonlinearity(trained, measured.inputs, measured.labels, batch_size)

    def weighted_nlc(model: nn.Module) -> float:
        inputs = measured.inputs[:WEIGHTED_INPUTS]
        return measure_nonlinearity(model, inputs, None, batch_size, covariance_weighted=True).nlc

    runs = [run.progress for run in search.runs]
    return {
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
        "chance_error": _chance(data.test),
        "step_size": search.best.progress.step_size,
        "run_step_sizes": [float(f"{run.step_size:.6g}") for run in runs],
        "run_errors": [run.error for run in runs],
        "run_epochs": [run.epochs for run in runs],
        "run_diverged": [run.diverged for run in runs],
        "cost": {"epochs": search.epochs},
    }


def _chance(test: Split) -> float:
    return 1 - int(test.labels.bincount().max()) / len(test)


def epoch_flops(parameters: int, train: int, validation: int) -> int:
    """Three products with each weight matrix for a training example, one for validation."""
    return 2 * parameters * (3 * train + validation)


def typical_epochs(schedule: Schedule) -> float:
    """Of a whole search."""
    fewest = schedule.first_patience + schedule.divisions * schedule.later_patience
    return TYPICAL_RUNS * TYPICAL_OVERRUN * fewest


def varied(original: Task, variant: str, **changes: Any) -> Task:
    """A search for one of the paper's networks, with some of its settings changed."""
    settings = original.settings | changes
    labels = original.labels | {"variant": variant} | traits(settings["architecture"])
    flops = original.flops * settings["parameters"] / original.settings["parameters"]
    return replace(original, settings=settings, labels=labels, flops=flops)


def derived(
    search: Task, study: str, function: Callable[..., Result], version: int, *same: str, **more: Any
) -> Task:
    """A task of another `study` for the network of `search`, with the `same` further settings."""
    network = ("member",) if "member" in search.settings else ("architecture", "parameters")
    settings = {name: search.settings[name] for name in (*network, "seed", *same)} | more
    return replace(search, study=study, version=version, function=function, settings=settings)


def best_run_again(
    search: Task,
    found: Result,
    study: str,
    function: Callable[..., Result],
    version: int,
    **more: Any,
) -> Task:
    """A task that trains the network of `search` once more, at the step size that it `found`."""
    more["step_size"] = found["step_size"]
    task = derived(search, study, function, version, "schedule", "optimiser", **more)
    return replace(task, flops=search.flops / TYPICAL_RUNS)


def network_of(search: Task, data: Dataset, device: torch.device) -> nn.Module:
    """The float64 network that `search` starts from."""
    settings, seed = search.settings, search.settings["seed"]
    if "member" in settings:
        network = settings["member"].build(seed, data.shape, data.classes)
        return network.to(float64_device(device), torch.float64)
    return build(settings["architecture"], settings["parameters"], seed, data, device)


def trained_again(
    network: Network,
    schedule: Schedule,
    optimiser: str,
    step_size: float,
    seed: int,
    data: Dataset,
    device: torch.device,
) -> Network:
    """A copy of the untrained `network` after one run of its search, stopped early."""
    trainer = None
    if isinstance(network, MLP):
        trainer, device = trainer_and_device(
            network.architecture, data.classes, schedule, optimiser, "float32", device
        )
    problem = make_problem(
        network, data.train, data.validation, schedule, optimiser, device=device, seed=seed
    )
    return (trainer or train)(problem, [step_size])[0].network(network)


def margin(chance_error: Any) -> Any:
    """By how much a network must beat chance: less where one class is most of the data."""
    return np.minimum(CHANCE_MARGIN, chance_error / 5)


def with_outcomes(frame: pd.DataFrame) -> pd.DataFrame:
    """Sum up each search. Its `outcome` is trained, at chance, diverged, unresolved or failed."""
    if "traits" in frame:
        own = pd.DataFrame(frame.traits.tolist(), frame.index)
        frame = frame.drop(columns="traits").join(own[own.columns.difference(frame.columns, False)])
    at_chance = ~(frame.test_error < frame.chance_error - margin(frame.chance_error))
    outcome = at_chance.map({True: "at chance", False: "trained"})
    outcome[at_chance & frame.run_diverged.map(all)] = "diverged"
    outcome[~frame.resolved] = "unresolved"
    runs = frame.run_errors.map(len)
    outcome[runs == 0] = "failed"
    best_run = frame.run_errors.map(lambda errors: np.argmin(errors or [0]))
    return (
        unresolved_last(frame)
        .assign(
            **{name: np.nan for name in (*OPTIONAL, *TRAITS) if name not in frame},
            at_chance=at_chance,
            outcome=outcome,
            runs=runs,
            epochs=frame.run_epochs.map(sum),
            diverged_runs=frame.run_diverged.map(sum),
            best_step_at_end=(best_run == 0) | (best_run == runs - 1),
        )
        .drop(columns=RUNS)
    )
