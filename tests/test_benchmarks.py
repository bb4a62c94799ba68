"""The benchmarks' commands run to their end. Their speed is no test."""

import json

import pytest
import torch

from benchmarks import __main__ as bench
from benchmarks import affinity, gpu_check
from benchmarks.harness import Outcome
from replication.config import paths


def test_the_ratios_are_printed_and_written(monkeypatch, tmp_path, capsys):
    monkeypatch.setattr(affinity, "scores", lambda: [Outcome("a case", 2.0, 3, "")])
    monkeypatch.setattr(paths, "BUILD", tmp_path)
    bench.main(["affinity"], "cpu")
    assert "MISSED" in capsys.readouterr().out
    assert json.loads((tmp_path / "bench.json").read_bytes())[0]["ratio"] == 2


@pytest.mark.parametrize(
    ("code", "limit", "outcome", "said"),
    [
        ("pass", 60, "passed", "per loop"),
        ("1/0", 60, "FAILED", "division by zero"),
        ("while 1: 0", 0.2, "OUT OF TIME", ""),
    ],
)
def test_a_step_of_the_gpu_check_gives_its_outcome_and_last_words(
    tmp_path, code, limit, outcome, said
):
    found, row = gpu_check.run_step("step", ["timeit", "-n1", "-r1", code], tmp_path / "log", limit)
    assert found == outcome
    assert row.startswith(f"| step | {outcome} |")
    assert said in row


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a GPU")
def test_the_gpu_check_never_passes_without_a_gpu():
    with pytest.raises(SystemExit, match="needs a CUDA GPU"):
        gpu_check.main()
