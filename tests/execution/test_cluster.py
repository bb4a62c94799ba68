"""A real Dask scheduler and its workers, on the loopback interface."""

import threading
import time

import pandas as pd
import pytest
import torch

from replication.errors import ReplicationError
from replication.execution.cluster import cluster_pool
from replication.execution.pools import Parcel
from replication.store.code import Code
from replication.studies import informative_region, training
from tests.execution.jobs import attempts, squares

distributed = pytest.importorskip("distributed")
LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}


@pytest.fixture(scope="module")
def cluster():
    with distributed.LocalCluster(
        n_workers=2, scheduler_kwargs={"dashboard": False}, **LOOPBACK
    ) as cluster:
        yield cluster


def test_one_job_two_jobs_and_dask_agree_and_take_an_own_activation(new_run, tmp_path, cluster):
    height = torch.tensor(0.3)

    def results(name, order=1, **options):
        run = new_run(store=tmp_path / name, **options)
        own = run.with_settings(activations=lambda s: s + height * s.sin())
        tasks = [*training.tasks(run)[4:7], training.tasks(own)[4]]
        tasks += informative_region.tasks(run)[:2]
        run.compute(tasks[::order])
        return run.compute(tasks)

    alone = results("one")
    pd.testing.assert_frame_equal(results("two", order=-1, jobs=2), alone, check_exact=True)
    remote = results("dask", scheduler=cluster.scheduler_address)
    pd.testing.assert_frame_equal(remote, alone, check_exact=True)


def test_a_worker_with_other_code_is_refused(new_run, cluster, monkeypatch):
    monkeypatch.setattr(Code, "reached", lambda *_: {"replication.networks.mlp": "another"})
    monkeypatch.setattr(Code, "require_current", lambda *_: None)
    run = new_run(scheduler=cluster.scheduler_address)
    with pytest.raises(ReplicationError, match=r"worker's package differs.*networks\.mlp"):
        run.compute(informative_region.tasks(run)[:1])
    assert not run.store.folder.exists()


def test_the_scheduler_holds_no_source_however_many_tasks_use_it(cluster, tmp_path):
    sources, gate = {"weights": Parcel("weights", bytes(5_000_000))}, tmp_path / "gate"

    def wait_at_the_gate(weights):
        while not gate.exists():
            time.sleep(0.05)

    with cluster_pool(cluster.scheduler_address) as pool:
        futures = [pool.submit(wait_at_the_gate, sources) for _ in range(30)]
        while sum(key.startswith("_call") for key in list(cluster.scheduler.tasks)) < 30:
            time.sleep(0.05)
        held = [
            distributed.protocol.pickle.dumps(t.run_spec) for t in cluster.scheduler.tasks.values()
        ]
        gate.touch()
        assert [future.result() for future in futures] == [None] * 30
    assert sum(map(len, held)) < 100_000


def test_a_killed_worker_is_survived_and_a_failing_task_named(new_run, marks, cluster):
    run = new_run(scheduler=cluster.scheduler_address)
    tasks = squares(marks, {1: "die once", 3: "raise"})
    with pytest.raises(ReplicationError, match=r"(?s)1 of 5 tasks.*number=3.*on purpose"):
        run.compute(tasks)
    assert [run.lookup().find(task) is not None for task in tasks] == [
        True,
        True,
        True,
        False,
        True,
    ]
    assert attempts(marks)[1] == 2


def test_a_task_that_always_crashes_takes_no_other_with_it(new_run, marks, cluster, monkeypatch):
    """Dask blames the whole queue of a worker that dies."""
    monkeypatch.setattr(cluster.scheduler, "allowed_failures", 0)
    monkeypatch.setattr("replication.execution.work.ATTEMPTS", 2)
    run, tasks = new_run(scheduler=cluster.scheduler_address), squares(marks, {0: "always die"})
    with pytest.raises(ReplicationError, match=r"(?s)1 of 5 tasks.*number=0.*died"):
        run.compute(tasks)
    assert all(map(run.lookup().find, tasks[1:]))


def test_a_run_says_that_it_has_no_workers_and_that_it_lost_its_scheduler(new_run, marks, capfd):
    empty = distributed.LocalCluster(n_workers=0, scheduler_kwargs={"dashboard": False}, **LOOPBACK)

    def close_once_it_waits():
        while not empty.scheduler.tasks:
            time.sleep(0.1)
        empty.close()

    threading.Thread(target=close_once_it_waits, daemon=True).start()
    with pytest.raises(ReplicationError, match="lost the Dask scheduler"):
        new_run(scheduler=empty.scheduler_address).compute(squares(marks))
    assert "has no workers" in capfd.readouterr().err
