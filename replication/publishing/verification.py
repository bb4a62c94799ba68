"""Computing a few of the committed records again."""

from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from replication.errors import BadInput, Unavailable
from replication.execution.tasks import Task, perform
from replication.publishing.comparison import Comparison, compare, training_repeats
from replication.publishing.plan import Survey
from replication.publishing.recording import is_paper_scale
from replication.store.keys import Source, source_name
from replication.store.records import Record
from replication.studies.run import Run

MOST_FLOPS = 3e12  # a minute or two on one core


class Check(NamedTuple):
    """A task with what was compared, or with the reason that it was `skipped`."""

    task: Task
    comparisons: list[Comparison]
    skipped: str = ""


def verify(
    run: Run,
    count: int,
    rng: np.random.Generator,
    slow: bool = False,
    studies: Sequence[str] | None = None,
) -> Iterator[Check]:
    """Check `count` random records, or all that can be if there are fewer.

    The first record to need a source that is absent or different is reported as skipped. The
    others that need it are passed over, and none of them counts.
    """
    unusable: set[Source] = set()
    turns = deque(_by_study(run, rng, slow, studies))
    while turns and count:
        task, record = turns[0].pop()
        if unusable.isdisjoint(task.sources.values()):
            if faults := source_faults(run, task, record):
                unusable.update(faults)
                yield Check(task, [], "; ".join(faults.values()))
            else:
                yield check(run, task, record)
                count -= 1
                turns.rotate(-1)
        turns = deque(filter(None, turns))


def can_check(record: Record, slow: bool = False) -> bool:
    """Whether a record is a committed one that repeats and, unless `slow`, is quick to compute."""
    quick = not (is_paper_scale(record) or record["cost"]["flops"] > MOST_FLOPS)
    return record["recorded"] and (quick or slow) and training_repeats(record["result"])


def _by_study(
    run: Run, rng: np.random.Generator, slow: bool, studies: Sequence[str] | None
) -> list[list[tuple[Task, Record]]]:
    """Shuffled, but training is first. The studies take turns, so that small ones get checked."""
    by_study = defaultdict(list)
    for task, record in Survey(run.profile, run.store.folder).records(studies):
        if can_check(record, slow):
            by_study[task.study].append((task, record))
    names = sorted(rng.permutation(sorted(by_study)), key=lambda name: name != "training")
    return [[by_study[name][n] for n in rng.permutation(len(by_study[name]))] for name in names]


def source_faults(run: Run, task: Task, record: Record) -> dict[Source, str]:
    """The task's sources that are not here as they were recorded, each with the reason."""
    faults, provenance = {}, record["provenance"]
    for role, source in task.sources.items():
        origin = provenance.get("origins", {}).get(provenance["sources"][role])
        advice = f" (recorded on: {origin})" if origin else ""
        try:
            found = run.sources.describe(source).fingerprint
        except (Unavailable, BadInput) as error:
            faults[source] = f"{error}{advice}"
            continue
        if found != record["identity"]["sources"][role]["fingerprint"]:
            faults[source] = f"it rests on other data than this {source_name(source)}{advice}"
    return faults


def check(run: Run, task: Task, record: Record) -> Check:
    loaded = {role: run.sources.load(source) for role, source in task.sources.items()}
    result = perform(task, run.device, {}, **loaded)["result"]
    return Check(task, list(compare(record["result"], result)))
