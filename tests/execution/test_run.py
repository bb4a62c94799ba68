import json
import math
import subprocess
from dataclasses import replace

import numpy as np
import pytest

from replication.config import paths
from replication.config.profiles import PROFILES
from replication.datasets import stand_ins
from replication.errors import BadInput, ReplicationError, Unavailable
from replication.execution.sources import Sources
from replication.execution.tasks import Task
from replication.publishing import plan
from replication.publishing.plan import DryRun
from replication.studies import transfer
from tests.execution.jobs import attempts, squares
from tests.keys import keys

STRICT = replace(PROFILES["smoke"], stand_ins=False, recorded=True)


def save_waves(folder, scale=1):
    examples = stand_ins.waveform(450).train
    folder.mkdir()
    table = np.column_stack([examples.inputs**scale, examples.labels])
    np.savetxt(folder / "waveform-+noise.data", table, "%.2f", ",")
    return folder


def wave_tasks(run):
    return [task for task in transfer.tasks(run) if task.labels["dataset"] == "waveform"]


def test_the_key_covers_settings_version_seed_and_data_but_not_labels(new_run, tmp_path):
    def key(change=lambda task: task, **options):
        run = new_run(**options)
        return keys(run, [change(wave_tasks(run)[0])])[0]

    others = [
        key(lambda task: replace(task, version=task.version + 1)),
        key(lambda task: replace(task, settings=task.settings | {"parameters": 7})),
        key(seed=1),
        key(data=save_waves(tmp_path / "a")),
        key(data=save_waves(tmp_path / "b", scale=3)),
    ]
    assert len({key(), *others}) == 6
    assert key(lambda task: replace(task, labels={}, flops=1)) == key()


def test_records_are_strict_json_that_keeps_nan_and_infinity(new_run, tmp_path):
    frame = new_run().compute(
        [Task("odd", 1, lambda device: {"a": math.nan, "b": [-math.inf]}, {})]
    )
    assert math.isnan(frame.a[0])
    assert frame.b[0] == [-math.inf]
    (path,) = (tmp_path / "store").glob("*/*.json")
    record = json.loads(path.read_text(), parse_constant=pytest.fail)
    assert record["cost"].keys() == {"epochs", "flops", "seconds"}


def test_a_record_names_the_version_and_commit_that_made_it(new_run, marks):
    (run := new_run()).compute(squares(marks, count=1))
    (provenance,) = (record["provenance"] for record in run.store.records())
    head = subprocess.run(["git", "rev-parse", "HEAD"], cwd=paths.ROOT, capture_output=True)
    assert provenance["commit"] == (head.stdout.decode().strip() or None)
    assert f"\n## {provenance['version']}" in (paths.ROOT / "CHANGELOG.md").read_text("utf-8")


def test_numpy_integers_are_whole_numbers(new_run):
    ours, plain = new_run(seed=np.int64(1), jobs=np.int32(1)), new_run(seed=1)
    assert keys(ours, wave_tasks(ours)) == keys(plain, wave_tasks(plain))


def test_a_newer_format_is_refused_and_left_in_place(new_run, marks, tmp_path):
    new_run().compute(squares(marks, count=1))
    (path,) = (tmp_path / "store").glob("*/*.json")
    path.write_text('{"format": 99}')
    with pytest.raises(ReplicationError, match="format 99"):
        new_run().compute(squares(marks, count=1))
    assert path.exists()
    assert attempts(marks, 1) == [1]


def test_a_stand_in_is_announced_and_a_strict_profile_refuses_it(new_run, capsys):
    run = new_run()
    assert run.compute(wave_tasks(run)).stand_in.all()
    assert "STAND-IN: using generated waves" in capsys.readouterr().err
    with pytest.raises(Unavailable, match=r"waveform-noise.*data folder"):
        new_run(STRICT).compute(wave_tasks(run))


def test_plan_counts_what_is_done_and_left(new_run, tmp_path):
    run = new_run()
    run.compute(wave_tasks(run))
    table = DryRun("smoke", store=tmp_path / "store", device="cpu").plan()
    assert table.loc["transfer", ["done", "left"]].tolist() == [3, 6]
    assert table.done.sum() == 3
    assert (table.hours > 0).all()


def test_planning_the_papers_profile_loads_no_data_and_no_weights(tmp_path, monkeypatch):
    loaded = []
    monkeypatch.setattr(Sources, "_load", lambda self, source: loaded.append(source))
    monkeypatch.setattr(plan, "seconds", lambda run, task: 1)
    table = DryRun("paper", store=tmp_path, device="cpu").plan()
    assert not loaded
    assert table.loc["fixed_width", "left"] == 0
    assert table.loc["signatures", "left"] >= 33 * 97


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"profile": "fast"}, "smoke, quick, standard, paper"),
        ({"device": "tpu"}, "choose from: auto, cpu"),
        ({"jobs": 0}, "1 or more"),
        ({"seed": "one"}, "whole number"),
        ({"data": "no such folder"}, "not a folder"),
    ],
)
def test_bad_settings_list_the_valid_ones(new_run, options, message):
    with pytest.raises(BadInput, match=message):
        new_run(**options)
