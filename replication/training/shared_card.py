"""Many workers on one GPU. Each measures its network on its CPU, and a server trains for them all.

Processes take turns on a card, but the streams of one process run side by side. So the server has
a thread and a stream for each search, and `ResidentEngine` needs only a part of the card for each.
"""

import os
import pickle
import queue
import threading
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from importlib.util import find_spec
from multiprocessing.managers import BaseManager
from typing import Any

import cloudpickle
import torch

from replication.datasets.dataset import Split, fingerprint
from replication.networks.architecture import Architecture
from replication.store.code import Code
from replication.training.choice import checked, rewritten_edits
from replication.training.problem import Problem
from replication.training.schedule import Schedule
from replication.training.search import Trainer
from replication.training.trainer import TrainedRun, train_on_this_stream

ADDRESS = "REPLICATION_SHARED_CARD"  # the variable that tells a worker where its server listens
STREAMS = 32  # CUDA has at most so many queues, and streams in one queue would take turns
ENVIRONMENT = {"CUDA_DEVICE_MAX_CONNECTIONS": str(STREAMS)}  # of the server
KEPT = 3  # data sets on the card


def trainer_and_device(
    architecture: Architecture,
    classes: int,
    schedule: Schedule,
    optimiser: str,
    dtype: str,
    device: torch.device,
) -> tuple[Trainer | None, torch.device]:
    """The server and the CPU, if this process has a server that can train such a network.

    Otherwise the trainer is None, for the usual one, and the device stays.
    """
    if ADDRESS in os.environ and (optimiser, dtype) == ("SGD", "float32"):
        from replication.training.resident.engine import ResidentEngine

        if ResidentEngine.fits(architecture, classes, schedule) and not rewritten_edits(Code()):
            return train, torch.device("cpu")
    return None, device


def train(problem: Problem, step_sizes: Sequence[float]) -> list[TrainedRun]:
    """`trainer.train`, done by the server. The data is sent only if the server lacks it."""
    data, empty = (problem.train, problem.validation), problem.train.take(range(0))
    # As bytes, since `multiprocessing` would move tensors into shared memory, which is often small.
    request = cloudpickle.dumps((replace(problem, train=empty, validation=empty), step_sizes))
    server, name = _connect(os.environ[ADDRESS]), fingerprint(*data)
    return pickle.loads(
        server.train(request, name) or server.train(request, name, pickle.dumps(data))
    )


def serve(device: str = "cuda") -> str | None:
    """Start a server in this process. Returns its address, which admits only related processes.

    There is none without Triton, which PyTorch brings on Linux, or on a card without TF32.
    """
    if not find_spec("triton") or (device == "cuda" and not torch.cuda.is_tf32_supported()):
        return None
    listener = _manager(server=Server(torch.device(device))).get_server()
    threading.Thread(target=listener.serve_forever, daemon=True).start()
    return str(listener.address)


class Server:
    """`multiprocessing` calls it from a thread for each worker."""

    def __init__(self, device: torch.device):
        self.device, self.lock = device, threading.Lock()
        self.data: dict[str, tuple[Split, Split]] = {}
        self.streams: queue.SimpleQueue[Any] = queue.SimpleQueue()
        for _ in range(STREAMS):
            self.streams.put(torch.cuda.Stream() if device.type == "cuda" else None)

    def train(self, request: bytes, name: str, data: bytes | None = None) -> bytes | None:
        """The runs, or None if it needs the `data` of that `name`."""
        from replication.training.resident.engine import ResidentEngine

        if not (splits := self._splits(name, data)):
            return None
        problem, step_sizes = pickle.loads(request)
        stream = self.streams.get()
        try:
            with torch.cuda.stream(stream):
                problem = replace(problem, train=splits[0], validation=splits[1])
                problem.network.to(self.device)
                engine = checked(ResidentEngine, problem)
                return pickle.dumps(train_on_this_stream(problem, step_sizes, engine))
        finally:
            self.streams.put(stream)

    def _splits(self, name: str, data: bytes | None) -> tuple[Split, Split] | None:
        with self.lock:
            if data and name not in self.data:
                train, validation = (s.to(self.device, torch.float32) for s in pickle.loads(data))
                self.data = dict([*self.data.items(), (name, (train, validation))][-KEPT:])
            return self.data.get(name)


def _manager(address: str | None = None, server: Server | None = None) -> Any:
    """Of a class of its own, since registering changes the class, which would count as a patch."""

    class Manager(BaseManager):
        pass

    Manager.register("server", lambda: server)
    return Manager(address)


@cache
def _connect(address: str) -> Any:
    manager = _manager(address)
    manager.connect()
    return manager.server()
