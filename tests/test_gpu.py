"""CUDA gives what the CPU gives. Without a GPU, these tests run on a simulation of one."""

import inspect
from dataclasses import asdict, replace

import numpy as np
import pandas as pd
import pytest
import torch
from torch import nn

import replication
from benchmarks.baselines import plain_run
from replication import affinity_score, nonlinearity_coefficient, nonlinearity_signature, studies
from replication.execution.tasks import perform
from replication.networks import activations
from replication.networks.activations import Activation
from replication.networks.architecture import Architecture
from replication.numerics import tf32
from replication.studies import registry, small_zoo, training
from replication.studies.run import Run
from replication.training.batched.engine import BatchedEngine
from replication.training.problem import make_problem
from replication.training.replay import own_stream
from replication.training.search import first_step_size
from replication.training.trainer import train
from tests.pretend_cuda import REAL_GPU, some_gpu
from tests.problems import (
    SAMPLED,
    SHORT,
    WAVES,
    WIRINGS,
    assert_same_epoch,
    assert_same_run,
    problem,
    wired,
)

pytestmark = [
    pytest.mark.filterwarnings("error:the CUDA graph"),
    pytest.mark.filterwarnings("error:the batched engine"),
]


@pytest.fixture(autouse=True)
def _gpu():
    with some_gpu():
        yield


@pytest.mark.parametrize(
    ("name", "wiring", "optimiser"), list(zip(SAMPLED, WIRINGS, ["SGD", "Adam"] * 4, strict=True))
)
def test_training_matches_the_plain_loop(name, wiring, optimiser):
    task = problem(wired(name, wiring), optimiser, replace(SHORT, most_epochs=5), device="cuda")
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


def test_an_activation_that_reads_a_value_trains_without_a_graph(monkeypatch):
    def reads(s):
        return s.tanh() if s.isfinite().all() else s

    monkeypatch.setattr(activations, "ACTIVATIONS", {**activations.ACTIVATIONS, "tanh": reads})
    task = problem(Architecture(3, Activation("tanh")), device="cuda")
    with pytest.warns(UserWarning, match="could not be captured"):
        assert_same_epoch(task, BatchedEngine)


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm, self.last = nn.LSTM(10, 6, batch_first=True), nn.Linear(6, 3)

    def forward(self, x):
        self.lstm.flatten_parameters()
        return self.last(self.lstm(x.unflatten(1, (4, 10)))[0][:, -1]).tanh()


@pytest.mark.filterwarnings("ignore:RNN module weights")
def test_a_recurrent_network_trains_all_its_weights():
    network, schedule = Recurrent(), replace(SHORT, most_epochs=1)
    on_cpu, on_gpu = (
        train(
            make_problem(network, WAVES.train, WAVES.validation, schedule, "SGD", torch.double, at),
            [0.1],
        )[0].unrewound_weights.cpu()
        for at in ("cpu", "cuda")
    )
    torch.testing.assert_close(on_gpu, on_cpu)


def test_a_recurrent_model_in_eval_mode_has_an_nlc():
    model = Recurrent().eval()
    expected = nonlinearity_coefficient(model, WAVES.train.inputs).nlc
    found = nonlinearity_coefficient(model.cuda(), WAVES.train.inputs).nlc
    assert found == pytest.approx(expected, rel=1e-5)


def monitored(model, x):
    with replication.Monitor(model, x, every=1) as monitor:
        monitor.step()
    return monitor.table


CALLS = {
    "affinity_score": lambda model, x: [{"score": affinity_score(x, model[:2](x).detach())}],
    "diagnose": lambda model, x: replication.diagnose(model, x),
    "dilute": lambda model, x: replication.dilute(model, x, 1.05)(x).detach().cpu().numpy(),
    "Monitor": monitored,
    "nlc_by_layer": lambda model, x: replication.nlc_by_layer(model, x),
    "nonlinearity_coefficient": lambda model, x: [
        asdict(nonlinearity_coefficient(model, x, torch.arange(len(x)) % 3, covariance_weighted=it))
        for it in (False, True)
    ],
    "nonlinearity_signature": nonlinearity_signature,
}
WITHOUT_TENSORS = {"plot_signatures", "predict_nlc", "trained_networks"}
WITHOUT_TENSORS |= {"network_table", "compare_with_nlc"}


@pytest.mark.parametrize("inputs_on", ["cpu", "cuda"])
@pytest.mark.parametrize("name", sorted(set(replication.__all__) - WITHOUT_TENSORS))
def test_each_public_function_matches_the_cpu(name, inputs_on):
    layers = [nn.Linear(5, 5), nn.ReLU(), nn.Linear(5, 8), nn.BatchNorm1d(8), nn.Tanh()]
    model, x = nn.Sequential(*layers, nn.Linear(8, 3)).double(), torch.randn(64, 5).double()
    expected = pd.DataFrame(CALLS[name](model, x))
    # Two of the calls run the model themselves.
    x = x.to("cuda" if name in ("affinity_score", "dilute") else inputs_on)
    found = pd.DataFrame(CALLS[name](model.cuda(), x))
    pd.testing.assert_frame_equal(found, expected, rtol=1e-5)


