"""What a profile still has to do."""

from collections.abc import Collection, Iterable
from dataclasses import replace

import pandas as pd

from replication.datasets.locations import Locations
from replication.errors import BadInput, Unavailable
from replication.execution.sources import Sources
from replication.execution.tasks import Task
from replication.publishing.costs import seconds
from replication.store.keys import Description, Source, source_name
from replication.store.records import Record, requests_in
from replication.studies.registry import all_tasks
from replication.studies.run import Run


class KnownSources(Sources):
    """Knows the sources of the manifest, and loads no others than those named in `loadable`."""

    def __init__(
        self,
        locations: Locations,
        stand_ins: bool,
        manifest: dict[str, Description],
        loadable: Collection[str],
    ):
        super().__init__(replace(locations, online=False), stand_ins, manifest)
        self.loadable = loadable

    def describe(self, source: Source) -> Description:
        if source_name(source) not in self.loadable:
            raise Unavailable(f"no record rests on {source_name(source)}")
        return super().describe(source)


class DryRun(Run):
    """A run that only looks. It loads only what its store's records rest on, and a task whose data
    is absent is not done."""

    def plan(self, studies: Iterable[str] | None = None) -> pd.DataFrame:
        """Tasks done and left in each study, with the hours that one job would need for them."""
        known, used = self.sources, requests_in(self.store.records())
        stand_ins = not self.profile.downloads
        self.sources = KnownSources(known.locations, stand_ins, known.manifest, used)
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
