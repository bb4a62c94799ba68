"""The networks of Figure 2 as a data set, and any metric judged against the NLC on them."""

import io
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from replication.datasets.locations import Locations
from replication.errors import BadInput, require_one_of
from replication.escaping import for_markdown, markdown_table
from replication.estimates import percentile_interval, resampled, spearman
from replication.execution.tasks import Task
from replication.metrics.mean_field import predict_nlc
from replication.studies.bridge import benchmark, own_metric, rivals
from replication.studies.nlc import trained
from replication.studies.nlc.sample import ALL_DATASETS
from replication.studies.run import Run

COLUMNS = {
    "Which network": {
        "dataset": "mnist, waveform or cifar10. Errors compare only within one data set",
        "number": "Its place in the sampler's stream for that data set, from 0",
        "sample": "The sample that it belongs to, as docs/claims.md names it",
        "training_examples": "How many it was trained on",
        "parameters": "Its weights and biases",
        "width": "The neurons of each hidden layer",
    },
    "What the sampler chose": {
        "depth": "Linear layers",
        "activation": "The function τ in τ(d·s + t), which is rescaled to a quadratic mean of 1",
        "dilation": "d",
        "shift": "t",
        "debiased": "Whether a constant makes the activation's mean 0 on N(0, 1)",
        "normalisation": "none, batch or layer",
        "weight_scale": "The factor on each initial weight matrix",
        "bias_variance": "The variance of the initial biases",
        "skip_strength": "The factor on each skip connection, or 0 if there are none",
        "skip_start": "The operation after which a skip connection starts",
    },
    "Predictors, before training": {
        "nlc": "The paper's nonlinearity coefficient. It is infinite unless resolved",
        "resolved": "Whether float64 can give the NLC. If not, every measured predictor is noise",
        "weighted_nlc": "The covariance-weighted NLC",
        "predicted_nlc": "The NLC by mean-field theory, from the architecture alone",
        "gsc": "The gradient scale coefficient, NLC ÷ DBC",
        "dbc": "The domain bias coefficient of the output",
        "input_gvcs": "The quadratic mean of the gradient's components at the input",
        "output_correlation": "The correlation of the outputs for two inputs",
        "mean_affinity": "The mean affinity score of its activations",
        "min_affinity": "Their least affinity score",
        "grad_norm": "The zero-cost predictor grad-norm",
        "snip": "The zero-cost predictor SNIP",
        "synflow": "The zero-cost predictor SynFlow",
        "jacobian_covariance": "The zero-cost predictor from the Jacobian's covariance",
        "zico": "The zero-cost predictor ZiCo",
    },
    "Results of training": {
        "train_error": "The share of wrong classes in the training set, for the best run's state "
        "of lowest validation error",
        "validation_error": "The same in the validation set",
        "test_error": "The same in the test set",
        "chance_error": "The test error of always guessing the commonest class",
        "at_chance": "Whether the test error is within 5 points of that, or worse",
        "outcome": "trained, at chance, diverged or unresolved",
        "step_size": "The best run's first step size",
        "runs": "The step sizes that the search tried",
        "epochs": "The epochs of all those runs",
        "nlc_after": "The NLC after training",
        "resolved_after": "Whether float64 can give that NLC",
        "weighted_nlc_after": "The covariance-weighted NLC after training",
    },
}
BEATS, LOSES, UNCLEAR = "beats the NLC", "loses to the NLC", "no clear difference"


def network_table() -> pd.DataFrame:
    """The 750 networks of Figure 2, from the records. It needs no data set, and trains nothing.

    Returns
    -------
    DataFrame
        A row for each network, with its `dataset`, every choice of the sampler, every predictor
        and its errors. `attrs["columns"]` says what each column holds.
    """
    with _recorded_run() as run:
        return of_run(run)


