"""Publishing results as the committed records."""

import json
from collections.abc import Sequence
from pathlib import Path

from replication.errors import ReplicationError
from replication.runtime.files import write_atomically
from replication.runtime.requests import source_name
from replication.runtime.run import Run
from replication.runtime.store import Store
from replication.runtime.tasks import Task


def publish(run: Run, tasks: Sequence[Task], folder: Path) -> None:
    """Make `folder` hold the records of `tasks` and no others, with a manifest of their sources.

    If the folder's `origins.json` says where the public can get a source, its records say so too.
    """
    records = [run.find(task) for task in tasks]
    if missing := [str(task) for task, record in zip(tasks, records, strict=True) if not record]:
        raise ReplicationError(f"{len(missing)} tasks are not finished, such as {missing[0]}")
    manifest = {
        source_name(source): run.describe(task)[role]
        for task in tasks
        for role, source in task.sources.items()
    }
    if any(description.stand_in for description in manifest.values()):
        raise ReplicationError("results that rest on a stand-in are never recorded")

    store, kept = Store(folder), set()
    path = folder / "origins.json"
    origins = json.loads(path.read_bytes()) if path.is_file() else {}
    for record in filter(None, records):
        labels = record["provenance"]["sources"].values()
        record["provenance"]["origins"] = {
            each: origins[each] for each in labels if each in origins
        }
        store.save({name: value for name, value in record.items() if name != "recorded"})
        kept.add(store.path(record["study"], record["key"]))
    entries = {name: description._asdict() for name, description in sorted(manifest.items())}
    write_atomically(folder / "manifest.json", json.dumps(entries, indent=2) + "\n")
    for stale in set(folder.glob("*/*.json")) - kept:
        stale.unlink()
