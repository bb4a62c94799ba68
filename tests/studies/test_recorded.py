"""The committed records, scorecard, README and gallery belong to today's code."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from scipy.stats import spearmanr

from replication.claims import published, report, scorecard
from replication.config import paths
from replication.datasets.locations import Locations
from replication.errors import Unavailable
from replication.escaping import for_csv
from replication.publishing.exhibits import footer
from replication.publishing.notebooks import exhibits_by_notebook
from replication.publishing.recording import is_paper_scale
from replication.studies import relu_depth, small_zoo, trained, training, whole_data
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
    assert trained.describe(trained.largest(run)) == (
        "750 networks, 250 of them at the paper's size, 500 of them on the whole data set"
    )


def test_the_whole_data_searches_are_the_papers_but_for_their_size(run, tmp_path):
    paper = Run("paper", store=tmp_path, device="cpu", jobs=1)
    smaller = paper.with_settings(parameter_count=50_000)
    for variant, datasets, studies in (
        ("sampled", "mnist,cifar10", ["training:sampled"]),
        ("Adam", "waveform", ["training:sampled", "training:Adam"]),
        ("high bias", "cifar10", ["training:high bias"]),
        ("diluted", "cifar10", ["training:diluted"]),
    ):
        expected = [task.name for task in smaller.with_settings(datasets=datasets).tasks(studies)]
        assert [task.name for task in whole_data.tasks(paper, variant)] == expected != []
        assert {task.name for task in whole_data.tasks(run, variant)} <= set(expected)


def test_the_full_size_follow_ups_are_those_that_the_paper_profile_starts(run, tmp_path):
    paper = Run("paper", store=tmp_path, device="cpu", jobs=1)
    deep = [task.name for task in trained.FULL_SIZE_DEEP_RELU.searches(run)]
    assert [task.name for task in paper.tasks(["deep_relu"])] == deep
    assert [task.settings["parameters"] for task in paper.tasks(["larger_test"])] == [10**6] * 250


def test_the_training_study_is_the_small_one(run):
    small = training.results(run).query("dataset == 'waveform'")
    assert small.parameters.to_numpy() == pytest.approx([50_000] * 100, rel=0.05)


def test_figure_2_and_the_first_page_have_the_same_networks(claims):
    rows = report.first_page(claims).query("topic == 'nlc_fig2'")
    panels = pd.read_csv(GALLERY / "nlc_fig2.csv").groupby("dataset", sort=False)
    for measured, (_, panel) in zip(rows.measured, panels, strict=True):
        expected = spearmanr(panel.nlc, panel.test_error).statistic
        assert re.fullmatch(rf"{expected:.3f} \(.*; n = {len(panel)}\)", measured)


def test_the_gap_among_networks_that_train_is_scipys(run, claims):
    rows = trained.largest(run).query("dataset == 'waveform' and not at_chance")
    expected = spearmanr(rows.nlc, rows.last_test_error - rows.last_train_error).statistic
    note = claims.set_index("id").note.nlc_overfit_gap_waveform_full_size
    assert f"train it is {expected:.3f} " in note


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
    unfinished = claims.note.str.contains(r"are finished|takes three or more")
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
