"""What `replication figures` does: compute whatever is missing, and then run the notebooks."""

import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from replication.config import paths
from replication.errors import ReplicationError, Unavailable, require_one_of
from replication.execution.pools import ONE_THREAD, close_workers
from replication.execution.progress import in_words
from replication.execution.sources import FINDINGS
from replication.publishing.backlog import Backlog
from replication.publishing.kernels import Manager, kernel_manager
from replication.publishing.notebooks import Notebook, notebooks_for, run_notebook
from replication.store.files import write_atomically
from replication.studies.run import Run

PREVIOUS = "previous"  # holds an earlier run's exhibits, until this run has drawn them again
MOST_KERNELS = 4


def make_figures(exhibits: list[str], parameters: dict[str, Any], settings: dict[str, Any]) -> None:
    start = time.monotonic()
    notebooks = [Notebook.read(path) for path in notebooks_for(exhibits)]
    for name in settings:
        require_one_of(
            "setting", name, dict.fromkeys(s for each in notebooks for s in each.settings)
        )
    run = Run(**parameters, **settings)
    changed = f", changed: {'; '.join(run.changes)}" if run.changes else ""
    print(f"Profile {run.profile.name}{changed}. Notebooks to run: {len(notebooks)}.", flush=True)

    needed = list(dict.fromkeys(study for each in notebooks for study in each.studies))
    with _kernels(run, notebooks) as kernels:  # whose imports go on while the tasks are listed
        backlog = Backlog(run, None if "all" in needed else needed)
        print(backlog, flush=True)
        out = run.out
        for notebook in notebooks:
            _set_aside(notebook, out)
        numbers = (f"{n + 1}/{len(notebooks)}" for n in range(len(notebooks)))
        run_all = partial(_run_all, run, parameters | {"out": str(out)}, settings, numbers)
        # Those that need no task go first, so that a long run soon has something to show.
        early = [each for each in notebooks if not (backlog.waiting and each.studies)]
        failures = run_all(early, kernels)
    if backlog.waiting:
        if early and not failures:
            print(f"The first exhibits are in {out}.", flush=True)
        work = backlog.work()
        # Whether a missing source matters is for each notebook to say.
        if not all(isinstance(error, Unavailable) for _, error in work.failures):
            print(work.summary(), file=sys.stderr)
        close_workers()
        others = [each for each in notebooks if each not in early]
        with _kernels(run, others) as kernels:
            failures += run_all(others, kernels)
    print(f"Exhibits are in {out}, after {in_words(time.monotonic() - start)}.")
    if stand_ins := run.sources.stand_ins_used():
        print(f"Some rest on stand-ins, as their footers say: {'; '.join(stand_ins)}.")
        print("They are no replication, and their claims read `not run`.")
    with suppress(OSError):  # it still holds the exhibits of a notebook that failed
        (out / PREVIOUS).rmdir()
    if failures:
        earlier = f" Their earlier exhibits are in {out / PREVIOUS}." * (out / PREVIOUS).is_dir()
        summary = f"{len(failures)} of {len(notebooks)} notebooks failed.{earlier}"
        raise ReplicationError("\n\n".join([summary, *sorted(failures)]))


class Kernels(NamedTuple):
    manager: Manager
    at_a_time: int
    findings: Path  # where a kernel reads what the sources turned out to be


@contextmanager
def _kernels(run: Run, notebooks: list[Notebook]) -> Iterator[Kernels]:
    count = min(run.jobs, len(notebooks), MOST_KERNELS)
    with tempfile.TemporaryDirectory() as folder:
        findings = Path(folder, "findings.json")
        environment = {FINDINGS: str(findings)} | (ONE_THREAD if count > 1 else {})
        with kernel_manager(environment) as manager:
            yield Kernels(manager, count, findings)


def _run_all(
    run: Run,
    parameters: dict[str, Any],
    settings: dict[str, str],
    numbers: Iterator[str],
    notebooks: list[Notebook],
    kernels: Kernels,
) -> list[str]:
    """Several at a time, with a numbered line for each. Returns the failures."""
    out, failures = Path(parameters["out"]), []

    def run_one(notebook: Notebook) -> str:
        start = time.monotonic()
        own = {name: value for name, value in settings.items() if name in notebook.settings}
        executed = out / "notebooks" / notebook.path.name
        report = run_notebook(notebook.path, parameters | own, executed, kernels.manager)
        for path in _exhibit_files(notebook, out / PREVIOUS):
            path.unlink()
        return f"{in_words(time.monotonic() - start)}\n{report}".strip()

    write_atomically(kernels.findings, run.sources.findings())
    run.sources.loaded.clear()
    if kernels.at_a_time > 1:  # the later lessons take longer, and none should end alone
        notebooks = notebooks[::-1]
    with _threads(kernels.at_a_time) as threads:
        futures = {threads.submit(run_one, each): each for each in notebooks}
        for future in as_completed(futures):
            try:
                outcome = future.result()
            except ReplicationError as error:
                outcome = "FAILED"
                failures.append(str(error))
            print(f"[{next(numbers)}] {futures[future].path.stem}: {outcome}", flush=True)
    return failures


@contextmanager
def _threads(count: int) -> Iterator[ThreadPoolExecutor]:
    """Kernels have process groups of their own, so Ctrl-C has to be passed on to them."""
    threads = ThreadPoolExecutor(count)
    try:
        yield threads
    except BaseException:
        threads.shutdown(wait=False, cancel_futures=True)
        for child in reversed(psutil.Process().children(recursive=True)):  # before its parent
            with suppress(psutil.Error):
                child.kill()
                child.wait(timeout=5)
        raise
    threads.shutdown()


def _set_aside(notebook: Notebook, out: Path) -> None:
    """The gallery's stay: only a run that draws the very same ones goes there."""
    if out != paths.GALLERY:
        for path in _exhibit_files(notebook, out):
            (out / PREVIOUS).mkdir(exist_ok=True)
            path.replace(out / PREVIOUS / path.name)


def _exhibit_files(notebook: Notebook, folder: Path) -> list[Path]:
    kinds = ("csv", "md", "pdf", "png", "tex")
    files = (folder / f"{name}.{kind}" for name in notebook.exhibits for kind in kinds)
    return [path for path in files if path.is_file()]
