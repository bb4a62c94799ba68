"""The CUDA kernel's own source, compiled for CPU threads, so that it is tested without a GPU."""

import ctypes
import shutil
import subprocess
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

import pytest
import torch

from benchmarks.baselines import plain_run
from replication.networks.activations import NONLINEARITIES, Activation
from replication.networks.architecture import Architecture
from replication.training import fused, nvrtc
from replication.training.trainer import train
from tests.problems import (
    RESIDUAL,
    SHORT,
    WIRINGS,
    assert_same_epoch,
    assert_same_run,
    problem,
    wired,
)


@pytest.fixture(scope="module")
def engine(tmp_path_factory):
    if sys.platform != "linux" or not shutil.which("g++"):
        pytest.skip("needs g++ on Linux")
    folder = tmp_path_factory.mktemp("kernel")
    (folder / "kernel.cu").write_text(fused.source(torch.float64, threads=4, warp=2))
    shim = Path(__file__).with_name("cuda_on_cpu.h")
    options = ["-x", "c++", "-std=c++20", "-O1", "-shared", "-fPIC", "-pthread"]
    subprocess.run(["g++", *options, "-I", folder, shim, "-o", folder / "kernel.so"], check=True)
    launch = ctypes.CDLL(folder / "kernel.so").launch
    return partial(fused.FusedEngine, launch=lambda runs, job: launch(runs, ctypes.byref(job)))


@pytest.mark.parametrize("optimiser", ["SGD", "Adam"])
@pytest.mark.parametrize(("name", "wiring"), list(zip(NONLINEARITIES, WIRINGS, strict=True)))
def test_an_epoch_matches_torch_nn_and_torch_optim(engine, name, wiring, optimiser):
    assert_same_epoch(problem(wired(name, wiring), optimiser), engine)


@pytest.mark.parametrize(("optimiser", "steps"), [("SGD", [0.02, 0.5]), ("Adam", [0.003, 0.1])])
def test_rewinding_and_dilution_match_too(engine, optimiser, steps):
    task = problem(RESIDUAL.diluted(), optimiser, replace(SHORT, first_patience=1, most_epochs=6))
    for run, step in zip(train(task, steps, engine), steps, strict=True):
        assert_same_run(run, plain_run(task, step), task.network)


def test_divergence_is_seen(engine):
    (run,) = train(problem(Architecture(3, Activation("square"))), [1e200], engine)
    assert (run.progress.diverged, run.progress.epochs) == (True, 1)


def test_it_compiles_for_a_gpu():
    pytest.importorskip("cuda.bindings.nvrtc", reason="needs a CUDA build of PyTorch")
    assert nvrtc.compile_for(fused.source(torch.float32), (9, 0)).startswith(b"\x7fELF")
    with pytest.raises(RuntimeError, match="nonsense"):
        nvrtc.compile_for("nonsense", (9, 0))
