"""Computing a few of the committed records again."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from replication.datasets.locations import Locations
from replication.errors import BadInput, Unavailable
from replication.records.comparison import Comparison, compare
from replication.runtime.requests import source_name
from replication.runtime.run import Run
from replication.runtime.tasks import Task, execute
from replication.studies.registry import all_tasks

MOST_FLOPS = 3e12  # a minute or two on one core


class Check(NamedTuple):
    """A task with what was compared, or with the reason that it was `skipped`."""

    task: Task
    comparisons: list[Comparison]
    skipped: str = ""


def verify(run: Run, count: int, rng: np.random.Generator) -> Iterator[Check]:
    """Check `count` random records, taking the studies in turn so that small ones get checked."""
    recorded_run = Run(run.profile, device="cpu", store=run.store.folder)
    recorded_run.sources.locations = Locations()  # the manifest alone
    by_study = defaultdict(list)
    for task in all_tasks(recorded_run):
        record = recorded_run.find(task)
        if record and record["recorded"] and record["cost"]["flops"] <= MOST_FLOPS:
            by_study[task.study].append((task, record))

    # Training comes first, so that every verification repeats a search.
    others = rng.permutation(sorted(by_study.keys() - {"training"})).tolist()
    studies = ["training", *others] if "training" in by_study else others
    for turn in range(count if studies else 0):
        candidates = by_study[studies[turn % len(studies)]]
        task, record = candidates[rng.integers(len(candidates))]
        origins = "; ".join(record["provenance"].get("origins", {}).values())
        advice = f" (recorded on: {origins})" if origins else ""
        try:
            loaded = {role: run.sources.load(source) for role, source in task.sources.items()}
        except (Unavailable, BadInput) as error:
            yield Check(task, [], f"{error}{advice}")
            continue
        descriptions = run.describe(task)
        if task.key(descriptions) != record["key"]:
            names = ", ".join(map(source_name, task.sources.values()))
            yield Check(task, [], f"it was recorded on other data than this {names}{advice}")
            continue
        result = execute(task, descriptions, loaded, run.device)["result"]
        yield Check(task, list(compare(record["result"], result)))
