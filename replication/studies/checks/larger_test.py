"""Rule 1 on a test set that is large enough to tell the best networks apart.

Waveform-noise has 1,000 test examples, and so an error has a standard error of a point. Its
generator is public. Each network trains again at its best step size, and is tested on many more.
"""

import pandas as pd
import torch

from replication.config.settings import Size
from replication.datasets import stand_ins
from replication.datasets.dataset import Dataset, Split
from replication.datasets.preprocessing import standardise_features
from replication.execution.tasks import Result, Task
from replication.networks.architecture import Architecture
from replication.studies.nlc import searching, training
from replication.studies.nlc.sample import build
from replication.studies.nlc.trained import FIRST, FULL_SIZE, NEW
from replication.studies.run import Run
from replication.training.problem import classification_error
from replication.training.schedule import Schedule

ARCHITECTURES = Size(350, quick=6, smoke=2)  # at most
WAVES = Size(40_000, smoke=1000)

VERSION = 1


def error_on_waves(
    architecture: Architecture,
    parameters: int,
    schedule: Schedule,
    optimiser: str,
    step_size: float,
    waves: int,
    seed: int,
    data: Dataset,
    device: torch.device,
) -> Result:
    network = build(architecture, parameters, seed, data, device)
    trained = searching.trained_again(network, schedule, optimiser, step_size, seed, data, device)
    generated = stand_ins.waveform(waves).train
    test = Split(standardise_features(generated.inputs), generated.labels)
    error = classification_error(trained, test, schedule.batch_size)
    return {"generated_test_error": error, "waves": waves}


def _searches(run: Run) -> list[Task]:
    both = [*FIRST.searches(run, ("waveform",)), *NEW.searches(run, ("waveform",))]
    return both[: ARCHITECTURES(run)]


def _tests(run: Run, searches: list[Task]) -> list[Task]:
    """One task for each of the `searches` that has finished."""
    return [
        searching.best_run_again(*each, "larger_test", error_on_waves, VERSION, waves=WAVES(run))
        for each in run.finished(searches)
    ]


def tasks(run: Run) -> list[Task]:
    """Only the profile `paper`, whose own searches have the full size, starts a test of those."""
    full_size = run.finished(_tests(run, FULL_SIZE.finished(run)))
    return [*(task for task, _ in full_size), *_tests(run, _searches(run))]


def _tested(run: Run, searches: list[Task]) -> pd.DataFrame:
    networks = training.searched(run, searches, __name__)
    again = run.compute(_tests(run, searches), __name__)
    return networks.assign(**again.reindex(columns=["generated_test_error", "waves"]))


def results(run: Run) -> pd.DataFrame:
    """The columns of `training.results`, with the `generated_test_error` on so many `waves`."""
    return _tested(run, _searches(run))


def at_full_size(run: Run) -> pd.DataFrame:
    """The same columns for the networks of the paper's size. No rows until all are tested."""
    searches = FULL_SIZE.if_whole(run, "waveform")
    is_whole = len(run.finished(_tests(run, searches))) == len(searches)
    return _tested(run, searches if is_whole else [])
