"""A run: the settings of one invocation, and the way from tasks to their results."""

import math
import os
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from copy import copy
from pathlib import Path
from typing import Any

import pandas as pd

from replication.config import paths
from replication.config.profiles import Profile, get_profile
from replication.config.settings import apply_settings
from replication.config.values import truth
from replication.datasets.classification import Subset
from replication.datasets.locations import Locations
from replication.digests import edits
from replication.errors import BadInput, ReplicationError
from replication.execution.cluster import cluster_pool
from replication.execution.devices import default_jobs, one_thread, resolve_device
from replication.execution.pools import local_pool
from replication.execution.progress import ProgressBar, someone_is_there
from replication.execution.sources import Sources
from replication.execution.tasks import Task
from replication.execution.work import Work
from replication.numerics import tf32 as allow_tf32
from replication.store.keys import Description, read_manifest
from replication.store.records import Record, Store

Folder = str | Path | None


class Run:
    """Computes tasks, or finds their records. The arguments are the notebooks' parameters.

    `settings` change the profile's experiments; `runtime/settings.py` lists them.
    """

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
        fresh: bool | str = False,
        tf32: bool | str = False,
        **settings: Any,
    ):
        self.base = profile if isinstance(profile, Profile) else get_profile(profile)
        self._settings = settings
        self.profile, self.changed_settings = apply_settings(self.base, settings)
        self.device, self.scheduler, self.seed = device, scheduler, seed
        self.fresh, self.tf32 = truth("fresh", fresh), truth("tf32", tf32)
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
        self._out = _folder(out)
        self.store = Store(_folder(store) or paths.STORE)

        self.unrecorded = False  # whether it has used a result that is not a committed one
        self._said: set[str] = set()
        replays = self.profile.recorded and not self.fresh
        self.recorded = Store(paths.RECORDED, read_only=True) if replays else None
        self.sources = Sources(
            Locations(data, paths.DOWNLOADS if self.profile.downloads else None),
            self.profile.stand_ins,
            read_manifest(paths.RECORDED / "manifest.json") if replays else {},
        )

    def with_settings(self, **settings: Any) -> "Run":
        """This run with other settings. The two share their store and their loaded data."""
        other = copy(self)
        other._settings = self._settings | settings
        other.profile, other.changed_settings = apply_settings(self.base, other._settings)
        return other

    @property
    def changes(self) -> list[str]:
        """In words, all that sets this run apart from its profile as released."""
        own = [f"seed={self.seed}"] * bool(self.seed) + ["tf32"] * self.tf32
        code = edits.in_words(edits.edits())
        return [*own, *self.changed_settings.values(), *filter(None, [code])]

    def changes_to(self, study: str | None) -> str:
        """Those `changes` that make the module `study` another experiment. A seed does not.

        They are the settings in its `SETTINGS` and the edits that it reaches; for None, all.
        """
        read = getattr(sys.modules.get(study or ""), "SETTINGS", self.changed_settings)
        texts = [text for name, text in self.changed_settings.items() if name in read]
        code = edits.in_words(edits.edits([study] if study else None))
        return "; ".join(filter(None, [*texts, code]))

    @property
    def out(self) -> Path:
        """Where exhibits go. The committed gallery takes only what follows from the records."""
        folder = self._out or paths.FIGURES / self.profile.name
        if self._out or folder != paths.GALLERY:
            return folder
        if not (self.changes or self.fresh or self.unrecorded or someone_is_there()):
            return folder
        self._say_once(f"Exhibits go to {paths.TRIALS}, and leave the committed gallery as it is.")
        return paths.TRIALS

    @out.setter
    def out(self, folder: Folder) -> None:
        self._out = _folder(folder)

    def subset(self, name: str) -> Subset:
        """The profile's training, validation and test examples of a data set."""
        return Subset(name, *self.profile.sizes[name], seed=self.seed)

    def compute(self, tasks: Sequence[Task], study: str | None = None) -> pd.DataFrame:
        """A row for each task: its labels, the labels of its sources, and its result.

        A result that is a table, under `rows`, gives a row for each of its own. The columns
        `stand_in` and `recorded` say whether a row rests on a stand-in or on a committed record,
        and `changed` is `changes_to(study)`.
        """
        self.check_code(tasks)
        self.sources.forget_faults()
        records = [self.find(task) for task in tasks]
        missing = [task for task, record in zip(tasks, records, strict=True) if record is None]
        if missing:
            with self.work(missing[0].study, tasks=missing) as work:
                work.finish(missing)
            if work.unloadable:
                raise work.unloadable[0]
            if work.failures:
                raise ReplicationError(work.summary())
        pairs = zip(tasks, records, strict=True)
        frame = pd.DataFrame([row for pair in pairs for row in self._rows(*pair)])
        if len(frame):
            self.unrecorded |= not frame.recorded.all()
            if frame.recorded.any():
                self._say_once("Using recorded results; FRESH=1 recomputes them.")
        return frame.assign(changed=self.changes_to(study))

    def check_code(self, tasks: Sequence[Task]) -> None:
        """Say if `tasks` run edited code, and refuse code that this process has not read."""
        roots = frozenset().union(*(task.roots for task in tasks))
        edits.require_current(roots)
        if code := edits.in_words(edits.edits(roots)):
            self._say_once(f"This run has {code}. What depends on it gets results of its own.")

    @contextmanager
    def work(
        self, title: str, tasks: Sequence[Task] = (), deadline: float = math.inf
    ) -> Iterator[Work]:
        """The run's pool and a bar, for one list of tasks after another."""
        # A constant that was assigned in a cell exists in this process alone.
        jobs = 1 if edits.assigned_constants() else self.jobs
        pool = (
            cluster_pool(self.scheduler)
            if self.scheduler
            else local_pool(self.device, jobs, stoppable=deadline < math.inf)
        )
        with (
            one_thread(),  # here too, so that tasks in threads restore the same global settings
            allow_tf32(any(task.tf32 for task in tasks)),
            pool as workers,
            closing(ProgressBar(title)) as progress,
        ):
            yield Work(self, workers, progress, deadline)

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

    def _rows(self, task: Task, record: Record | None) -> list[dict[str, Any]]:
        record, descriptions = record or self.find(task), self.describe(task)
        if record is None:
            raise ReplicationError(f"the record of {task} was removed from {self.store.folder}")
        result = dict(record["result"])
        rows = result.pop("rows", [{}])
        context = _context(descriptions) | {"recorded": record["recorded"]}
        return [task.labels | row | result | context for row in rows]

    def _say_once(self, message: str) -> None:
        if message not in self._said:
            self._said.add(message)
            print(message)


def _context(descriptions: Mapping[str, Description]) -> dict[str, Any]:
    labels = {role: description.label for role, description in descriptions.items()}
    return labels | {"stand_in": any(each.stand_in for each in descriptions.values())}


def _folder(path: Folder) -> Path | None:
    return Path(path).expanduser().resolve() if path else None
