"""The training and test errors that the usual search leaves behind. `fitting` goes further."""

import pandas as pd

from replication.studies.nlc import held_out, scale, training
from replication.studies.nlc.sample import PARAMETERS
from replication.studies.run import Run


def results(run: Run, full_size: bool = False) -> pd.DataFrame:
    """The columns of `training.results`, for each network whose record has a last state.

    last_train_error, last_test_error   of the chosen run, before its first rewind
    best_error                          the lowest test error of its `data`

    With `full_size`, the searches at the paper's size follow, if the run's own are smaller.
    """
    networks = pd.concat([training.results(run), held_out.results(run)], ignore_index=True)
    if full_size and PARAMETERS(run) < scale.FULL_SIZE:
        networks = scale.named_apart(pd.concat([networks, scale.full_size(run)], ignore_index=True))
    best = networks.groupby("data").test_error.transform("min")
    return networks.assign(best_error=best).dropna(subset="last_train_error")
