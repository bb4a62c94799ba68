"""CUDA gives what the CPU gives."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, replace

import numpy as np
import pandas as pd
import pytest
import torch
from torch import nn

from benchmarks.baselines import plain_run
from replication import affinity_score, nonlinearity_coefficient, nonlinearity_signature
from replication.numerics import tf32
from replication.studies import (
    confounders,
    informative_region,
    layerwise,
    signatures,
    small_zoo,
    training,
)
from replication.studies.run import Run
from replication.training.batched.engine import BatchedEngine
from replication.training.replay import own_stream
from replication.training.search import first_step_size
from replication.training.trainer import train
from tests.problems import (
    SAMPLED,
    WAVES,
    WIRINGS,
    assert_same_epoch,
    assert_same_run,
    problem,
    wired,
)

pytestmark = [
    pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU"),
    pytest.mark.filterwarnings("error:the CUDA graph"),
    pytest.mark.filterwarnings("error:the batched engine"),
]


@pytest.mark.parametrize("optimiser", ["SGD", "Adam"])
@pytest.mark.parametrize(("name", "wiring"), list(zip(SAMPLED, WIRINGS, strict=True)))
def test_training_matches_the_plain_loop(name, wiring, optimiser):
    task = problem(wired(name, wiring), optimiser, device="cuda")
    assert_same_epoch(task, BatchedEngine)
    steps = [first_step_size(task) * factor for factor in (0.3, 1, 3)]
    for run, step in zip(train(task, steps), steps, strict=True):
        assert_same_run(run, plain_run(task, step), task.network, tolerance=1e-6)


def test_an_epoch_never_syncs_with_the_host():
    with own_stream(torch.device("cuda")):
        engine = BatchedEngine.start(problem(device="cuda"), 3)
        engine.train_epoch(0, [0.1] * 3)
        engine.validation_outputs()
        torch.cuda.set_sync_debug_mode("error")
        try:
            engine.train_epoch(1, [0.1] * 3)
            outputs = engine.validation_outputs()
        finally:
            torch.cuda.set_sync_debug_mode("default")
        assert outputs.std() > 0


def test_threads_that_share_the_gpu_do_not_disturb_each_other():
    tasks = [problem(wired("tanh", each), dtype=torch.float32, device="cuda") for each in WIRINGS]

    def outcome(task):
        return [run.progress for run in train(task, [0.03, 0.1, 0.3, 1.0])]

    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(outcome, tasks)) == list(map(outcome, tasks))


def test_the_nlc_matches_the_cpu():
    network = problem().network
    expected = nonlinearity_coefficient(network, WAVES.train.inputs, WAVES.train.labels)
    found = nonlinearity_coefficient(network.cuda(), WAVES.train.inputs, WAVES.train.labels)
    assert asdict(found) == pytest.approx(asdict(expected), rel=1e-9)


@pytest.mark.parametrize("shape", [(200, 1), (100, 20), (20, 100)])
def test_the_affinity_score_matches_the_cpu(shape):
    x = torch.randn(shape, dtype=torch.float64)
    found = affinity_score(x.cuda(), x.relu().cuda())
    assert found == pytest.approx(affinity_score(x, x.relu()), abs=1e-9)


def test_signatures_ignore_tf32():
    model = nn.Sequential(
        nn.Conv2d(64, 64, 3), nn.GELU(), nn.Flatten(), nn.Linear(64, 64), nn.Tanh()
    )
    images = torch.randn(128, 64, 3, 3)
    expected = nonlinearity_signature(model, images).affinity.tolist()
    with tf32(True):
        found = nonlinearity_signature(model.cuda(), images).affinity.tolist()
    assert found == pytest.approx(expected, abs=3e-7)


@pytest.mark.parametrize("study", [informative_region, layerwise, confounders, signatures])
def test_studies_match_the_cpu(study, tmp_path):
    frames = []
    for device in ("cpu", "cuda"):
        run = Run("smoke", store=tmp_path / device, device=device, jobs=1)
        frames.append(run.compute(study.tasks(run)[:3]))
    counts = ["sparsity", "entropy"]  # they jump when rounding moves one entry across a border
    frames = [frame.drop(columns=counts, errors="ignore") for frame in frames]
    pd.testing.assert_frame_equal(*frames, rtol=1e-4)


def test_the_small_zoo_trains_and_starts_from_the_cpus_weights(tmp_path):
    runs = [Run("smoke", store=tmp_path / each, device=each, jobs=1) for each in ("cpu", "cuda")]
    expected, found = (small_zoo.results(run, "untrained").affinity.tolist() for run in runs)
    assert found == pytest.approx(expected, abs=1e-3, nan_ok=True)

    on_cpu, on_gpu = (small_zoo.results(run, "trained") for run in runs)
    assert on_gpu.affinity.tolist() == pytest.approx(
        on_cpu.affinity.tolist(), abs=0.02, nan_ok=True
    )
    assert on_gpu.accuracy.tolist() == pytest.approx(on_cpu.accuracy.tolist(), abs=0.1)
    # A model that the GPU left untrained would be nearer the untrained scores.
    ours, theirs = (rows[rows.batch == 0].affinity.to_numpy() for rows in (on_gpu, on_cpu))
    assert np.nanmean(abs(ours - theirs)) < np.nanmean(abs(ours - expected)) / 2


@pytest.mark.parametrize("family", ["convnet", "transformer"])
def test_another_family_starts_from_the_cpus_weights_and_trains(family, tmp_path):
    settings = {"family": family, "datasets": "mnist", "architectures": 2}
    runs = [
        Run("smoke", store=tmp_path / each, device=each, jobs=1, **settings)
        for each in ("cpu", "cuda")
    ]
    expected, found = map(training.results, runs)
    assert not found.failure.any()
    assert found.nlc.tolist() == pytest.approx(expected.nlc.tolist(), rel=1e-6)


def test_tf32_training_is_stored_apart(tmp_path):
    run = Run("smoke", store=tmp_path, device="cuda", jobs=2, tf32=True)
    task = training.task(run, "waveform", 0)
    fast, exact = run.compute([task]), run.compute([replace(task, tf32=False)])
    assert len(list(tmp_path.rglob("*.json"))) == 2
    assert fast.nlc[0] == exact.nlc[0]
