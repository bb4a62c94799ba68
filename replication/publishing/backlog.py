"""The unfinished tasks of several studies, worked through on one pool under one bar."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import partial

from replication.errors import BadInput, Unavailable
from replication.execution.progress import in_words
from replication.execution.tasks import Task
from replication.execution.work import Work
from replication.publishing.costs import seconds
from replication.studies.registry import stored_studies
from replication.studies.run import Run


class Backlog:
    """The tasks of `studies`, or of all. Results can add more to the ones that are `waiting`."""

    def __init__(self, run: Run, studies: Sequence[str] | None = None):
        self.run, self.studies = run, [*stored_studies()] if studies is None else studies
        self.lookup, self.finished = run.lookup(), 0
        self._seen: set[str] = set()
        self.waiting = self._new_tasks()

    def __str__(self) -> str:
        if not self.waiting:
            return f"All {self.finished:,} results are there."
        counts = Counter(task.study for task in self.waiting).most_common()
        total = sum(seconds(self.run, task) for task in self.waiting)
        duration = f"{in_words(total / self.run.jobs)} with {self.run.jobs} at a time"
        if self.run.scheduler:
            duration = f"{in_words(total)} of one core like this machine's"
        return (
            f"{self.finished:,} results are there, and {len(self.waiting):,} to compute: "
            f"{', '.join(f'{count:,} {study}' for study, count in counts)}.\n"
            f"That takes roughly {duration}, and any downloads."
        )

    def work(self, deadline: float = math.inf) -> Work:
        """Until none is left, or until `deadline` on the monotonic clock."""
        with self.run.work("Computing", self.waiting, self.lookup, deadline) as work:
            while self.waiting and not work.out_of_time:
                work.finish(self.waiting, partial(seconds, self.run))
                self.waiting = [] if work.out_of_time else self._new_tasks()
        return work

    def _new_tasks(self) -> list[Task]:
        tasks = {task.name: task for task in self._listed() if task.name not in self._seen}
        self._seen |= tasks.keys()
        self.run.check_code(list(tasks.values()), self.lookup.code)
        groups = ([t for t in group if not self._found(t)] for group in _by_source(tasks.values()))
        missing = self._longest_first(filter(None, groups))
        self.finished += len(tasks) - len(missing)
        self.run.unrecorded |= bool(missing)
        return missing

    def _listed(self) -> list[Task]:
        """A study that needs data even to list its tasks is left to fail in its own notebook."""
        tasks = []
        for study in self.studies:
            try:
                tasks += self.run.tasks([study])
            except (Unavailable, BadInput) as error:
                if not self.run.sources.failed_with(error):
                    raise
        return tasks

    def _found(self, task: Task) -> bool:
        try:
            record = self.lookup.find(task)
        except (Unavailable, BadInput):
            return False  # it fails in its turn, and the others go on
        self.run.unrecorded |= bool(record and not record["recorded"])
        return bool(record)

    def _longest_first(self, groups: Iterable[list[Task]]) -> list[Task]:
        """The groups with the longest tasks come first, so that no core waits long at the end."""
        ordered = sorted(groups, key=lambda group: -max(seconds(self.run, t) for t in group))
        return [task for group in ordered for task in group]


def _by_source(tasks: Iterable[Task]) -> list[list[Task]]:
    """Tasks of one source stay together and in order, so that it is loaded and sent once."""
    groups = defaultdict(list)
    for task in tasks:
        groups[next(iter(task.sources.values()), task.study)].append(task)
    return list(groups.values())
