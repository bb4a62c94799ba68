"""Looking up a profile's records without loading data or weights that none of them used."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from pathlib import Path

from replication.config.profiles import Profile
from replication.datasets.locations import Locations
from replication.execution.tasks import Task
from replication.publishing.plan import DryRun, KnownSources
from replication.store.records import Record
from replication.studies.registry import all_tasks


class Survey(DryRun):
    """Sees the committed records at any profile, and beyond them only the `loadable` sources."""

    def __init__(
        self,
        profile: Profile,
        store: Path,
        data: Path | None = None,
        loadable: Collection[str] = (),
        fresh: bool = False,
    ):
        super().__init__(replace(profile, recorded=True), data, store, device="cpu", fresh=fresh)
        locations = self.sources.locations if loadable else Locations()
        self.sources = KnownSources(locations, False, self.sources.manifest, loadable)

    def finished(self, studies: Iterable[str] | None = None) -> list[tuple[Task, Record]]:
        return [(task, record) for task in all_tasks(self, studies) if (record := self.find(task))]
