"""What a profile still has to do."""

from collections.abc import Iterable
from dataclasses import replace

import pandas as pd

from replication.errors import BadInput, Unavailable
from replication.records.costs import seconds
from replication.runtime.run import Run
from replication.runtime.store import Record
from replication.runtime.tasks import Task
from replication.studies.registry import all_tasks


class DryRun(Run):
    """A run that only looks. It downloads no data, and a task whose data is absent is not done."""

    def plan(self, studies: Iterable[str] | None = None) -> pd.DataFrame:
        """Tasks done and left in each study, with the hours that one job would need for them."""
        self.sources.locations = replace(self.sources.locations, online=False)
        self.sources.stand_ins = not self.profile.downloads
        rows = []
        for task in all_tasks(self, studies):
            left = self.find(task) is None
            hours = seconds(self, task) / 3600 if left else 0.0
            rows.append({"study": task.study, "done": not left, "left": left, "hours": hours})
        table = pd.DataFrame(rows, columns=["study", "done", "left", "hours"])
        return table.groupby("study", sort=False).sum()

    def find(self, task: Task) -> Record | None:
        try:
            return super().find(task)
        except (Unavailable, BadInput):
            return None
