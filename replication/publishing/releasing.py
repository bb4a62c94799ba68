"""Declaring that edited code gives the recorded results, after trying whether it does."""

from collections.abc import Iterator

from replication.config import paths
from replication.errors import ReplicationError
from replication.execution.tasks import Task
from replication.publishing.plan import Survey
from replication.publishing.recording import is_paper_scale
from replication.publishing.verification import Check, can_check, check, source_faults
from replication.store.code import Code
from replication.store.keys import Source
from replication.store.records import Record, Store
from replication.studies.run import Run

Pair = tuple[Task, Record]


def release(run: Run) -> Iterator[Check]:
    """Compute a sample of the records that the edits can reach. If all agree, release the code.

    The sample has every study, and within it every activation, normalisation, variant and so on.
    """
    code = Code()
    survey = Survey(run.profile, run.store.folder, as_released=True)
    pairs = [pair for pair in survey.records() if pair[1]["recorded"]]
    _require_still_wanted(pairs, survey.tasks())
    reached = [pair for pair in pairs if code.edits(pair[0].modules)]

    covered: set[tuple[str, ...]] = set()
    unusable: set[Source] = set()
    checked: list[Task] = []
    for task, record in sorted(reached, key=lambda pair: pair[1]["cost"]["seconds"]):
        # A slow record is taken only for an edit that no quicker one has tried.
        slow = not code.edits(task.modules).keys() <= _edits_reached(code, checked)
        if _traits(task) <= covered or unusable & {*task.sources.values()}:
            continue
        if not can_check(record, slow):
            continue
        if faults := source_faults(run, task, record):
            unusable.update(faults)
            yield Check(task, [], "; ".join(faults.values()))
            continue
        yield (outcome := check(run, task, record))
        if not all(each.agrees for each in outcome.comparisons):
            raise ReplicationError(
                f"the edited code changes the result of {task}. If it is meant to, raise that "
                "study's VERSION, release the code, and record the study again"
            )
        covered |= _traits(task)
        checked.append(task)

    untried = _edits_reached(code, [task for task, _ in reached]) - _edits_reached(code, checked)
    if untried:
        raise ReplicationError(
            f"no record that rests on {', '.join(sorted(untried))} could be computed again; "
            "see what was skipped, and give DATA or connect to a network"
        )
    code.release()


def _traits(task: Task) -> set[tuple[str, ...]]:
    """Its study, alone and with each label that is a word. Another one may run other code."""
    words = {(name, value) for name, value in task.labels.items() if isinstance(value, str)}
    return {(task.study,), *((task.study, *each) for each in words if each[0] != "model")}


def _edits_reached(code: Code, tasks: list[Task]) -> set[str]:
    return {name for modules in {task.modules for task in tasks} for name in code.edits(modules)}


def _require_still_wanted(pairs: list[Pair], tasks: list[Task]) -> None:
    """An edit to the sampler, say, asks for other networks, and leaves nothing to compare."""
    found, versions = {record["key"] for _, record in pairs}, {(t.study, t.version) for t in tasks}
    for record in Store(paths.RECORDED, read_only=True).records():
        current = (record["study"], record["identity"]["version"]) in versions
        if current and record["key"] not in found and not is_paper_scale(record):
            raise ReplicationError(
                f"the edited code no longer asks for the record {record['study']}/{record['key']}. "
                "If that is meant, delete the record or raise its study's VERSION"
            )