def compare_with_nlc(
    metric: own_metric.Metric | ArrayLike,
    *,
    higher_is_better: bool = False,
    dataset: str | None = None,
    data: str | Path | None = None,
) -> pd.DataFrame:
    """Does `metric` rank the test errors of the networks of `network_table` better than the NLC?

    Parameters
    ----------
    metric : Series, array (750,) or function
        A value for each row of the table. A Series may have only some of the rows. Or a function
        `metric(network, inputs, labels)`, which gets each untrained float64 network with 250
        training examples. A NaN ranks as the worst, and so does a network that is not `resolved`.
    higher_is_better : bool
        By default a higher value predicts a higher error, as a higher NLC does.
    dataset : {"waveform", "mnist", "cifar10"}, optional
        Only this data set.
    data : path, optional
        For a function: a folder that holds the data sets. Without one they are downloaded.

    Returns
    -------
    DataFrame
        A row for each data set. `metric` and `nlc` are rank correlations with test error, over so
        many `networks`. `lead` is the first less the second. Its 95% interval, `low` to `high`,
        resamples the same networks for both. The `verdict` says on which side of 0 that lies.
    """
    with _recorded_run() as run:
        table, searches = trained.largest(run), pd.Series(trained.largest_searches(run))
    rows = table[["dataset", "nlc", "resolved", "test_error"]]
    if dataset is not None:
        require_one_of("data set", dataset, ALL_DATASETS)
        rows = rows[rows.dataset == dataset]
    if callable(metric):
        values = pd.Series(_measured(metric, searches[rows.index].tolist(), data), rows.index)
    else:
        values = _given(metric, table)
    rows = rows.join(values.rename("score") * (-1 if higher_is_better else 1), how="inner")
    if rows.empty:
        raise BadInput(f"metric has no value for any network of {dataset or 'the table'}")
    groups = rows.groupby("dataset", sort=False)
    return pd.DataFrame({"dataset": name} | _lead(each) for name, each in groups).set_index(
        "dataset"
    )


def of_run(run: Run) -> pd.DataFrame:
    """The `COLUMNS` for the largest whole sample of each data set of any run."""
    searches = trained.largest_searches(run)
    networks = rivals.measured(run, searches, benchmark.__name__).rename(
        columns={"variant": "sample"}
    )
    choices = pd.DataFrame(map(_choices, searches))
    meanings = {name: text for group in COLUMNS.values() for name, text in group.items()}
    table = networks.join(choices.drop(columns=networks.columns, errors="ignore"))
    table = table.reindex(columns=[*meanings]).replace({"sample": {trained.FIRST.variant: "first"}})
    table.attrs["columns"] = meanings
    return table


def dictionary(footer: str) -> str:
    """`networks.md`, which says what each column of `networks.csv` holds."""
    sections = ["`networks.csv` has a row for each network of Figure 2, with these columns."]
    for title, group in COLUMNS.items():
        sections.append(markdown_table(pd.DataFrame(group.items(), columns=["Column", title])))
    return "\n\n".join([*sections, for_markdown(footer)]) + "\n"


@contextmanager
def _recorded_run() -> Iterator[Run]:
    run = Run("standard", device="cpu", jobs=1)
    if changes := run.changes_to(benchmark.__name__):
        raise BadInput(f"the recorded networks do not apply to {changes}")
    run.sources.locations = Locations()  # on a reader's other data, the run would train again
    with redirect_stdout(io.StringIO()):  # its advice on the option `fresh` does not apply here
        yield run


def _choices(search: Task) -> dict[str, Any]:
    """Another family's networks have no such architecture."""
    if not (architecture := search.settings.get("architecture")):
        return {}
    chosen = vars(architecture.activation) | vars(architecture)
    return chosen | {"predicted_nlc": predict_nlc(architecture)[0]}


def _given(metric: ArrayLike, table: pd.DataFrame) -> pd.Series:
    try:
        values = np.asarray(metric, float)
    except (TypeError, ValueError) as error:
        raise BadInput(f"metric must be a function, or a number for each row: {error}") from error
    if isinstance(metric, pd.Series):
        if not (metric.index.is_unique and metric.index.isin(table.index).all()):
            raise BadInput("a Series must have the index of network_table(), or a part of it")
        return pd.Series(values, metric.index)
    if values.shape != (len(table),):
        raise BadInput(f"metric must have shape ({len(table)},), not {values.shape}")
    return pd.Series(values, table.index)


def _measured(
    metric: own_metric.Metric, searches: list[Task], data: str | Path | None
) -> list[float]:
    run, values = Run("standard", data=data, device="cpu", jobs=1), []
    for source in dict.fromkeys(each.sources["data"] for each in searches):
        own = [each for each in searches if each.sources["data"] == source]
        label = run.sources.load(source).label
        if not run.finished(own[:1]):
            raise BadInput(
                f"the networks were trained on another copy of {label}; "
                "data/README.md says which files the study used"
            )
        values += [own_metric.apply(metric, each, run) for each in own]
    return values


def _lead(rows: pd.DataFrame) -> dict[str, Any]:
    score = rows.score.where(rows.resolved).fillna(np.inf)
    if score[rows.resolved].nunique() < 2:
        raise BadInput(f"metric has one value for all networks of {rows.dataset.iloc[0]}")
    own, nlc = (resampled(spearman, each, rows.test_error) for each in (score, rows.nlc))
    lead, low, high, count = percentile_interval(own - nlc, len(rows))
    verdict = BEATS if low > 0 else LOSES if high < 0 else UNCLEAR
    correlations = {"networks": count, "metric": own[0], "nlc": nlc[0]}
    return correlations | {"lead": lead, "low": low, "high": high, "verdict": verdict}
