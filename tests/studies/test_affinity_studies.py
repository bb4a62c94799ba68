from dataclasses import replace
from urllib.error import URLError

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.linalg import sqrtm
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from sklearn.covariance import ledoit_wolf

from replication.config.profiles import PROFILES
from replication.errors import Unavailable
from replication.metrics.pooling import AUTHORS
from replication.networks import zoo
from replication.networks.catalogue import TINY, ZooEntry
from replication.studies import (
    comparisons,
    deviations,
    jittered_maps,
    residual,
    second_batch,
    signatures,
    small_zoo,
)
from replication.studies.run import Run

ABSENT = ZooEntry("absent", "VGG", 2014, "absent:vgg", "timm:test_resnet", 1e9)


@pytest.fixture
def strict(resize, monkeypatch, tmp_path):
    """A run that allows no stand-in weights, with a library that has none to give."""

    def offline(name, pretrained):
        raise URLError("no route")

    monkeypatch.setitem(zoo.LOADERS, "absent", offline)
    monkeypatch.setitem(zoo.LOADERS, "timm", lambda name, _: zoo._from_timm(name, False))
    (folder := tmp_path / "photos").mkdir()
    for name, content in signatures.ImageNetBatch(32).stand_in().files.items():
        (folder / f"{name}.bmp").write_bytes(content)

    def run(*models):
        resize({signatures.PRETRAINED: True, signatures.BATCHES: 2, signatures.ZOO: models})
        return Run(replace(PROFILES["smoke"], stand_ins=False), folder, tmp_path / "store", jobs=1)

    return run


def test_a_model_without_weights_is_named_and_left_out(strict, capsys):
    run = strict(TINY[0], ABSENT)
    measured = signatures.results(run)
    assert set(measured.model) == {"tiny ResNet"}
    assert set(measured.batch) == {0, 1}
    assert capsys.readouterr().err.count("LEFT OUT: absent:vgg") == 1
    assert signatures.describe(run).endswith("left out for want of weights: absent")

    batches = measured[(measured.convention == AUTHORS) & (measured.layer == 1)].affinity
    assert batches.nunique() == 2
    assert comparisons.layers(measured).affinity[0] == pytest.approx(batches.mean())


def test_no_weights_at_all_is_an_error(strict):
    with pytest.raises(Unavailable, match="no model's weights"):
        signatures.results(strict(ABSENT))


def test_a_deviation_is_the_score_less_that_on_photographs(tmp_path):
    run = Run("smoke", store=tmp_path, jobs=1, models=[each.name for each in TINY[1:]])
    noise = deviations.results(run).query("dataset == 'noise' and convention == @AUTHORS")
    photographs = signatures.results(run).query("convention == @AUTHORS")
    assert np.allclose(noise.affinity - noise.deviation, photographs.affinity)
    assert noise.stand_in.all()  # noise is real, but what it is compared with is not


def test_the_paper_profile_trains_the_real_vgg16_and_adds_its_imagenet_weights(tmp_path):
    *_, mnist, imagenet = small_zoo.tasks(Run("paper", store=tmp_path, jobs=1))
    assert imagenet.sources["weights"].name == "torchvision:vgg16"
    with torch.device("meta"):
        model = mnist.settings["model"].build(0)
    assert sum(weights.ndim > 1 for weights in model.parameters()) == 16


def test_each_seed_has_its_twins_and_its_sweep_but_quick_pays_for_one(tmp_path):
    for profile, seeds in {"standard": 5, "quick": 1}.items():
        run = Run(profile, store=tmp_path, jobs=1)
        twins = pd.DataFrame(task.labels | task.settings for task in residual.tasks(run))
        assert twins.groupby("seed").skips.agg(set).tolist() == [{True, False}] * seeds
        swept = [task for task in small_zoo.tasks(run) if task.settings["other_counts"]]
        assert len({task.settings["seed"] for task in swept}) == seeds
    assert not jittered_maps.tasks(run)


def test_the_jittered_score_is_the_formula_with_a_millionth_added_to_each_variance():
    x = np.random.default_rng(0).normal(-7, 1, (80, 6))
    y = 1 / (1 + np.exp(-x))  # its variance is near the jitter
    source, target = (ledoit_wolf(each)[0] + 1e-6 * np.eye(6) for each in (x, y))
    root = sqrtm(target)
    moved = (x - x.mean(0)) @ root @ np.linalg.inv(sqrtm(root @ source @ root)) @ root + y.mean(0)
    costs = cdist(moved, y, "sqeuclidean")
    expected = 1 - np.sqrt(costs[linear_sum_assignment(costs)].mean() / (2 * np.trace(target)))
    assert jittered_maps.jittered_score(torch.tensor(x), torch.tensor(y)) == pytest.approx(expected)


def test_the_jitter_sends_a_saturated_tail_to_one():
    x = torch.from_numpy(np.random.default_rng(0).normal(-20, 2, (80, 6)))
    assert jittered_maps.jittered_score(x, x.relu()) == 1
    assert jittered_maps.jittered_score(x, x.sigmoid()) > 0.999


def test_warping_ignores_a_repeated_layer_and_statistics_a_repeated_model():
    scores = {"a": [0.2, 0.8], "b": [0.2, 0.2, 0.8], "c": [0.5, 0.4], "copy": [0.2, 0.8]}
    measured = pd.DataFrame(
        {"model": model, "layer": layer, "affinity": score, "repeat": model == "copy"}
        for model, values in scores.items()
        for layer, score in enumerate(values)
    ).assign(
        convention=AUTHORS, family="VGG", year=0, parameters=0, accuracy=0, block="", position=0
    )
    measured = measured.assign(**dict.fromkeys(comparisons.RIVALS, 0))

    assert comparisons.distances(measured).a.to_dict() == pytest.approx({"a": 0, "b": 0, "c": 0.5})
    assert comparisons.statistics(measured)["max/mean"].tolist() == pytest.approx([1.6, 2, 1 / 0.9])


def test_one_pass_serves_the_criteria_but_is_never_its_own_baseline(resize, tmp_path):
    resize({signatures.IN_ONE_PASS: TINY[1:]})
    run = Run("smoke", store=tmp_path, jobs=1, models=[each.name for each in TINY[1:]])
    assert [task.name for task in second_batch.tasks(run)] == [signatures.tasks(run)[0].name]
    rows = second_batch.results(run).query("convention == @AUTHORS")
    assert rows.r2.to_numpy() == pytest.approx(1)  # the authors' R², with more tokens than images
    baseline = deviations.results(run).query("dataset == @deviations.BASELINE")
    assert (baseline.deviation != 0).all()
