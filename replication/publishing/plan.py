"""Runs that only look: what a profile still has to do, and which of its records exist."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from pathlib import Path

import pandas as pd

from replication.config.profiles import Profile
from replication.datasets.locations import Locations
from replication.errors import BadInput, Unavailable
from replication.execution.lookup import Lookup
from replication.execution.sources import Sources
from replication.execution.tasks import Task
from replication.publishing.costs import seconds
from replication.store.code import Code
from replication.store.keys import Description, Source, source_name
from replication.store.records import Record, requests_in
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


class DryLookup(Lookup):
    """A task whose data is absent is not finished."""

    def find(self, task: Task) -> Record | None:
        try:
            return super().find(task)
        except (Unavailable, BadInput):
            return None


class DryRun(Run):
    """A run that computes nothing, and loads only the data that its store's records rest on."""

    def lookup(self) -> Lookup:
        return DryLookup(**vars(super().lookup()))

    def plan(self, studies: Iterable[str] | None = None) -> pd.DataFrame:
        """Tasks done and left in each study, with the hours that one job would need for them."""
        known, used = self.sources, requests_in(self.store.records())
        stand_ins = not self.profile.downloads
        self.sources = KnownSources(known.locations, stand_ins, known.manifest, used)
        lookup, rows = self.lookup(), []
        for task in self.tasks(studies):
            left = lookup.find(task) is None
            hours = seconds(self, task) / 3600 if left else 0.0
            rows.append({"study": task.study, "done": not left, "left": left, "hours": hours})
        table = pd.DataFrame(rows, columns=["study", "done", "left", "hours"])
        return table.groupby("study", sort=False).sum()


class Survey(DryRun):
    """Sees the committed records at any profile, and beyond them only the `loadable` sources.

    With `as_released`, it finds them even if the package has been edited.
    """

    def __init__(
        self,
        profile: Profile,
        store: Path,
        data: Path | None = None,
        loadable: Collection[str] = (),
        fresh: bool = False,
        as_released: bool = False,
    ):
        super().__init__(replace(profile, recorded=True), data, store, device="cpu", fresh=fresh)
        locations = self.sources.locations if loadable else Locations()
        self.sources = KnownSources(locations, False, self.sources.manifest, loadable)
        self.code = Code(as_released)

    def lookup(self) -> Lookup:
        return DryLookup(self.code, self.sources, self.store, self.recorded, {})

    def records(self, studies: Iterable[str] | None = None) -> list[tuple[Task, Record]]:
        lookup = self.lookup()
        return [(task, record) for task in self.tasks(studies) if (record := lookup.find(task))]
