import json
from dataclasses import replace
from pathlib import Path

import pytest

from replication.cli import main
from replication.config import paths
from replication.config.profiles import PROFILES
from replication.errors import ReplicationError
from replication.publishing.recording import publish
from replication.studies.run import Run

pytestmark = pytest.mark.usefixtures("workspace")


def keys(folder):
    return {path.stem for path in Path(folder).glob("*/*.json")}


def test_recorded_results_need_no_data_unless_the_users_data_differs(record, capsys):
    assert "5 added and 0 removed" in record()
    run = Run("standard", device="cpu", jobs=1)
    assert run.compute(run.tasks()).recorded.all()
    assert "Using recorded results" in capsys.readouterr().out
    for other in (Run("standard", "other data"), Run("standard", "data", fresh=True)):
        assert not any(map(other.lookup().find, other.tasks()))


def test_paper_records_come_a_few_at_a_time_and_standard_keeps_them(record, alter):
    record()
    late = min(Path("paper").glob("*/*.json"))
    late.rename("late")
    assert "2 added and 0 removed" in record("paper")
    Path("late").rename(late)
    assert "1 added and 0 removed" in record("paper")
    assert keys("recorded") == keys("standard") | keys("paper")

    stale = paths.RECORDED / "transfer" / "stale.json"
    stale.write_bytes(min(Path("standard/transfer").iterdir()).read_bytes())
    alter([stale], lambda content: content.update(key="stale"))
    assert "0 added and 0 removed" in record("paper")
    assert "0 added and 1 removed" in record("standard", "--fresh")
    assert keys("recorded") == keys("standard") | keys("paper")


def test_the_manifest_keeps_the_sources_of_paper_records(record):
    record("paper")
    before = json.loads((paths.RECORDED / "manifest.json").read_text())
    publish(Run("standard", store="standard"), [], paths.RECORDED)
    assert json.loads((paths.RECORDED / "manifest.json").read_text()) == before != {}


def test_results_on_other_data_do_not_orphan_the_committed_ones(record):
    record()
    run = Run("paper", "other data", "paper", device="cpu", jobs=1)
    run.compute(run.tasks()[:1])
    with pytest.raises(SystemExit, match="rest on other data"):
        main(["record", "--profile", "paper", "--store", "paper", "--data", "other data"])
    assert keys("recorded") == keys("standard")


@pytest.mark.parametrize("profile", ["standard", "paper"])
def test_a_store_that_does_not_exist_is_no_success(record, profile):
    record()
    with pytest.raises(SystemExit, match=r"nothing to record.*mistyped"):
        main(["record", "--profile", profile, "--store", "mistyped"])


def test_an_unfinished_standard_profile_is_refused():
    min(Path("standard/training").iterdir()).unlink()
    with pytest.raises(SystemExit, match="1 tasks are not finished"):
        main(["record", "--store", "standard", "--data", "data"])
    assert not paths.RECORDED.exists()


def test_a_changed_experiment_is_refused():
    with pytest.raises(ReplicationError, match=r"unchanged experiments.*max_depth"):
        publish(Run("standard", "data", "standard", max_depth=9), [], paths.RECORDED)


def test_a_stand_in_is_refused():
    run = Run(replace(PROFILES["standard"], stand_ins=True), device="cpu", jobs=1)
    run.compute(tasks := run.tasks()[-1:])
    with pytest.raises(ReplicationError, match="never recorded"):
        publish(run, tasks, paths.RECORDED)
