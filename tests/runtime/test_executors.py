import pandas as pd
import pytest
import torch

from replication.errors import ReplicationError
from replication.runtime import devices
from replication.studies import informative_region, training
from tests.runtime.jobs import attempts, squares


@pytest.fixture(scope="module")
def scheduler():
    """A real scheduler and two worker processes, on the loopback interface."""
    distributed = pytest.importorskip("distributed")
    options = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard": False},
    }
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster:
        yield cluster.scheduler_address


def test_one_job_two_jobs_and_dask_give_the_same_results(new_run, tmp_path, scheduler):
    def results(name, order=1, **options):
        run = new_run(store=tmp_path / name, **options)
        tasks = [*training.tasks(run)[4:8], *informative_region.tasks(run)[:2]]
        run.compute(tasks[::order])
        return run.compute(tasks)

    alone = results("one")
    pd.testing.assert_frame_equal(results("two", order=-1, jobs=2), alone, check_exact=True)
    pd.testing.assert_frame_equal(results("dask", scheduler=scheduler), alone, check_exact=True)


def test_dask_survives_a_killed_worker_and_names_a_failing_task(new_run, marks, scheduler):
    run, tasks = new_run(scheduler=scheduler), squares(marks, {1: "die once", 3: "raise"})
    with pytest.raises(ReplicationError, match=r"(?s)1 of 5 tasks.*number=3.*on purpose"):
        run.compute(tasks)
    assert [run.find(task) is not None for task in tasks] == [True, True, True, False, True]
    assert attempts(marks)[1] == 2


def test_each_gpu_gets_a_job_within_those_that_are_visible(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "5,3")
    assert devices.gpus_for(torch.device("cuda")) == ["5", "3"]
    assert devices.gpus_for(torch.device("cuda:1")) == ["3"]
    assert devices.default_jobs(torch.device("cuda")) == 2
