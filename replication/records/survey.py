"""Looking up a profile's records without loading data or weights that none of them used."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from pathlib import Path

from replication.datasets.locations import Locations
from replication.errors import Unavailable
from replication.records.plan import DryRun
from replication.runtime.profiles import Profile
from replication.runtime.requests import Description, Source, source_name
from replication.runtime.sources import Sources
from replication.runtime.store import Record
from replication.runtime.tasks import Task
from replication.studies.registry import all_tasks


class _Listed(Sources):
    """Knows the sources of the manifest, and loads no others than those named in `loadable`."""

    loadable: Collection[str] = ()

    def describe(self, source: Source) -> Description:
        if source_name(source) not in self.loadable:
            raise Unavailable(f"no record rests on {source_name(source)}")
        return super().describe(source)

    def can_have(self, source: Source) -> bool:
        name = source_name(source)
        return name in self.manifest or (name in self.loadable and super().can_have(source))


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
        locations = replace(self.sources.locations, online=False) if loadable else Locations()
        self.sources = _Listed(locations, False, self.sources.manifest)
        self.sources.loadable = loadable

    def finished(self, studies: Iterable[str] | None = None) -> list[tuple[Task, Record]]:
        return [(task, record) for task in all_tasks(self, studies) if (record := self.find(task))]
