"""What `replication figures` does: compute what is missing, and run each notebook once it can."""

import sys
import tempfile
import threading
import time
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import psutil
from tqdm import tqdm

from replication.config import paths
from replication.errors import ReplicationError, Unavailable, require_one_of
from replication.execution.pools import ONE_THREAD, close_workers
from replication.execution.progress import in_words
from replication.execution.sources import FINDINGS
from replication.publishing.backlog import Backlog
from replication.publishing.index import write_index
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

    notebooks.sort(key=lambda each: "all" in each.studies)  # the scorecard needs every task
    with _kernels(run, notebooks) as kernels:  # whose imports go on while the tasks are listed
        backlog = Backlog(run, *(None if "all" in e.studies else e.studies for e in notebooks))
        print(backlog, flush=True)
        out = run.out
        for notebook in notebooks:
            _set_aside(notebook, out)
        failures = _run_all(backlog, notebooks, kernels, parameters | {"out": str(out)}, settings)
    if stand_ins := run.sources.stand_ins_used():
        print(f"Some rest on stand-ins, as their footers say: {'; '.join(stand_ins)}.")
        print("They are no replication, and their claims read `not run`.")
    took = in_words(time.monotonic() - start)
    print(f"After {took}, the exhibits can be seen in {write_index(out)}")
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
    at_a_time = min(run.jobs, len(notebooks), MOST_KERNELS)
    with tempfile.TemporaryDirectory() as folder:
        findings = Path(folder, "findings.json")
        environment = {FINDINGS: str(findings)} | (ONE_THREAD if at_a_time > 1 else {})
        with kernel_manager(environment) as manager:
            yield Kernels(manager, at_a_time, findings)


def _run_all(
    backlog: Backlog,
    notebooks: list[Notebook],
    kernels: Kernels,
    parameters: dict[str, Any],
    settings: dict[str, str],
) -> list[str]:
    """Each notebook as soon as its stage of the `backlog` is done. Returns the failures."""
    run, out, failures = backlog.run, Path(parameters["out"]), []
    numbers, ready, futures = count(1), deque[Notebook](), list[Future]()
    kernels_free = threading.Semaphore()  # only one, while the workers fill the cores

    def run_one(notebook: Notebook) -> None:
        own = {name: value for name, value in settings.items() if name in notebook.settings}
        executed = out / "notebooks" / notebook.path.name
        try:
            report = run_notebook(notebook.path, parameters | own, executed, kernels.manager)
            for path in _exhibit_files(notebook, out / PREVIOUS):
                path.unlink()
            outcome = f"{', '.join(notebook.exhibits)}\n{report}".strip()
        except ReplicationError as error:
            outcome = "FAILED"
            failures.append(str(error))
        tqdm.write(f"[{next(numbers)}/{len(notebooks)}] {notebook.path.stem}: {outcome}")
        sys.stdout.flush()

    def run_next() -> None:
        with kernels_free:
            run_one(ready.popleft())

    def start(stage: int) -> None:
        write_atomically(kernels.findings, run.sources.findings())
        ready.append(notebooks[stage])
        futures.append(threads.submit(run_next))
        if run.jobs == 1:
            futures[-1].result()

    with _threads(kernels.at_a_time) as threads, ExitStack() as stack:
        stack.callback(ready.clear)  # so that no kernel starts after Ctrl-C
        if backlog.waiting:
            work = backlog.work(done=start)
            # Whether a missing source matters is for each notebook to say.
            if not all(isinstance(error, Unavailable) for _, error in work.failures):
                print(work.summary(), file=sys.stderr)
            close_workers()
        run.sources.loaded.clear()
        kernels_free.release(kernels.at_a_time)
        # The scorecard no longer has to wait, and as the last it would leave the other cores idle.
        for stage in sorted(range(len(futures), len(notebooks)), key=lambda n: notebooks[n].path):
            start(stage)
        for future in futures:
            future.result()
    return failures


@contextmanager
def _threads(size: int) -> Iterator[ThreadPoolExecutor]:
    """Kernels have process groups of their own, so Ctrl-C has to be passed on to them."""
    threads = ThreadPoolExecutor(size)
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
