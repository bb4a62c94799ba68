"""The published numbers in the shape of our own tables, to be shown beside them."""

import pandas as pd

from replication.claims import published
from replication.networks.catalogue import HISTORY, PUBLISHED_AS

MARK = " (published)"
RANGE = ["minimum", "median", "maximum"]


def table1(ours: pd.DataFrame) -> pd.DataFrame:
    """`relu_depth.table`, with the paper's row below each of ours."""
    rows: dict[str, dict[str, str]] = {}
    for (network, metric), cells in published.TABLE1.items():
        columns = {f"{network}, L = {depth}": printed for depth, printed in cells.items()}
        rows.setdefault(metric.upper(), {}).update(columns)
    return _interleaved(ours, {name: rows[name[:3]] for name in ours.index})


def table2(ours: pd.DataFrame) -> pd.DataFrame:
    """`nonlinearities.table`, likewise. An activation that the paper lacks has a dash."""
    rows = {
        "NLC_τ(1)": published.NLC_TAU,
        "linear approximation error": published.LINEAR_ERROR,
        "NLC_τ(1)^48": published.NLC_TAU_POWER,
        **{f"batchnorm, L = {depth}": row for depth, row in published.BATCHNORM_NLC.items()},
    }
    return _interleaved(ours, rows)


def _interleaved(ours: pd.DataFrame, theirs: dict[str, dict[str, str]]) -> pd.DataFrame:
    """The paper's cells are text, so that they keep their printed digits."""
    rows = {}
    for name, row in ours.iterrows():
        rows[name] = row.tolist()
        if printed := theirs.get(name):
            rows[name + MARK] = [printed.get(column, "—") for column in ours]
    table = pd.DataFrame.from_dict(rows, "index", columns=ours.columns, dtype=object)
    return table.rename_axis(ours.index.name)


def accuracy(measured: pd.DataFrame) -> pd.DataFrame:
    """A study's rows, with the published accuracy of each pretrained model that came with none."""
    known = measured.model.map(published.ACCURACY)
    if "pretrained" in measured:
        known = known.where(measured.pretrained.eq(True))
    return measured.assign(accuracy=measured.accuracy.fillna(known))


def authors_models() -> pd.DataFrame:
    """The 36 models of the authors' history figure, as `comparisons.statistics` would give them.

    Only the ViTs have their parameters and accuracy.
    """
    ranges = pd.DataFrame.from_dict(published.HISTORY, "index", columns=RANGE)
    vits = pd.DataFrame.from_dict(published.VITS, "index", columns=["parameters", "accuracy"])
    entries = pd.DataFrame(HISTORY).set_index("title")[["family", "year"]]
    return ranges.join([entries, vits]).rename_axis("model").reset_index()


def history(models: pd.DataFrame) -> pd.DataFrame:
    """`comparisons.statistics`, with the authors' `published_minimum`, `_median` and `_maximum`
    for the same architecture."""
    columns = [f"published_{name}" for name in RANGE]
    theirs = pd.DataFrame.from_dict(published.HISTORY, "index", columns=columns)
    return models.join(theirs.reindex(models.model.map(PUBLISHED_AS)).set_axis(models.index))


def criteria(correlations: pd.DataFrame) -> pd.DataFrame:
    """`comparisons.with_rivals`, with the authors' value for the same architecture as `published`,
    and their `published_mean` and `published_sd` over 33 models."""
    by_model = [
        published.CRITERIA_BY_MODEL.get(PUBLISHED_AS.get(row.model, ""), {}).get(row.criterion)
        for row in correlations.itertuples()
    ]
    overall = pd.DataFrame(published.CRITERIA_CORRELATIONS, ["published_mean", "published_sd"]).T
    table = correlations.assign(published=pd.Series(by_model, correlations.index, float))
    return table.join(overall, on="criterion")