class Tokens(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(20, 8)
        self.layer = nn.TransformerEncoderLayer(8, 2, 16, dropout=0, batch_first=True)

    def forward(self, input_ids, attention_mask):
        signal = self.layer(self.embedding(input_ids), src_key_padding_mask=attention_mask == 0)
        return signal[:, 0]


@pytest.mark.parametrize(
    "name", ["diagnose", "nlc_by_layer", "nonlinearity_coefficient", "nonlinearity_signature"]
)
def test_a_model_of_padded_tokens_matches_the_cpu(name):
    def table(model):
        result = getattr(replication, name)(model, inputs)
        return result if isinstance(result, pd.DataFrame) else pd.DataFrame([asdict(result)])

    mask = (torch.arange(6) < torch.randint(3, 7, (48, 1))).long()
    inputs = {"input_ids": torch.randint(1, 20, (48, 6)) * mask, "attention_mask": mask}
    expected = table(model := Tokens().double().eval())
    pd.testing.assert_frame_equal(table(model.cuda()), expected, rtol=1e-5)


@pytest.mark.parametrize("shape", [(200, 1), (100, 20), (20, 100), (400, 2), (400, 4)])
def test_the_affinity_score_matches_the_cpu(shape):
    x = torch.randn(shape, dtype=torch.float64)
    found = affinity_score(x.cuda(), x.exp().cuda())
    assert found == pytest.approx(affinity_score(x, x.exp()), abs=1e-9)


@pytest.mark.skipif(not REAL_GPU, reason="only real kernels round to TF32")
def test_signatures_ignore_tf32():
    model = nn.Sequential(
        nn.Conv2d(64, 64, 3), nn.GELU(), nn.Flatten(), nn.Linear(64, 64), nn.Tanh()
    )
    images = torch.randn(128, 64, 3, 3)
    expected = nonlinearity_signature(model, images).affinity.tolist()
    with tf32(True):
        found = nonlinearity_signature(model.cuda(), images).affinity.tolist()
    assert found == pytest.approx(expected, abs=3e-7)


@pytest.fixture(scope="module")
def searched(tmp_path_factory):
    """A run with the finished searches from which some studies derive their tasks."""
    run = Run("smoke", store=tmp_path_factory.mktemp("store"), device="cpu", jobs=1)
    searches = training.tasks(run, "sampled")
    run.compute([each for each in searches if each.labels["dataset"] != "mnist"])
    return run


@pytest.fixture(scope="module")
def performed():
    """The kinds of task that have run, since many studies share the same."""
    return set()


def shortened(task):
    """With one epoch for each run, since the simulation is slow."""
    schedules = {k: replace(v, most_epochs=1) for k, v in task.settings.items() if k == "schedule"}
    return replace(task, settings=task.settings | schedules)


def kind_of(task):
    return task.function, *task.settings, *map(type, task.sources.values())


@pytest.mark.parametrize("name", registry.stored_studies())
def test_each_study_runs_a_task_of_each_of_its_kinds(name, searched, performed, monkeypatch):
    study = registry.stored_studies()[name]
    if not (tasks := study.tasks(searched)):  # it may want a table to set beside its measurements
        monkeypatch.setattr(searched.sources, "can_have", lambda _: True)
        tasks = study.tasks(searched)
    if not tasks:  # at this profile. Then it must only run other studies' code
        functions = inspect.getmembers(study, inspect.isfunction)
        own = [each for _, each in functions if each.__module__ == study.__name__]
        assert not [each for each in own if "device" in inspect.signature(each).parameters]
    for number, task in enumerate(sorted(tasks, key=lambda task: task.flops)):
        if number == 0 or kind_of(task) not in performed:
            loaded = {role: searched.sources.load(each) for role, each in task.sources.items()}
            record = perform(shortened(task), "cuda", {}, **loaded)
            assert record["provenance"]["device"] == torch.cuda.get_device_name()
            assert not record["result"].get("failure")
            performed.add(kind_of(task))


@pytest.mark.parametrize("name", ["informative_region", "layerwise", "confounders", "signatures"])
def test_studies_match_the_cpu(name, tmp_path):
    study, frames = getattr(studies, name), []
    for device in ("cpu", "cuda"):
        run = Run("smoke", store=tmp_path / device, device=device, jobs=1)
        frames.append(run.compute(study.tasks(run)[:1]))
    counts = ["sparsity", "entropy"]  # they jump when rounding moves one entry across a border
    frames = [frame.drop(columns=counts, errors="ignore") for frame in frames]
    pd.testing.assert_frame_equal(*frames, rtol=1e-4)


@pytest.mark.skipif(not REAL_GPU, reason="it bounds the effect of real kernels' rounding")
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
    settings = {"family": family, "datasets": "mnist", "architectures": 1}
    runs = [
        Run("smoke", store=tmp_path / each, device=each, jobs=1, **settings)
        for each in ("cpu", "cuda")
    ]
    expected, found = map(training.results, runs)
    assert not found.failure.any()
    assert found.nlc.tolist() == pytest.approx(expected.nlc.tolist(), rel=1e-6)


def test_tf32_training_is_stored_apart(tmp_path):
    run = Run("smoke", store=tmp_path, device="cuda", jobs=1, tf32=True)
    task = shortened(training.task(run, "waveform", 0))
    fast, exact = run.compute([task]), run.compute([replace(task, tf32=False)])
    assert len(list(tmp_path.rglob("*.json"))) == 2
    assert fast.nlc[0] == exact.nlc[0]
