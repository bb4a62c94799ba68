"""What a profile still has to do, and about how long that takes on this machine."""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import cache

import pandas as pd
import torch

from replication.datasets.classification import CATALOGUE
from replication.datasets.dataset import Split
from replication.errors import Unavailable
from replication.metrics.inputs import float64_device
from replication.metrics.nlc import measure_nonlinearity
from replication.networks.activations import Activation
from replication.networks.architecture import Architecture, parameter_count
from replication.networks.mlp import MLP
from replication.numerics import generator
from replication.runtime.devices import one_thread, resolve_device
from replication.runtime.profiles import DATASETS
from replication.runtime.requests import Source
from replication.runtime.run import Run
from replication.runtime.store import Record
from replication.runtime.tasks import Task
from replication.studies.nlc.training import epoch_flops
from replication.studies.registry import all_tasks
from replication.training.choice import choose_engine
from replication.training.engine import Engine
from replication.training.problem import make_problem
from replication.training.replay import own_stream

TYPICAL = Architecture(25, Activation("SELU", shift=0.2), "layer", skip_strength=1.0)
TYPICAL_COHORT = 5


class DryRun(Run):
    """A run that only looks. It downloads no data, and a task whose data is absent is not done."""

    def plan(self) -> pd.DataFrame:
        """Tasks done and left in each study, with the hours that one job would need for them."""
        self.sources.locations = replace(self.sources.locations, online=False)
        self.sources.stand_ins = not self.profile.downloads
        self.absent: set[Source] = set()
        device = resolve_device(self.device)

        @cache
        def rate(training: bool) -> float:
            with one_thread(), own_stream(device):
                return _training_rate(self, device) if training else _measuring_rate(device)

        rows = []
        for task in all_tasks(self):
            left = self.find(task) is None
            hours = task.flops / rate(task.study == "training") / 3600 if left else 0.0
            rows.append({"study": task.study, "done": not left, "left": left, "hours": hours})
        return pd.DataFrame(rows).groupby("study", sort=False).sum()

    def find(self, task: Task) -> Record | None:
        sources = set(task.sources.values())
        try:
            return None if sources & self.absent else super().find(task)
        except Unavailable:
            self.absent |= sources
            return None


def _training_rate(run: Run, device: torch.device) -> float:
    """FLOP/s of a typical network of the profile's size, on noise shaped like each data set."""
    flops = seconds = 0.0
    for name in DATASETS:
        entry = CATALOGUE[name]
        inputs, classes = entry.dimensions or 40, entry.classes
        widths = TYPICAL.widths_for_budget(inputs, classes, run.profile.parameters)
        examples = _noise(500, inputs, classes)
        network = MLP(TYPICAL, widths, generator("plan"))
        problem = make_problem(network, examples, examples, run.profile.schedule, device=device)
        seconds += _time(_one_epoch(choose_engine(problem).start(problem, TYPICAL_COHORT)))
        flops += TYPICAL_COHORT * epoch_flops(parameter_count(widths), 500, 500)
    return flops / seconds


def _one_epoch(engine: Engine) -> Callable[[], object]:
    def epoch() -> list[float]:
        engine.train_epoch(0, [0.0] * engine.runs)
        return engine.validation_errors()

    return epoch


def _measuring_rate(device: torch.device) -> float:
    """FLOP/s of a float64 measurement, which stands for every study that trains nothing."""
    widths = TYPICAL.widths(100, 100, 10)
    network = MLP(TYPICAL, widths, generator("plan")).to(float64_device(device))
    inputs = _noise(1000, 100, 10).inputs
    return 6 * parameter_count(widths) * 1000 / _time(lambda: measure_nonlinearity(network, inputs))


def _noise(count: int, features: int, classes: int) -> Split:
    rng = generator("plan")
    return Split.from_arrays(
        rng.standard_normal((count, features)), rng.integers(classes, size=count)
    )


def _time(work: Callable[[], object]) -> float:
    work()  # the first call pays for allocation and compilation
    start = time.perf_counter()
    work()
    return time.perf_counter() - start
