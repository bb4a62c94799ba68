import errno
import os
import signal
import subprocess
import sys
import threading
import time

import psutil
import pytest

from replication.config import paths
from replication.errors import ReplicationError
from tests.execution.jobs import attempts, squares

SQUARES = [0, 1, 4, 9, 16]


def wait_until(condition):
    deadline = time.monotonic() + 100
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.05)


def start_script(tmp_path, marks, jobs):
    command = [sys.executable, "-m", "tests.execution.jobs", tmp_path / "store", marks, str(jobs)]
    return subprocess.Popen(command, cwd=paths.ROOT, start_new_session=True)


def stored(tmp_path):
    return sorted((tmp_path / "store").glob("*/*.json"))


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_killed_worker_costs_only_a_repeat_of_its_task(new_run, marks):
    frame = new_run(jobs=2).compute(squares(marks, {1: "die once"}))
    assert frame.square.tolist() == SQUARES
    assert frame.threads.tolist() == [1] * 5
    assert attempts(marks) == [1, 2, 1, 1, 1]


def test_a_task_that_runs_out_of_memory_is_tried_again_after_all_the_others(new_run, marks):
    assert new_run(jobs=2).compute(squares(marks, {0: "memory once"})).square.tolist() == SQUARES
    last = max(marks.iterdir(), key=lambda path: path.stat().st_mtime_ns)
    assert attempts(marks) == [2, 1, 1, 1, 1]
    assert last.name.startswith("0-")


def test_a_deadline_stops_a_task_in_the_middle_and_keeps_the_others(new_run, marks):
    run, tasks = new_run(), squares(marks, {2: "hang once"})
    with run.work("squares", tasks, run.lookup(), deadline=time.monotonic() + 1000) as work:
        threading.Thread(
            target=lambda: (wait_until(lambda: attempts(marks)[2]), setattr(work, "deadline", 0))
        ).start()
        work.finish(tasks)
    assert work.out_of_time
    assert [bool(run.lookup().find(task)) for task in tasks] == [True, True, False, False, False]
    (mark,) = marks.glob("2-*")
    wait_until(lambda: not psutil.pid_exists(int(mark.name.split("-")[1])))


@pytest.mark.parametrize(
    ("jobs", "fault", "cause"),
    [(1, "raise", "on purpose"), (2, "raise", "on purpose"), (2, "always die", "died 3 times")],
)
def test_a_failing_task_is_named_after_the_others_finish(
    new_run, marks, tmp_path, jobs, fault, cause
):
    with pytest.raises(ReplicationError, match=rf"(?s)1 of 5 tasks.*squares\(number=1\).*{cause}"):
        new_run(jobs=jobs).compute(squares(marks, {1: fault}))
    assert len(stored(tmp_path)) == 4


@pytest.mark.parametrize(("jobs", "how"), [(2, "SIGKILL"), (2, "Ctrl-C"), (1, "Ctrl-C")])
def test_an_interrupted_run_leaves_no_worker_and_goes_on(new_run, marks, tmp_path, jobs, how):
    script = start_script(tmp_path, marks, jobs)
    try:
        finished = 4 if jobs == 2 else 2
        wait_until(lambda: len(stored(tmp_path)) == finished and attempts(marks)[2] == 1)
        workers = psutil.Process(script.pid).children(recursive=True)
        if how == "SIGKILL":
            script.kill()
        else:
            os.killpg(script.pid, signal.SIGINT)
        assert script.wait(60) != 0
        wait_until(lambda: all(map(is_gone, workers)))
    finally:
        script.kill()

    assert new_run().compute(squares(marks, {2: "hang once"})).square.tolist() == SQUARES
    assert attempts(marks) == [1, 1, 2, 1, 1]


def test_two_runs_share_a_store(new_run, marks, tmp_path, monkeypatch):
    """A second run does everything while the first is in the middle of its second task."""
    first, tasks = new_run(), squares(marks)
    save = type(first.store).save

    def save_after_the_other_run(store, record):
        if store is first.store and record["result"]["square"] == 1:
            assert new_run().compute(tasks).square.tolist() == SQUARES
        save(store, record)

    monkeypatch.setattr(type(first.store), "save", save_after_the_other_run)
    assert first.compute(tasks).square.tolist() == SQUARES
    assert attempts(marks) == [1, 2, 1, 1, 1]
    assert len(list((tmp_path / "store").glob("*/*"))) == 5


@pytest.mark.parametrize(
    "damage",
    [lambda text: text[:40], lambda _: b"", lambda _: b'{"format": 1}', lambda _: b"\xff[]"],
)
def test_a_damaged_record_is_named_set_aside_and_recomputed(
    new_run, marks, tmp_path, capsys, damage
):
    new_run().compute(squares(marks))
    victim = stored(tmp_path)[0]
    victim.write_bytes(remains := damage(victim.read_bytes()))

    assert new_run().compute(squares(marks)).square.tolist() == SQUARES
    assert f"{victim} is damaged" in capsys.readouterr().err
    assert victim.with_suffix(".damaged").read_bytes() == remains
    assert sum(attempts(marks)) == 6


def test_a_full_disk_stops_the_run_and_spoils_nothing(new_run, marks, tmp_path, monkeypatch):
    def fill_up(_):
        if len(stored(tmp_path)) == 2:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fill_up)
        with pytest.raises(ReplicationError, match="No space left"):
            new_run().compute(squares(marks))
    assert sorted((tmp_path / "store" / "squares").iterdir()) == stored(tmp_path)
    assert new_run().compute(squares(marks)).square.tolist() == SQUARES
    assert attempts(marks) == [1, 1, 2, 1, 1]
