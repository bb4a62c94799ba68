"""Where tasks run: here, in local processes or on a Dask cluster. All are `Executor`s."""

import os
import queue
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

import loky
import psutil

from replication.errors import ReplicationError
from replication.runtime.devices import gpus_for, resolve_device

ATTEMPTS = 3  # a task that takes down this many workers is the cause, not a victim
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")


class Pool(NamedTuple):
    """An executor, how many tasks to keep in it at a time, and its workers' device."""

    executor: Executor
    capacity: Callable[[], int]
    device: str


@contextmanager
def open_pool(device: str, jobs: int, scheduler: str | None) -> Iterator[Pool]:
    """Leaving the context stops any work that is still going on."""
    if scheduler:
        with _dask_pool(scheduler, device) as pool:
            yield pool
        return

    gpus = gpus_for(resolve_device(device))
    executor: Executor
    if jobs == 1:
        executor = Inline()
    elif len(gpus) == 1:
        # Processes would only take turns on one GPU. Threads have a stream each, and overlap.
        executor = ThreadPoolExecutor(jobs)
    elif gpus:
        executor = Processes([{"CUDA_VISIBLE_DEVICES": gpus[n % len(gpus)]} for n in range(jobs)])
    else:
        executor = Processes([{}] * jobs)
    try:
        yield Pool(executor, lambda: jobs, device)
    finally:
        executor.shutdown(wait=False, cancel_futures=True)


class Inline(Executor):
    """Runs each call at once in the caller, where a debugger and Ctrl-C can reach it."""

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future:
        future: Future = Future()
        try:
            future.set_result(fn(*args, **kwargs))
        except Exception as error:  # noqa: BLE001 (the future carries it to the caller)
            future.set_exception(error)
        return future


class Processes(Executor):
    """A worker process for each of `environments`. One that dies is replaced, and costs no other
    worker its task, as it would in a single `ProcessPoolExecutor`."""

    def __init__(self, environments: list[dict[str, str]]):
        self.environments, self.closed = environments, False
        self.workers = [self._start(environment) for environment in environments]
        self.threads = ThreadPoolExecutor(len(environments))
        self.idle: queue.SimpleQueue[int] = queue.SimpleQueue()
        for slot in range(len(environments)):
            self.idle.put(slot)

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future:
        return self.threads.submit(self._call, fn, *args, **kwargs)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        self.threads.shutdown(wait=wait, cancel_futures=cancel_futures)
        self.closed = True
        for worker in self.workers:
            worker.shutdown(kill_workers=True)

    def _call(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        slot = self.idle.get()
        try:
            for _ in range(ATTEMPTS):
                try:
                    return self.workers[slot].submit(fn, *args, **kwargs).result()
                except BrokenExecutor:
                    if self.closed:
                        raise
                    print("A worker died; a new one takes over its task.", file=sys.stderr)
                    self.workers[slot] = self._start(self.environments[slot])
            raise ReplicationError(f"its worker died {ATTEMPTS} times; is memory short?")
        finally:
            self.idle.put(slot)

    @staticmethod
    def _start(environment: dict[str, str]) -> loky.ProcessPoolExecutor:
        return loky.ProcessPoolExecutor(
            1, initializer=_serve, initargs=(os.getpid(),), env=ONE_THREAD | environment
        )


def _serve(parent: int) -> None:
    """Leave Ctrl-C to the parent, and never outlive it, even if it is killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # loky would take a large task's memory for a leak, and restart the worker with a warning.
    loky.process_executor._USE_PSUTIL = False

    def watch() -> None:
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(parent)
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


@contextmanager
def _dask_pool(scheduler: str, device: str) -> Iterator[Pool]:
    try:
        import dask
        from distributed import Client
    except ImportError as error:
        raise ReplicationError('SCHEDULER needs Dask: pip install ".[cluster]"') from error
    try:
        client = Client(scheduler, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ReplicationError(f"no Dask scheduler answers at {scheduler}: {error}") from error

    def capacity() -> int:
        # A few more than there are threads, so that an adaptive cluster sees a reason to grow.
        return 2 * sum(client.nthreads().values()) + 2

    # Tasks carry their data on purpose: workers need no shared disk, and a lost one loses nothing.
    with client, dask.config.set({"distributed.admin.large-graph-warning-threshold": "1TB"}):
        executor = client.get_executor(pure=False)
        try:
            yield Pool(executor, capacity, device)
        finally:
            executor.shutdown(wait=False)
