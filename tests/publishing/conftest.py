"""Tiny standard and paper profiles, whose only study trains on a folder of waves."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest

from replication.config import paths
from replication.config.profiles import PROFILES
from replication.datasets import stand_ins
from replication.studies.nlc import training, transfer
from replication.studies.run import Run

SMALL = replace(PROFILES["smoke"], stand_ins=False)
TINY = {
    "standard": replace(SMALL, name="standard", recorded=True),
    "paper": replace(SMALL, name="paper"),
}


def few_tasks(run, studies=None):
    """Tasks of the smoke profile, at a size for each of the two profiles."""
    small = Run("smoke", parameter_count=3000 if run.profile.name == "standard" else 4000)
    searches = [training.task(small, "waveform", number) for number in range(3)]
    measured = [task for task in transfer.tasks(small) if task.labels["dataset"] == "waveform"]
    return searches + (measured[:2] if run.profile.name == "standard" else [])


def save_waves(folder, power=1):
    examples = stand_ins.waveform(450).train
    folder.mkdir()
    table = np.column_stack([examples.inputs**power, examples.labels])
    np.savetxt(folder / "waveform-+noise.data", table, "%.2f", ",")
    return folder


@pytest.fixture(scope="package")
def computed(tmp_path_factory):
    root = tmp_path_factory.mktemp("computed")
    data = save_waves(root / "data")
    save_waves(root / "other data", power=3)
    for name, profile in TINY.items():
        run = Run(profile, data, root / name, device="cpu", jobs=1, fresh=True)
        run.compute(few_tasks(run))
    return root


@pytest.fixture
def workspace(computed, tmp_path, monkeypatch):
    """The folders `data` and `other data`, and the stores `standard` and `paper`."""
    shutil.copytree(computed, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(paths, "RECORDED", tmp_path / "recorded")
    monkeypatch.setattr(paths, "STORE", tmp_path / "store")
    monkeypatch.setattr(Run, "tasks", few_tasks)
    for name, profile in TINY.items():
        monkeypatch.setitem(PROFILES, name, profile)


@pytest.fixture
def record(command, workspace):
    def run(profile="standard", *options):
        return command(
            "record", "--profile", profile, "--store", profile, "--data", "data", *options
        )

    return run


@pytest.fixture
def alter():
    def each_record(files, change):
        for path in files:
            content = json.loads(path.read_text())
            change(content)
            path.write_text(json.dumps(content))

    return each_record
