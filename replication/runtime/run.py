"""A run: the settings of one invocation, and the way from tasks to their results."""

import os
import re
import sys
import traceback
from collections import deque
from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from pathlib import Path
from typing import Any

import pandas as pd
from tqdm import tqdm

from replication.datasets.classification import Subset
from replication.datasets.locations import Locations
from replication.errors import BadInput, ReplicationError
from replication.numerics import tf32 as allow_tf32
from replication.runtime import files
from replication.runtime.devices import default_jobs, one_thread, resolve_device
from replication.runtime.executors import Pool, open_pool
from replication.runtime.profiles import Profile, get_profile
from replication.runtime.requests import Description, read_manifest
from replication.runtime.sources import Sources
from replication.runtime.store import Record, Store
from replication.runtime.tasks import Task, execute

Folder = str | Path | None


class Run:
    """Computes tasks, or finds their records. The arguments are the notebooks' parameters."""

    def __init__(
        self,
        profile: str | Profile = "quick",
        data: Folder = None,
        store: Folder = None,
        out: Folder = None,
        device: str = "auto",
        jobs: int | None = None,
        seed: int = 0,
        scheduler: str | None = None,
        fresh: bool = False,
        tf32: bool = False,
    ):
        self.profile = profile if isinstance(profile, Profile) else get_profile(profile)
        self.device, self.scheduler, self.seed, self.tf32 = device, scheduler, seed, bool(tf32)
        if not isinstance(seed, int):
            raise BadInput(f"seed must be a whole number, not {seed!r}")
        if jobs is not None and (not isinstance(jobs, int) or jobs < 1):
            raise BadInput(f"jobs must be a whole number, 1 or more, not {jobs!r}")
        if scheduler and re.fullmatch(r"auto|cpu|mps|cuda(:\d+)?", device):
            self.jobs = 1  # whether the device exists is for the workers to say
        else:
            local_device = resolve_device(device)
            self.jobs = jobs or default_jobs(local_device)

        data = _folder(data or os.environ.get("REPLICATION_DATA"))
        if data and not data.is_dir():
            raise BadInput(f"DATA is not a folder: {data}")
        self.out = _folder(out) or files.FIGURES / self.profile.name
        self.store = Store(_folder(store) or files.STORE)

        self._said_recorded = False
        replays = self.profile.recorded and not fresh
        self.recorded = Store(files.RECORDED, read_only=True) if replays else None
        self.sources = Sources(
            Locations(data, files.DOWNLOADS if self.profile.downloads else None),
            self.profile.stand_ins,
            read_manifest(files.RECORDED / "manifest.json") if replays else {},
        )

    def subset(self, name: str) -> Subset:
        """The profile's training, validation and test examples of a data set."""
        return Subset(name, *self.profile.sizes[name], seed=self.seed)

    def compute(self, tasks: Sequence[Task]) -> pd.DataFrame:
        """A row for each task: its labels, the labels of its sources, and its result.

        A result that is a table, under `rows`, gives a row for each of its own. The columns
        `stand_in` and `recorded` say whether a row rests on a stand-in or on a committed record.
        """
        missing = [task for task in tasks if self.find(task) is None]
        if missing:
            self._work_through(missing)
        frame = pd.DataFrame([row for task in tasks for row in self._rows(task)])
        if len(frame) and frame.recorded.any() and not self._said_recorded:
            print("Using recorded results; FRESH=1 recomputes them.")
            self._said_recorded = True
        return frame

    def describe(self, task: Task) -> dict[str, Description]:
        return {role: self.sources.expect(source) for role, source in task.sources.items()}

    def find(self, task: Task) -> Record | None:
        """The task's record if it is finished, with `recorded` saying if it is a committed one."""
        for store in filter(None, (self.recorded, self.store)):
            if not (store.folder / task.study).is_dir():
                continue  # which saves loading the data to learn its fingerprint
            if record := store.load(task.study, task.key(self.describe(task))):
                return record | {"recorded": store.read_only}
        return None

    def _rows(self, task: Task) -> list[dict[str, Any]]:
        record, descriptions = self.find(task), self.describe(task)
        if record is None:
            raise ReplicationError(f"the record of {task} was removed from {self.store.folder}")
        result = dict(record["result"])
        rows = result.pop("rows", [{}])
        context: dict[str, Any] = {
            role: description.label for role, description in descriptions.items()
        }
        context["stand_in"] = any(description.stand_in for description in descriptions.values())
        context["recorded"] = record["recorded"]
        return [task.labels | row | result | context for row in rows]

    def _work_through(self, tasks: list[Task]) -> None:
        """Store each result as it arrives. A task that raises does not stop the others."""
        waiting, failures = deque(tasks), []
        running: dict[Future, Task] = {}
        with (
            one_thread(),  # here too, so that tasks in threads restore the same global settings
            allow_tf32(tasks[0].tf32),
            open_pool(self.device, self.jobs, self.scheduler) as pool,
            _progress_bar(tasks) as bar,
        ):
            while waiting or running:
                while waiting and len(running) < pool.capacity():
                    task = waiting.popleft()
                    if self.find(task):  # another run that shares the store has done it
                        bar.update()
                    else:
                        running[self._submit(task, pool)] = task
                for future in wait(running, timeout=5, return_when=FIRST_COMPLETED).done:
                    task = running.pop(future)
                    if error := future.exception():
                        bar.write("".join(traceback.format_exception(error)), file=sys.stderr)
                        failures.append(f"{task}: {type(error).__name__}: {error}")
                    else:
                        self.store.save(future.result())
                    bar.update()
        if failures:
            summary = f"{len(failures)} of {len(tasks)} tasks failed, and the others are stored"
            raise ReplicationError("\n  ".join([f"{summary}:", *failures]))

    def _submit(self, task: Task, pool: Pool) -> Future:
        loaded = {role: self.sources.load(source) for role, source in task.sources.items()}
        return pool.executor.submit(execute, task, self.describe(task), loaded, pool.device)


def _folder(path: Folder) -> Path | None:
    return Path(path).expanduser().resolve() if path else None


def _progress_bar(tasks: list[Task]) -> tqdm:
    """Plain text, which reaches both JupyterLab and, through papermill, the terminal."""
    layout = (
        "{desc}: {percentage:3.0f}%|{bar:20}| {n}/{total} tasks, {elapsed} gone, {remaining} left"
    )
    return tqdm(
        total=len(tasks), desc=tasks[0].study, bar_format=layout, smoothing=0, mininterval=1
    )
