import re

import numpy as np
import pandas as pd
import pytest

from replication.cli import main
from replication.datasets import stand_ins
from replication.datasets.user_data import OwnData
from replication.errors import BadInput
from replication.studies.nlc import own_data, training
from replication.studies.run import Run

TABLE = "$cost^$ of_waves.csv"


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    waves = stand_ins.waveform(300).train
    frame = pd.DataFrame(waves.inputs.numpy()).add_prefix("x")
    frame.assign(Kind=np.array(["a", "b", "c"])[waves.labels]).to_csv(TABLE, index=False)


def test_study_trains_on_the_users_table(command, tmp_path):
    options = ["--profile", "smoke", "--architectures", "3", "--jobs", "1", "--store", "store"]
    reply = command("study", "--data", TABLE, "--label", "KIND", *options, "--json")
    assert (reply["features"], reply["classes"], len(reply["networks"])) == (40, 3, 3)
    assert min(each["test_error"] for each in reply["networks"]) < 0.55
    assert "Rank correlation" in command("study", "--data", TABLE, "--label", "KIND", *options)
    assert (tmp_path / "study.png").exists()


def save(inputs, labels):
    np.savez("own.npz", x=inputs, y=labels)
    return OwnData("own.npz", None)


X = np.random.default_rng(0).standard_normal((200, 5))
SMOKE = ["study", "--data", "own.npz", "--profile", "smoke", "--jobs", "1", "--store", "store"]


@pytest.mark.parametrize("classes", [2, 3])
def test_only_two_classes_go_without_layer_norm(classes):
    run = Run("smoke", device="cpu")
    searches = own_data.searches(run, save(X, np.arange(200) % classes), 24, 10_000)
    sampled = [training.task(run, "waveform", n).settings["architecture"] for n in range(80)]
    expected = [each for each in sampled if classes > 2 or each.normalisation != "layer"]
    assert [each.settings["architecture"] for each in searches] == expected[:24]
    assert any(each.normalisation == "layer" for each in sampled[:24])


def test_a_budget_that_cannot_hold_the_input_is_refused_with_one_that_can():
    data = save(np.tile(X[:60], 1200), np.arange(60) % 3)
    with pytest.raises(BadInput, match=r"6,000 features.*--parameter-count \d+") as refusal:
        own_data.searches(Run("smoke", device="cpu"), data, 4, 10_000)
    advised = int(re.search(r"count (\d+)", str(refusal.value))[1])
    run = Run("smoke", device="cpu")
    assert len(own_data.searches(run, data, 4, advised)) == 4


def test_labels_that_cannot_be_learnt_give_the_chance_error_and_no_ranking(command):
    save(np.repeat(X[:2], 100, axis=0), np.arange(200) % 20 == 0)
    printed = command(*SMOKE, "--architectures", "2")
    assert re.search(r"chance error.* is 0\.\d+\. None of the networks", printed)
    assert "Rank correlation" not in printed


@pytest.mark.parametrize(
    ("options", "message"),
    [(["--out", f"{TABLE}/out"], "cannot write to"), (["--architectures", "1000000"], "10000")],
)
def test_a_run_that_cannot_succeed_is_refused_before_any_work(tmp_path, capsys, options, message):
    save(X, X[:, 0] > 0)
    with pytest.raises(SystemExit) as stopped:
        main([*SMOKE, *options])
    assert message in f"{stopped.value.code} {capsys.readouterr().err}"
    assert not (tmp_path / "store").exists()
