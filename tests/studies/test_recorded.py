"""The committed records, scorecard, README and gallery belong to today's code."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from scipy.stats import spearmanr

from replication import course
from replication.claims import nlc_trained, published, report, scorecard
from replication.config import paths
from replication.datasets.locations import Locations
from replication.errors import Unavailable
from replication.escaping import for_csv
from replication.publishing.exhibits import footer
from replication.publishing.notebooks import exhibits_by_notebook
from replication.publishing.recording import is_paper_scale
from replication.studies import overfitting, relu_depth, scale, small_zoo, training, whole_data
from replication.studies.run import Run
from tests.keys import keys

GALLERY = paths.FIGURES / "standard"


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    run = Run("standard", store=tmp_path_factory.mktemp("store"), device="cpu", jobs=1)
    run.sources.locations = Locations()  # no data and no downloads
    return run


@pytest.fixture(scope="module")
def claims(run):
    return scorecard.judge(run)


def test_every_task_has_a_record_and_every_record_a_task(run):
    wanted = set(keys(run, run.tasks()))
    records = list(run.recorded.records())
    assert wanted <= {record["key"] for record in records}
    assert all(record["key"] in wanted or is_paper_scale(record) for record in records)


def test_every_record_names_the_public_source_of_its_data():
    for path in paths.RECORDED.glob("*/*.json"):
        provenance = json.loads(path.read_bytes())["provenance"]
        data = {label for role, label in provenance["sources"].items() if role != "weights"}
        assert data == provenance["origins"].keys(), path


def test_only_what_has_the_papers_scale_is_spared_the_caveat(run):
    table = relu_depth.results(run)
    assert set(table.inputs) == {published.TABLE_INPUTS}
    assert "reduced scale" not in footer(run, table, "")
    for other, rows in (
        (run, table.assign(inputs=20_000)),
        (run.with_settings(initialisations=9), table),
        (run, training.results(run)),
    ):
        assert "reduced scale" in footer(other, rows, "")


def test_the_gallery_draws_the_250_searches_that_the_paper_profile_asks_for(run, tmp_path):
    paper = Run("paper", store=tmp_path, device="cpu", jobs=1)
    paper.sources.locations = Locations()
    finished = paper.finished(training.task(paper, "waveform", number) for number in range(250))
    errors = [result["test_error"] for _, result in finished]
    for exhibit in ("nlc_fig2", "nlc_fig5"):
        rows = pd.read_csv(GALLERY / f"{exhibit}.csv").query("variant == 'full size'")
        assert rows.test_error.tolist() == pytest.approx(errors)
        assert rows.parameters.to_numpy() == pytest.approx(1_000_000, rel=0.01)
    assert scale.describe(scale.largest(run)) == (
        "600 networks, 250 of them at the paper's size, 350 of them on the whole data set"
    )


def test_the_whole_data_searches_are_the_papers_but_for_their_size(run, tmp_path):
    paper = Run("paper", store=tmp_path, device="cpu", jobs=1)
    smaller = paper.with_settings(parameter_count=50_000)
    places = [("mnist", n) for n in range(100)] + [("cifar10", n) for n in range(250)]
    expected = [training.task(smaller, *place).name for place in places]
    assert [task.name for task in whole_data.tasks(paper)] == expected
    assert set() < {task.name for task in whole_data.tasks(run)} <= set(expected)


def test_the_training_study_is_the_small_one(run):
    small = training.results(run).query("dataset == 'waveform'")
    assert small.parameters.to_numpy() == pytest.approx([50_000] * 100, rel=0.05)


def test_a_lessons_table_tells_the_two_sizes_apart(run):
    small, large = training.results(run), scale.full_size(run)
    table = course.beside_the_published(
        nlc_trained.best_nlc(small), nlc_trained.at_full_size(large)
    )
    rows = [row for row in table.data.splitlines() if "best networks on waveform" in row]
    assert [re.search("Scale: networks of (.*) param", row)[1] for row in rows] == [
        "50,000",
        "1,000,000",
    ]


def test_each_size_is_held_to_its_own_best_error(run):
    alone, both = overfitting.results(run), overfitting.results(run, full_size=True)
    large = both.variant == "full size"
    assert both.best_error[~large].tolist() == alone.best_error.tolist()
    assert set(both.best_error[large]) == {scale.full_size(run).test_error.min()}


def test_the_gap_among_networks_that_train_is_scipys(run, claims):
    rows = scale.full_size(run).query("not at_chance")
    expected = spearmanr(rows.nlc, rows.last_test_error - rows.last_train_error).statistic
    assert f"train it is {expected:.3f} " in claims.set_index("id").note.nlc_overfit_gap_full_size


def test_a_folder_with_part_of_cifar10_never_takes_the_place_of_the_whole(tmp_path):
    images, labels = np.zeros((30, 32, 32, 3), np.uint8), np.zeros(30)
    np.savez(tmp_path / "cifar10.npz", x_train=images, y_train=labels, x_test=images, y_test=labels)
    options = {"data": tmp_path, "store": tmp_path / "store", "device": "cpu", "jobs": 1}
    assert relu_depth.results(Run("standard", **options)).recorded.all()

    fresh = Run("standard", fresh=True, **options)
    fresh.sources.locations = Locations(tmp_path)  # no downloads
    with pytest.raises(Unavailable, match=r"50,000 training.*has only 30"):
        relu_depth.results(fresh)


def test_the_small_zoo_learnt_cifar10(run):
    models = small_zoo.results(run).groupby("model")[["family", "accuracy"]].first()
    assert (models.groupby("family").size() >= 3).tolist() == [True] * 4
    assert (models.accuracy >= np.where(models.family == "ViT", 0.5, 0.65)).all()


def test_the_scorecard_follows_from_the_records(claims):
    committed = pd.read_csv(GALLERY / "claims.csv", dtype=str, keep_default_na=False)
    assert claims.astype(str).map(for_csv).to_numpy().tolist() == committed.to_numpy().tolist()
    assert claims.id.is_unique
    unfinished = claims.note.str.contains(r"are finished")
    assert unfinished[claims.verdict == "not run"].all()


def test_the_readme_quotes_the_scorecard(claims):
    readme = (paths.ROOT / "README.md").read_text(encoding="utf-8")
    assert report.headlines(claims, "figures/standard", only_main=True) in readme
    assert report.totals(claims) in readme


def test_dilution_takes_exactly_the_networks_above_an_nlc_of_ten(run):
    chosen = training.results(run).query("dataset == 'cifar10' and nlc > 10")
    diluted = training.paired(run, "diluted")
    assert diluted.number.tolist() == chosen.number.tolist()
    assert diluted.original_error.tolist() == chosen.test_error.tolist()


def test_the_gallery_is_complete():
    exhibits = {name for names in exhibits_by_notebook().values() for name in names}
    assert {path.stem for path in GALLERY.glob("*.csv")} == exhibits
