"""Appendix C.3's rule for one training run: patience, rewinding and dividing the step size."""

import math
from dataclasses import dataclass
from enum import Enum, auto

STEP_RATIO = 3  # between stages of a run, and between the runs of a search


@dataclass(frozen=True)
class Schedule:
    """Train until the validation error has not fallen for a while, rewind, and divide the step.

    The defaults are the paper's, which sets no limit on epochs.
    """

    first_patience: int = 10
    later_patience: int = 5
    divisions: int = 10
    most_epochs: int | None = None
    batch_size: int = 250


class Action(Enum):
    """What to do with a run's weights after an epoch."""

    SAVE = auto()
    CONTINUE = auto()
    REWIND = auto()


@dataclass
class Progress:
    """Where one run stands. `error` is its lowest validation error, the untrained one included."""

    schedule: Schedule
    step_size: float
    error: float
    epochs: int = 0
    best_epoch: int = 0
    waited: int = 0
    divisions: int = 0
    diverged: bool = False

    @property
    def current_step_size(self) -> float:
        return self.step_size / STEP_RATIO**self.divisions

    @property
    def finished(self) -> bool:
        out_of_epochs = self.epochs == self.schedule.most_epochs
        return self.diverged or out_of_epochs or self.divisions > self.schedule.divisions

    def advance(self, error: float) -> Action:
        """Take in an epoch's validation error, which is NaN if the outputs were not finite."""
        self.epochs += 1
        if math.isnan(error):
            self.diverged = True
            return Action.REWIND
        if error < self.error:
            self.error, self.best_epoch, self.waited = error, self.epochs, 0
            return Action.SAVE
        self.waited += 1
        patience = self.schedule.later_patience if self.divisions else self.schedule.first_patience
        if self.waited < patience:
            return Action.CONTINUE
        self.divisions, self.waited = self.divisions + 1, 0
        return Action.REWIND
