"""Both metrics of a model over the course of its training, which they never disturb."""

import math
import random
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_map_only

from replication.errors import BadInput
from replication.metrics.samples import warn
from replication.probing.arguments import Inputs, read_inputs
from replication.probing.nlc import measure_nonlinearity
from replication.probing.signature import NoActivations, nonlinearity_signature

Row = dict[str, float]


class Trajectory:
    """`Monitor` without its figure. That class describes the arguments."""

    def __init__(
        self,
        model: nn.Module,
        inputs: Inputs,
        every: int = 100,
        *,
        callback: Callable[[Row], object] | None = None,
        covariance_weighted: bool = False,
        batch_size: int = 250,
    ):
        if isinstance(every, bool) or not isinstance(every, int | np.integer) or every < 1:
            raise BadInput(f"every must be a whole number of steps, 1 or more, not {every!r}")
        self.model, self.every, self.callback = model, int(every), callback
        self.covariance_weighted, self.batch_size = covariance_weighted, batch_size
        with _unnoticed(getattr(inputs, "generator", None)):
            # A copy, since a training loop may fill the same tensor with each new batch.
            self.inputs = tree_map_only(Tensor, lambda x: x.detach().clone(), read_inputs(inputs))
        self.steps, self.rows = 0, list[Row]()
        self._add(self._measure())

    def step(self) -> None:
        """Count one step of training, and measure if it is time."""
        self.steps += 1
        if self.steps % self.every == 0:
            self._catch_up()

    @property
    def table(self) -> pd.DataFrame:
        """A row for each measurement."""
        return pd.DataFrame(self.rows)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type | None, *_: object) -> None:
        if error_type is None and self.rows[-1]["step"] != self.steps:
            self._catch_up()

    def _catch_up(self) -> None:
        """A model that has become unmeasurable gets a row of NaN, and its training goes on."""
        try:
            values = self._measure()
        except BadInput as error:
            warn(f"the model could not be measured at step {self.steps}: {error}")
            values = dict.fromkeys(self.rows[0], math.nan)
        self._add(values)

    def _add(self, values: Row) -> None:
        self.rows.append({"step": 0} | values | {"step": self.steps})
        if self.callback:
            self.callback(dict(self.rows[-1]))

    def _measure(self) -> Row:
        model, inputs, scores = self.model, self.inputs, pd.Series(dtype=float)
        with _unnoticed():
            result = measure_nonlinearity(
                model, inputs, None, self.batch_size, self.covariance_weighted
            )
            with suppress(NoActivations):
                scores = nonlinearity_signature(model, inputs, self.batch_size).affinity
        names = ("nlc", "nlc_error", "dbc")
        return {
            **{name: getattr(result, name) if result.resolved else math.nan for name in names},
            "batch_statistics": result.batch_statistics,
            "affinity": float(scores.dropna().median()),
            **{f"affinity_{layer}": float(score) for layer, score in enumerate(scores, start=1)},
        }


@contextmanager
def _unnoticed(generator: torch.Generator | None = None) -> Iterator[None]:
    """The metrics put PyTorch's random state back. A model or a loader may draw from others too."""
    states = random.getstate(), np.random.get_state()  # noqa: NPY002
    own = generator.get_state() if generator else None
    try:
        with torch.autocast("cpu", enabled=False), torch.autocast("cuda", enabled=False):
            yield
    finally:
        random.setstate(states[0])
        np.random.set_state(states[1])  # noqa: NPY002
        if generator and own is not None:
            generator.set_state(own)
