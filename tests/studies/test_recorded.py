"""The committed records, scorecard and README belong to today's code."""

import json

import numpy as np
import pandas as pd
import pytest

from replication.claims import scorecard
from replication.datasets.locations import Locations
from replication.records.publishing import is_paper_scale
from replication.runtime import files
from replication.runtime.notebooks import exhibits_by_notebook
from replication.runtime.run import Run
from replication.studies import measurements, small_zoo, training
from replication.studies.registry import all_tasks

GALLERY = files.FIGURES / "standard"


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    run = Run("standard", store=tmp_path_factory.mktemp("store"), device="cpu", jobs=1)
    run.sources.locations = Locations()  # no data and no downloads
    return run


def test_every_task_has_a_record_and_every_record_a_task(run):
    keys = {task.key(run.describe(task)) for task in all_tasks(run)}
    records = list(run.recorded.records())
    assert keys <= {record["key"] for record in records}
    assert all(record["key"] in keys or is_paper_scale(record) for record in records)


def test_every_record_names_the_public_source_of_its_data():
    for path in files.RECORDED.glob("*/*.json"):
        provenance = json.loads(path.read_bytes())["provenance"]
        data = {label for role, label in provenance["sources"].items() if role != "weights"}
        assert data == provenance["origins"].keys(), path


def test_the_small_zoo_learnt_cifar10(run):
    models = small_zoo.results(run).groupby("model")[["family", "accuracy"]].first()
    assert (models.groupby("family").size() >= 3).tolist() == [True] * 4
    assert (models.accuracy >= np.where(models.family == "ViT", 0.5, 0.65)).all()


def test_the_scorecard_follows_from_the_records(run):
    claims = scorecard.judge(scorecard.Measurements(**measurements.results(run)))
    committed = pd.read_csv(GALLERY / "claims.csv")
    pd.testing.assert_frame_equal(claims[["id", "verdict"]], committed[["id", "verdict"]])
    assert claims.id.is_unique
    assert "not run" not in set(claims.verdict)
    assert scorecard.totals(claims) in (files.ROOT / "README.md").read_text(encoding="utf-8")


def test_dilution_takes_exactly_the_networks_above_an_nlc_of_ten(run):
    chosen = training.results(run).query("dataset == 'cifar10' and nlc > 10")
    diluted = training.paired(run, "diluted")
    assert diluted.number.tolist() == chosen.number.tolist()
    assert diluted.original_error.tolist() == chosen.test_error.tolist()


def test_the_gallery_is_complete():
    exhibits = {name for names in exhibits_by_notebook().values() for name in names}
    assert {path.stem for path in GALLERY.glob("*.csv")} == exhibits
