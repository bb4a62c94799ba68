"""Publishing results as the committed records, and checking them by computing them again."""

import json
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from replication.errors import ReplicationError
from replication.runtime.files import write_atomically
from replication.runtime.run import Run
from replication.runtime.sources import source_name
from replication.runtime.store import Store
from replication.runtime.tasks import Result, Task

CHAOTIC_NLC = 1e6  # rounding errors grow by about the NLC, and soon decide the gradient's details
ERROR_TOLERANCE = 0.05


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


class Comparison(NamedTuple):
    name: str
    recorded: Any
    recomputed: Any
    agrees: bool


def compare(recorded: Result, recomputed: Result) -> Iterator[Comparison]:
    """Hold a recomputed result to its record. `docs/results.md` gives the tolerances."""
    if "rows" in recorded:
        old, new = recorded["rows"], recomputed["rows"]
        yield Comparison("rows", len(old), len(new), len(old) == len(new))
        for pair in zip(old, new, strict=False):
            yield from compare(*pair)

    def exactly(name: str) -> Comparison:
        return Comparison(
            name, recorded[name], recomputed[name], recorded[name] == recomputed[name]
        )

    def near(name: str, relative: float = 0, absolute: float = 0) -> Comparison:
        old, new = recorded[name], recomputed[name]
        close = math.isclose(old, new, rel_tol=relative, abs_tol=absolute)
        return Comparison(name, old, new, close or (math.isnan(old) and math.isnan(new)))

    yield from map(exactly, recorded.keys() & {"resolved", "width", "dimensions", "flag"})
    if not recorded.get("resolved", True):
        return
    delicate = max(recorded.get("nlc", 1), recorded.get("dbc", 1)) > CHAOTIC_NLC
    for name in recorded.keys() & {"nlc", "gsc", "dbc", "gvcs", "nlc_tau", "weighted_nlc"}:
        yield near(name, relative=0.9 if delicate else 1e-3)
    if "region" in recorded:
        yield near("region", relative=0.9 if delicate else 0.1)
    if "affinity" in recorded:
        yield near("affinity", absolute=1e-3)
    if "mean_affinity" in recorded:  # of networks that may be chaotic
        yield near("mean_affinity", absolute=0.02)
    # Training in float32 is chaotic in all but the mildest networks, so only theirs must repeat.
    if "test_error" in recorded and recorded["nlc"] < 10 and recorded["dbc"] < 10:
        yield near("test_error", absolute=ERROR_TOLERANCE)
