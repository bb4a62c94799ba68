"""Figure 2 for a user's own classification data."""

from dataclasses import replace

import pandas as pd

from replication.datasets.user_data import OwnData
from replication.runtime.run import Run
from replication.studies.nlc import training


def results(run: Run, data: OwnData, architectures: int) -> pd.DataFrame:
    """A row for each architecture. They and their search are those of waveform-noise, a table."""
    originals = (training.task(run, "waveform", number) for number in range(architectures))
    tasks = [
        replace(each, sources={"data": data}, labels=each.labels | {"dataset": "own"})
        for each in originals
    ]
    return training.with_outcomes(run.compute(tasks))
