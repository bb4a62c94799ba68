import numpy as np
import pandas as pd
import pytest

from replication.datasets import stand_ins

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
