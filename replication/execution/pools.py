"""Where tasks run on this machine: in the caller, or in worker processes."""

import os
import queue
import signal
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import BrokenExecutor, Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple, Protocol

import loky
import psutil

from replication.errors import ReplicationError
from replication.execution.devices import gpus_for, resolve_device
from replication.memory import return_freed_memory
from replication.training import shared_card

ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)
IDLE_SECONDS = 120  # that a worker waits for a notebook's next cell, before it frees its memory


class Parcel(NamedTuple):
    """A loaded source, under a `name` by which a worker that has it already can find it."""

    name: str
    value: Any


class WorkerLost(ReplicationError):
    """A task was cut short by its worker's death, of which it may be the cause or a victim."""


class Pool(Protocol):
    def capacity(self) -> int:
        """How many tasks to keep in it at a time."""

    def name_for(self, device: str) -> str:
        """What its workers call the run's `device`."""

    def submit(self, call: Callable[..., Any], sources: Mapping[str, Parcel]) -> Future:
        """`call(**the values of sources)`."""

    def close(self) -> None:
        """Stop whatever is still running."""


@contextmanager
def local_pool(device: str, jobs: int, stoppable: bool = False, code: str = "") -> Iterator[Pool]:
    """Worker processes outlive the context, unless it fails, since they take seconds to start.

    They serve again only for the same `code`, a digest of the package, which they have imported.
    A single job runs in the caller, unless it must be `stoppable` in the middle of a task.
    """
    gpus = gpus_for(resolve_device(device))
    pool: Pool
    if jobs == 1 and not stoppable:
        pool = Inline()
    else:
        cards = tuple(gpus[n % len(gpus)] if gpus else None for n in range(jobs))
        if (cards, code) not in _waiting:
            close_workers()
        pool = _waiting.pop((cards, code)) if _waiting else Processes(cards)
    try:
        yield pool
    except BaseException:
        pool.close()
        raise
    if isinstance(pool, Processes) and not pool.closed:
        _waiting[pool.cards, code] = pool


def close_workers() -> None:
    while _waiting:
        _waiting.popitem()[1].close()


class Inline:
    """Runs each call at once in the caller, where a debugger and Ctrl-C can reach it."""

    def capacity(self) -> int:
        return 1

    def name_for(self, device: str) -> str:
        return device

    def submit(self, call: Callable[..., Any], sources: Mapping[str, Parcel]) -> Future:
        future: Future = Future()
        try:
            future.set_result(call(**_values(sources)))
        except Exception as error:  # noqa: BLE001 (the future carries it to the caller)
            future.set_exception(error)
        return future

    def close(self) -> None:
        """Nothing runs between calls."""


class Processes:
    """A worker process for each of `cards`, which name a GPU or are None. One that dies is
    replaced, and costs no other worker its task, as it would in one `ProcessPoolExecutor`."""

    def __init__(self, cards: tuple[str | None, ...]):
        self.cards, self.closed = cards, False
        self.servers: list[loky.ProcessPoolExecutor] = []
        self.environments = {card: self._prepare(card) for card in set(cards)}
        self.workers = [_start_worker(self.environments[card]) for card in cards]
        self.threads = ThreadPoolExecutor(len(cards))
        self.idle: queue.SimpleQueue[int] = queue.SimpleQueue()
        for slot in range(len(cards)):
            self.idle.put(slot)

    def capacity(self) -> int:
        return 2 * len(self.workers)  # so that none waits while the run loads the next source

    def name_for(self, device: str) -> str:
        return "cuda" if any(self.cards) else device  # a worker sees no card but its own

    def submit(self, call: Callable[..., Any], sources: Mapping[str, Parcel]) -> Future:
        return self.threads.submit(self._call, call, sources)

    def close(self) -> None:
        self.threads.shutdown(wait=False, cancel_futures=True)
        self.closed = True
        for worker in (*self.workers, *self.servers):
            worker.shutdown(kill_workers=True)

    def _prepare(self, card: str | None) -> dict[str, str]:
        """The environment of a card's workers. If they are many, it starts a server for them."""
        if card is None:
            return {}
        environment = {"CUDA_VISIBLE_DEVICES": card}
        if self.cards.count(card) > 1:
            self.servers.append(_start_worker(environment | shared_card.ENVIRONMENT, None))
            if address := self.servers[-1].submit(shared_card.serve).result():
                return environment | {shared_card.ADDRESS: address}
        return environment

    def _call(self, call: Callable[..., Any], sources: Mapping[str, Parcel]) -> Any:
        slot, names = self.idle.get(), {role: each.name for role, each in sources.items()}
        parcels, sent = dict(sources.values()), dict[str, Any]()
        try:
            while True:
                try:
                    return self.workers[slot].submit(_with_sources, call, names, sent).result()
                except _Lacking as lacking:
                    sent |= {name: parcels[name] for name in lacking.args}
        except BrokenExecutor as error:
            if not self.closed:
                self.workers[slot] = _start_worker(self.environments[self.cards[slot]])
            raise WorkerLost("its worker died") from error
        finally:
            self.idle.put(slot)


_waiting: dict[tuple[object, str], Processes] = {}  # for the next study or cell
_held: dict[str, Any] = {}  # in a worker: the sources of its last task


class _Lacking(Exception):
    """The names of sources that a worker has not been sent."""


def _with_sources(call: Callable[..., Any], names: dict[str, str], sent: dict[str, Any]) -> Any:
    for name in _held.keys() - names.values():
        del _held[name]
    _held.update(sent)
    if lacking := set(names.values()) - _held.keys():
        return_freed_memory()  # before it moves on to other sources
        raise _Lacking(*lacking)
    return call(**{role: _held[name] for role, name in names.items()})


def _values(sources: Mapping[str, Parcel]) -> dict[str, Any]:
    return {role: parcel.value for role, parcel in sources.items()}


def _start_worker(
    environment: dict[str, str], idle: float | None = IDLE_SECONDS
) -> loky.ProcessPoolExecutor:
    return loky.ProcessPoolExecutor(
        1, timeout=idle, initializer=_serve, initargs=(os.getpid(),), env=ONE_THREAD | environment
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
