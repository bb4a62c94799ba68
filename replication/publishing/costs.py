"""About how long a task takes: its matrix products, at a rate that is measured on this machine."""

import time
from collections.abc import Callable
from functools import cache
from itertools import chain
from pathlib import Path
from statistics import fmean

import torch

from replication.config import paths
from replication.datasets.classification import Subset
from replication.datasets.dataset import Split
from replication.estimates import FEWEST
from replication.execution.devices import one_thread, resolve_device
from replication.execution.tasks import Task
from replication.networks.activations import Activation
from replication.networks.architecture import Architecture, parameter_count
from replication.networks.mlp import MLP
from replication.numerics import generator
from replication.store.records import Store
from replication.studies.nlc.searching import epoch_flops
from replication.studies.run import Run
from replication.training.choice import choose_engine
from replication.training.cpu import flushed_denormals
from replication.training.problem import make_problem
from replication.training.replay import own_stream
from replication.training.schedule import Schedule

OVERHEAD, SEARCH_OVERHEAD = 0.1, 1.5  # seconds for each task, whatever its size

LONG_SEARCH = 2e12  # FLOPs from which it is worth loading the compiled engine to time it
SUSTAINED = 0.9  # of that trial's rate, by whole searches with their measurements
TYPICAL = Architecture(25, Activation("SELU", shift=0.2), "layer", skip_strength=1.0)
TYPICAL_RUNS = 5  # that a GPU trains together


def seconds(run: Run, task: Task) -> float:
    """For one job. Only training is timed on a GPU; the rest counts as if it ran on the CPU."""
    device, flops = "cpu" if run.scheduler else run.device, task.flops
    if task.study == "training":
        flops = search_flops(task)
        on_cpu = resolve_device(device).type == "cpu"
        if flops > LONG_SEARCH or not on_cpu:
            rate = _training_rate(device, task.settings["parameters"])
            return flops / (SUSTAINED * rate if on_cpu else rate)
    overhead = SEARCH_OVERHEAD if task.study == "training" else OVERHEAD
    return overhead + flops / (task.efficiency * _product_rate())


def search_flops(search: Task) -> float:
    """At the mean epochs of the recorded searches with its data set and schedule, if it has any.

    Those of its own size count alone, once there are a few.
    """
    data, parameters = search.sources["data"], search.settings["parameters"]
    if not isinstance(data, Subset):
        return search.flops
    by_size = _recorded_epochs(paths.RECORDED).get((data.entry.title, search.settings["schedule"]))
    if not by_size:
        return search.flops
    own_size = by_size.get(parameters, [])
    epochs = own_size if len(own_size) >= FEWEST else chain(*by_size.values())
    return fmean(epochs) * epoch_flops(parameters, data.train, data.validation)


@cache
def _recorded_epochs(folder: Path) -> dict[tuple[str, Schedule], dict[int, list[int]]]:
    """Each search's, by data set and schedule, and then by size."""
    epochs: dict[tuple[str, Schedule], dict[int, list[int]]] = {}
    for record in Store(folder, read_only=True).records("training"):
        settings = record["identity"]["settings"]
        kind = record["provenance"]["sources"]["data"], Schedule(**settings["schedule"])
        searches = epochs.setdefault(kind, {}).setdefault(settings["parameters"], [])
        searches.append(sum(record["result"]["run_epochs"]))
    return epochs


@cache
def _product_rate(size: int = 384) -> float:
    """FLOP/s of one core."""
    matrix = torch.ones(size, size)
    with one_thread():
        return 2 * size**3 / min(_time(lambda: matrix @ matrix) for _ in range(5))


@cache
def _training_rate(device: str, parameters: int, count: int = 500) -> float:
    """FLOP/s of a typical network, on noise."""
    rng, widths = generator("plan"), TYPICAL.widths_for_budget(334, 10, parameters)
    noise = Split.from_arrays(rng.standard_normal((count, 334)), rng.integers(10, size=count))
    with one_thread(), own_stream(target := resolve_device(device)):
        problem = make_problem(MLP(TYPICAL, widths, rng), noise, noise, Schedule(), device=target)
        engine = choose_engine(problem).start(problem, TYPICAL_RUNS)

        def epoch() -> list[float]:
            engine.train_epoch(0, [1e-6] * TYPICAL_RUNS)  # at 0, BLAS would skip the update
            return engine.validation_errors()

        with flushed_denormals():
            return TYPICAL_RUNS * epoch_flops(parameter_count(widths), count, count) / _time(epoch)


def _time(work: Callable[[], object]) -> float:
    work()  # the first call pays for allocation and compilation
    start = time.perf_counter()
    work()
    return time.perf_counter() - start
